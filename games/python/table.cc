// The compiled twin of open_spiel_vec/_core/table.py, for calls on all of its rows.
#include "base/simd.h"
#include "python/common.h"

namespace osv {
namespace {

using py::detail::array_proxy;
using py::detail::npy_api;

// Threads share out groups of rows. Each group's endings are counted first, to find their places.
constexpr size_t kRowsInGroup = 64;

py::array Made(PyObject* made) {
  if (!made) throw py::error_already_set();
  return py::reinterpret_steal<py::array>(made);
}

// An array of `count` rows like those of `model`. pybind11's own way allocates two vectors.
py::array NewRows(py::handle model, py::handle dtype, size_t count) {
  Py_intptr_t shape[3];
  const int axes = array_proxy(model.ptr())->nd;
  Require(axes <= std::ssize(shape), "a field has too many axes");
  std::copy_n(array_proxy(model.ptr())->dimensions, axes, shape);
  shape[0] = static_cast<Py_intptr_t>(count);
  const auto& numpy = npy_api::get();
  return Made(numpy.PyArray_NewFromDescr_(numpy.PyArray_Type_, dtype.inc_ref().ptr(), axes,
                                             shape, nullptr, nullptr, 0, nullptr));
}

// A field that results get a copy of.
struct Copied {
  Copied(py::handle field, const py::array& array, const py::dtype& wanted)
      : name(py::reinterpret_borrow<py::object>(field)), source(array), dtype(wanted) {
    Require(!narrows || (dtype.char_() == 'f' && source.dtype().char_() == 'd'), "no such cast");
  }

  char* AddTo(py::dict& results, size_t count) const {
    const py::array made = NewRows(source, dtype, count);
    results[name] = made;
    return array_proxy(made.ptr())->data;
  }

  void CopyRows(char* to, size_t begin, size_t end) const {
    const size_t at = begin * row_bytes, size = (end - begin) * row_bytes;
    if (!narrows) return void(std::memcpy(to + at, from + at, size));
    const auto* doubles = reinterpret_cast<const double*>(from + at);
    auto* floats = reinterpret_cast<float*>(to + at / 2);
    for (size_t i = 0; i < size / sizeof(double); ++i) floats[i] = static_cast<float>(doubles[i]);
  }

  py::object name;
  py::array source;
  py::dtype dtype;
  const char* from = static_cast<const char*>(source.data());
  size_t row_bytes = source.nbytes() / source.shape(0);
  bool narrows = dtype.itemsize() != source.itemsize();
};

// A field whose array results take, and the Recycler of its next ones.
struct Lent {
  // Comes once the table has let go of its last array, whose memory may then serve again.
  py::object Recycled() const {
    for (py::handle array : kept) {
      if (Py_REFCNT(array_proxy(array.ptr())->base) > 1) continue;
      return Made(npy_api::get().PyArray_View_(array.ptr(), nullptr, nullptr));
    }
    return recycler.attr("take")();
  }

  py::object name, recycler;
  py::list kept = recycler.attr("kept");
  bool recycles = recycler.attr("recycles").cast<bool>();
};

class TableTwin {
 public:
  // `copied` has the dtype that each of those fields is to get.
  TableTwin(const py::dict& arrays, const py::dict& recyclers, const py::dict& copied,
            py::handle of_endings)
      : arrays_(arrays),
        count_(py::len(arrays["terminated"])),
        terminated_(Borrow(arrays, count_).Get<uint8_t>("terminated")),
        truncated_(Borrow(arrays, count_).Get<uint8_t>("truncated")),
        endings_(of_endings, arrays[of_endings], py::array(arrays[of_endings]).dtype()) {
    Require(copied.size() <= kMostCopied, "there are too many fields");
    for (const auto& [name, dtype] : copied) {
      copied_.emplace_back(name, arrays[name], dtype.cast<py::dtype>());
    }
    for (const auto& [name, recycler] : recyclers) {
      lent_.push_back({name.cast<py::object>(), recycler.cast<py::object>()});
    }
  }

  py::object BeginStep(py::handle table, py::handle given, py::handle ids, bool is_lent) {
    py::object actions = LegalCopy(given, ids);
    if (actions.is_none() || !is_lent) return actions;
    for (const Lent& each : lent_) {
      const auto put = [&](py::handle array) {
        arrays_[each.name] = array;
        py::setattr(table, each.name, array);
      };
      if (each.recycles) {
        put(py::none());
        put(each.Recycled());
      } else {
        const py::array last = arrays_[each.name];
        put(NewRows(last, last.dtype(), count_));
      }
    }
    return actions;
  }

  py::dict CopyOut() const {
    const auto has_ended = [terminated = terminated_, truncated = truncated_](size_t row) {
      return static_cast<uint8_t>(terminated[row] | truncated[row]);
    };
    const size_t count = count_;
    const auto first_row = [count](size_t group) { return std::min(group * kRowsInGroup, count); };
    const size_t groups = (count + kRowsInGroup - 1) / kRowsInGroup;
    std::vector<size_t> ended_before(groups + 1);
    for (size_t group = 0; group < groups; ++group) {
      uint8_t ended = 0;
      for (size_t row = first_row(group), end = first_row(group + 1); row < end; ++row) {
        ended += has_ended(row);
      }
      ended_before[group + 1] = ended_before[group] + ended;
    }

    py::dict results;
    char* targets[kMostCopied];
    size_t bytes = ended_before[groups] * endings_.row_bytes;
    for (size_t i = 0; i < copied_.size(); ++i) {
      targets[i] = copied_[i].AddTo(results, count);
      bytes += count * copied_[i].row_bytes;
    }
    char* const endings = endings_.AddTo(results, ended_before[groups]);
    const auto copy = [&](size_t begin, size_t end) {
      WithBestSimd([&](auto) {
        for (size_t i = 0; i < copied_.size(); ++i) {
          copied_[i].CopyRows(targets[i], first_row(begin), first_row(end));
        }
      });
      const size_t size = endings_.row_bytes;
      for (size_t group = begin; group < end; ++group) {
        if (ended_before[group + 1] == ended_before[group]) continue;
        size_t rows[kRowsInGroup], found = 0;
        for (size_t row = first_row(group), last = first_row(group + 1); row < last; ++row) {
          rows[found] = row;
          found += has_ended(row);
        }
        char* const out = endings + ended_before[group] * size;
        for (size_t i = 0; i < found; ++i) {
          std::memcpy(out + i * size, endings_.from + rows[i] * size, size);
        }
      }
    };
    OverRows(groups, bytes, std::ref(copy));
    return results;
  }

 private:
  static constexpr size_t kMostCopied = 8;

  // None unless the actions are plainly right. Python then converts them, or finds the words.
  py::object LegalCopy(py::handle given, py::handle ids) const {
    if (Py_TYPE(given.ptr()) != npy_api::get().PyArray_Type_) return py::none();
    const auto actions = py::reinterpret_borrow<py::array>(given);
    const auto bits = py::reinterpret_borrow<Array<uint64_t>>(py::object(arrays_[legal_bits_]));
    if (!actions.dtype().is(int64_) || !(actions.flags() & py::array::c_style) ||
        !std::equal(actions.shape(), actions.shape() + actions.ndim(), bits.shape(),
                    bits.shape() + bits.ndim() - 1)) {
      return py::none();
    }
    auto copy = py::reinterpret_borrow<Array<int64_t>>(NewRows(actions, int64_, count_));
    std::memcpy(copy.mutable_data(), actions.data(), actions.nbytes());
    const bool are_legal = FirstIllegal(bits, py::reinterpret_borrow<Array<int32_t>>(ids), copy) < 0;
    return are_legal ? py::object(copy) : py::none();
  }

  const py::dict arrays_;
  const py::object legal_bits_ = py::str("legal_bits"), int64_ = py::dtype::of<int64_t>();
  const size_t count_;
  const uint8_t *const terminated_, *const truncated_;
  const Copied endings_;
  std::vector<Copied> copied_;
  std::vector<Lent> lent_;
};

}  // namespace

void BindTable(py::module_& module) {
  py::class_<TableTwin>(module, "TableTwin", py::module_local())
      .def(py::init<py::dict, py::dict, py::dict, py::handle>())
      .def("begin_step", &TableTwin::BeginStep)
      .def("copy_out", &TableTwin::CopyOut);
}

}  // namespace osv
