// The module open_spiel_vec._compiled, which holds all but the bridge.
#include "python/common.h"

namespace osv {

Columns Borrow(const py::dict& arrays, size_t num_envs) {
  Columns columns;
  columns.all.reserve(arrays.size());
  for (const auto& [name, value] : arrays) {
    Require(py::isinstance<py::array>(value), "an output is not an array");
    auto array = py::reinterpret_borrow<py::array>(value);
    Require(array.flags() & py::array::c_style && static_cast<size_t>(array.shape(0)) == num_envs,
            "an output array does not have one row for each env");
    py::ssize_t length;
    const char* text = PyUnicode_AsUTF8AndSize(name.ptr(), &length);
    if (!text) throw py::error_already_set();
    columns.all.push_back({{text, text + length}, array.mutable_data(), array.nbytes() / num_envs});
  }
  return columns;
}

Block::Ids CheckedIds(const Array<int32_t>& ids, size_t num_envs) {
  uint32_t outside = 0;  // Its sign is that of an id, or of the room left above one.
  for (uint32_t id : Values(ids)) outside |= id | (static_cast<uint32_t>(num_envs - 1) - id);
  Require(outside >> 31 == 0, "an env id is outside the block");
  return Values(ids);
}

const int64_t* CheckedActions(const Array<int64_t>& actions, Block::Ids ids, const Setup& setup) {
  Require(Values(actions).size() == ids.size() * setup.seats(), "wrong number of actions");
  return actions.data();
}

Packing ToPacking(const GivenRuns& given, size_t tensor_size) {
  std::vector<Run> runs;
  size_t size = 0;
  for (const auto& [kind, count, repeat, divisor] : given) {
    Require(kind >= Run::kBit && kind <= Run::kFloat, "no such kind of run");
    runs.push_back({kind, count, repeat, divisor});
    size += count * repeat;
  }
  Require(size == tensor_size, "the runs do not cover the tensor");
  return Packing(std::move(runs));
}

PYBIND11_MODULE(_compiled, module) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const EnvFailure& failure) {
      const py::object type = py::module_::import("open_spiel_vec.errors").attr("EnvFailure");
      py::set_error(type, type(failure.env, failure.what()));
    }
  });
  module.attr("BUILD") = OSV_BUILD;
  BindBlock(module);
  BindBits(module);
  BindGoBoard(module);
  BindNets(module);
  BindOwnGame(module);
  BindSearch(module);
  BindSolve(module);
  BindTable(module);
  BindThreads(module);
  BindTimeSteps(module);
  BindXla(module);
#ifndef _WIN32  // Its Pipes are not sockets.
  BindWire(module);
#endif
}

}  // namespace osv
