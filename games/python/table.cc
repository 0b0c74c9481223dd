// The compiled twin of `_copy_out` in open_spiel_vec/_core/table.py.
#include "base/simd.h"
#include "python/common.h"

namespace osv {
namespace {

// Threads share out groups of rows. Each group's endings are counted first, to find their places.
constexpr size_t kRowsInGroup = 64;

// One field's way from the table into a result.
struct Transfer {
  // Adds an array of `count` rows to `results`.
  Transfer(py::handle name, const py::array& source, const py::dtype& dtype, size_t count,
           py::dict& results) {
    narrows = dtype.itemsize() != source.itemsize();
    Require(!narrows || (dtype.char_() == 'f' && source.dtype().char_() == 'd'), "no such cast");
    Py_intptr_t shape[3];
    Require(source.ndim() <= std::ssize(shape), "a field has too many axes");
    std::copy_n(source.shape(), source.ndim(), shape);
    shape[0] = static_cast<Py_intptr_t>(count);
    const auto& numpy = py::detail::npy_api::get();
    const auto made = py::reinterpret_steal<py::array>(
        numpy.PyArray_NewFromDescr_(numpy.PyArray_Type_, dtype.inc_ref().ptr(), int(source.ndim()),
                                    shape, nullptr, nullptr, 0, nullptr));
    if (!made) throw py::error_already_set();
    results[name] = made;
    from = static_cast<const char*>(source.data());
    to = py::detail::array_proxy(made.ptr())->data;
    row_bytes = source.nbytes() / source.shape(0);
  }

  void CopyRows(size_t begin, size_t end) const {
    const size_t at = begin * row_bytes, size = (end - begin) * row_bytes;
    if (!narrows) return void(std::memcpy(to + at, from + at, size));
    const auto* doubles = reinterpret_cast<const double*>(from + at);
    auto* floats = reinterpret_cast<float*>(to + at / 2);
    for (size_t i = 0; i < size / sizeof(double); ++i) floats[i] = static_cast<float>(doubles[i]);
  }

  const char* from;
  char* to;
  size_t row_bytes;
  bool narrows;
};

// `copied` has the dtype that each of those fields is to get.
py::dict CopyOut(const py::dict& arrays, const py::dict& copied, const py::list& of_endings) {
  const auto field = [&](py::handle name) { return py::array(arrays[name]); };
  const size_t count = py::len(arrays["terminated"]);
  const Columns columns = Borrow(arrays, count);
  const auto has_ended = [terminated = columns.Get<uint8_t>("terminated"),
                          truncated = columns.Get<uint8_t>("truncated")](size_t row) -> uint8_t {
    return terminated[row] | truncated[row];
  };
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
  std::vector<Transfer> whole, endings;
  whole.reserve(copied.size());
  size_t bytes = 0;
  for (const auto& [name, dtype] : copied) {
    whole.emplace_back(name, field(name), dtype.cast<py::dtype>(), count, results);
    bytes += count * whole.back().row_bytes;
  }
  for (py::handle name : of_endings) {
    endings.emplace_back(name, field(name), field(name).dtype(), ended_before[groups], results);
    bytes += ended_before[groups] * endings.back().row_bytes;
  }
  const auto copy = [&](size_t begin, size_t end) {
    WithBestSimd([&](auto) {
      for (const Transfer& each : whole) each.CopyRows(first_row(begin), first_row(end));
    });
    for (size_t group = begin; group < end; ++group) {
      if (ended_before[group + 1] == ended_before[group]) continue;
      size_t rows[kRowsInGroup], found = 0;
      for (size_t row = first_row(group), last = first_row(group + 1); row < last; ++row) {
        rows[found] = row;
        found += has_ended(row);
      }
      for (const auto [from, to, size, _] : endings) {
        char* const out = to + ended_before[group] * size;
        for (size_t i = 0; i < found; ++i) std::memcpy(out + i * size, from + rows[i] * size, size);
      }
    }
  };
  OverRows(groups, bytes, std::ref(copy));
  return results;
}

}  // namespace

void BindTable(py::module_& module) { module.def("copy_out", &CopyOut); }

}  // namespace osv
