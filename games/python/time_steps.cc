// Turns rows into TimeSteps. open_spiel_vec/_drop_in/time_steps.py does the same in Python.
#include "base/bits.h"
#include "python/common.h"

namespace osv {
namespace {

py::object Checked(PyObject* made) {
  if (!made) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(made);
}

// For what holds only numbers, or lists of them. Looking for cycles in those took the collector
// two fifths of a small game's step. A cycle that a user makes through one is never freed.
py::object Untracked(PyObject* made) {
  py::object object = Checked(made);
  if (PyObject_IS_GC(made)) PyObject_GC_UnTrack(made);
  return object;
}

template <class Item>
py::object List(size_t size, Item item) {
  py::object list = Untracked(PyList_New(size));
  for (size_t i = 0; i < size; ++i) PyList_SET_ITEM(list.ptr(), i, item(i).release().ptr());
  return list;
}

py::object Copy(py::handle list) {
  Require(PyList_Check(list.ptr()), "expected a list");
  return Untracked(PyList_GetSlice(list.ptr(), 0, PY_SSIZE_T_MAX));
}

// Building a batch would set off many collections, none of which could free any of it.
struct CollectorPaused {
  const bool was_enabled = PyGC_Disable();
  ~CollectorPaused() {
    if (was_enabled) PyGC_Enable();
  }
};

class TimeStepBuilder {
 public:
  // `views_type` is a subclass of ndarray, or None for lists.
  TimeStepBuilder(size_t num_envs, size_t players, size_t size, size_t num_actions,
                  bool simultaneous, py::object views_type, py::type time_step_type,
                  py::object step_type)
      : num_envs_(num_envs),
        players_(players),
        size_(size),
        words_((num_actions + 63) / 64),
        seats_(simultaneous ? players : 1),
        simultaneous_(simultaneous),
        views_type_(std::move(views_type)),
        time_step_type_(std::move(time_step_type)),
        first_(step_type.attr("FIRST")),
        mid_(step_type.attr("MID")),
        last_(step_type.attr("LAST")),
        actions_(std::min<size_t>(num_actions, 1 << 16)) {
    for (py::handle key : {info_state_, legal_actions_, current_player_, serialized_state_}) {
      blank_[key] = py::none();
    }
  }

  // Returns what `step` gave in each env, the rewards, the done flags, and, if `after_reset`, what
  // SyncVectorEnv would give once it had reset those that are done, or None if the rows cannot say.
  py::tuple Build(const py::dict& arrays, const Array<int32_t>& given, const py::list& discounts,
                  bool after_reset) {
    const Columns columns = Borrow(arrays, num_envs_);
    const Block::Ids ids = CheckedIds(given, num_envs_);
    const auto* views = columns.Get<float>("info_state", players_ * size_);
    const auto* final_views = columns.Get<float>("final_info_state", players_ * size_);
    const auto* all_legal = columns.Get<uint64_t>("legal_bits", seats_ * words_);
    const auto* all_rewards = columns.Get<double>("rewards", players_);
    const auto* movers = columns.Get<int32_t>("current_player");
    const auto* terminated = columns.Get<uint8_t>("terminated");
    const auto* truncated = columns.Get<uint8_t>("truncated");
    const auto* is_first = columns.Get<uint8_t>("is_first");
    Require(discounts.size() == num_envs_, "wrong number of discounts");

    const CollectorPaused paused;
    const py::none none;
    py::list steps(ids.size()), rewards(ids.size()), dones(ids.size());
    py::list afters(after_reset ? ids.size() : 0);
    for (size_t row = 0; row < ids.size(); ++row) {
      const size_t id = ids[row], at = id * players_ * size_;
      const bool ended = terminated[id] || truncated[id];
      const uint64_t* legal = all_legal + id * seats_ * words_;
      const py::handle discount = PyList_GET_ITEM(discounts.ptr(), id);
      const auto seen = [&] {
        return Observations(views + at, Legal(legal, movers[id]), movers[id]);
      };
      py::object earned = none, step, after = none;
      if (ended || !is_first[id]) earned = Floats(all_rewards + id * players_, players_);
      if (ended) {
        py::object last = Observations(final_views + at, Legal(nullptr, kTerminal), kTerminal);
        if (truncated[id]) last["truncated"] = true;
        const auto zero = [&](size_t) { return zero_; };
        step = TimeStep(last, earned, truncated[id] ? Copy(discount) : List(players_, zero), last_);
        if (after_reset && is_first[id]) after = TimeStep(seen(), none, none, first_);
      } else if (is_first[id]) {
        step = TimeStep(seen(), none, none, first_);
      } else {
        const py::object lists = Legal(legal, movers[id]);
        step = TimeStep(Observations(views + at, lists, movers[id]), earned, Copy(discount), mid_);
        if (after_reset) {  // The two share only numbers, which cannot change.
          const auto copy = [&](size_t p) { return Copy(PyList_GET_ITEM(lists.ptr(), p)); };
          after = TimeStep(Observations(views + at, List(players_, copy), movers[id]), Copy(earned),
                           Copy(discount), mid_);
        }
      }
      PyList_SET_ITEM(steps.ptr(), row, step.release().ptr());
      PyList_SET_ITEM(rewards.ptr(), row, earned.release().ptr());
      PyList_SET_ITEM(dones.ptr(), row, py::bool_(ended).release().ptr());
      if (after_reset) PyList_SET_ITEM(afters.ptr(), row, after.release().ptr());
    }
    return py::make_tuple(steps, rewards, dones, afters);
  }

 private:
  template <class T>
  py::object Floats(const T* values, size_t count) const {
    return List(count, [&](size_t i) -> py::object {
      if (values[i] == 1) return one_;
      return values[i] == 0 && !std::signbit(values[i]) ? zero_ : py::float_(values[i]);
    });
  }

  py::object Views(const float* views) const {
    if (views_type_.is_none()) {
      return List(players_, [&](size_t player) { return Floats(views + player * size_, size_); });
    }
    const Py_intptr_t shape[] = {Py_intptr_t(players_), Py_intptr_t(size_)};
    py::object array = Untracked(py::detail::npy_api::get().PyArray_NewFromDescr_(
        reinterpret_cast<PyTypeObject*>(views_type_.ptr()), float32_.inc_ref().ptr(), 2, shape,
        nullptr, nullptr, 0, nullptr));
    std::memcpy(py::detail::array_proxy(array.ptr())->data, views,
                sizeof(float) * players_ * size_);
    return array;
  }

  py::object Action(size_t action) {
    if (action >= actions_.size()) return py::int_(action);
    if (!actions_[action]) actions_[action] = py::int_(action);
    return actions_[action];
  }

  py::object Legal(const uint64_t* bits, int mover) {
    return List(players_, [&](size_t player) {
      found_.clear();
      if (mover != kTerminal && (simultaneous_ || player == static_cast<size_t>(mover))) {
        const LegalSet legal(bits + simultaneous_ * player * words_, words_);
        ForEachAction(legal, [&](int action) { found_.push_back(action); });
      }
      return List(found_.size(), [&](size_t i) { return Action(found_[i]); });
    });
  }

  py::object Observations(const float* views, const py::object& legal, int mover) const {
    py::object observations = Checked(PyDict_Copy(blank_.ptr()));
    const auto set = [&](py::handle key, const py::object& value) {
      if (PyDict_SetItem(observations.ptr(), key.ptr(), value.ptr())) throw py::error_already_set();
    };
    set(info_state_, Views(views));
    set(legal_actions_, legal);
    set(current_player_, py::int_(mover));
    set(serialized_state_, Untracked(PyList_New(0)));
    return observations;
  }

  py::object TimeStep(py::handle observations, py::handle rewards, py::handle discounts,
                      py::handle step_type) const {
    auto* type = reinterpret_cast<PyTypeObject*>(time_step_type_.ptr());
    const py::tuple arguments =
        py::make_tuple(py::make_tuple(observations, rewards, discounts, step_type));
    return Checked(PyTuple_Type.tp_new(type, arguments.ptr(), nullptr));
  }

  static py::object Key(const char* name) { return Checked(PyUnicode_InternFromString(name)); }

  const size_t num_envs_, players_, size_, words_, seats_;
  const bool simultaneous_;
  const py::object views_type_, time_step_type_, first_, mid_, last_;
  const py::object info_state_ = Key("info_state"), legal_actions_ = Key("legal_actions");
  const py::object current_player_ = Key("current_player");
  const py::object serialized_state_ = Key("serialized_state");
  const py::object zero_ = py::float_(0.0), one_ = py::float_(1.0);
  const py::dtype float32_ = py::dtype::of<float>();
  py::dict blank_;
  std::vector<py::object> actions_;
  std::vector<int> found_;
};

// Each output's action, or None unless all of them are plain integers or have one as `.action`.
py::object PlainActions(const py::list& outputs) {
  static PyObject* const name = PyUnicode_InternFromString("action");
  static const py::handle numpy_integer =
      py::object(py::module_::import("numpy").attr("integer")).release();
  Array<int64_t> actions(outputs.size());
  for (py::ssize_t i = 0; i < actions.size(); ++i) {
    py::object action = outputs[i];
    if (!PyLong_CheckExact(action.ptr())) action = py::getattr(action, name, action);
    if (!PyLong_CheckExact(action.ptr()) && !py::isinstance(action, numpy_integer)) {
      return py::none();
    }
    actions.mutable_data()[i] = PyLong_AsLongLong(action.ptr());
    if (PyErr_Occurred()) return PyErr_Clear(), py::none();
  }
  return actions;
}

}  // namespace

void BindTimeSteps(py::module_& module) {
  py::class_<TimeStepBuilder>(module, "TimeStepBuilder", py::module_local())
      .def(py::init<size_t, size_t, size_t, size_t, bool, py::object, py::type, py::object>())
      .def("build", &TimeStepBuilder::Build);
  module.def("plain_actions", &PlainActions);
}

}  // namespace osv
