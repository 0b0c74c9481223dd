// What the bindings of open_spiel_vec._compiled share.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <thread>

#include "block/block.h"

namespace py = pybind11;

namespace osv {

template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class T>
std::span<const T> Values(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

inline void Require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// Python ends a daemon thread that asks for the GIL during shutdown by unwinding its stack, which
// would abort the process from inside pybind11. Such a thread is parked instead.
template <class Body>
void WithoutGil(Body body) {
  struct Parking {
    bool is_unwinding = true;
    ~Parking() {
      while (is_unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  };
  std::exception_ptr failure;
  {
    Parking parking;
    PyThreadState* const thread = PyEval_SaveThread();
    try {
      body();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    PyEval_RestoreThread(thread);
    parking.is_unwinding = false;
  }
  if (failure) std::rethrow_exception(failure);
}

// `arrays` is `Table.arrays`. The caller keeps them and their names alive.
Columns Borrow(const py::dict& arrays, size_t num_envs);
Block::Ids CheckedIds(const Array<int32_t>& ids, size_t num_envs);
const int64_t* CheckedActions(const Array<int64_t>& actions, Block::Ids ids, const Setup& setup);
// As `first_illegal` of open_spiel_vec/_system/bits.py.
py::ssize_t FirstIllegal(const Array<uint64_t>& bits, const Array<int32_t>& ids,
                         Array<int64_t> actions);
// `Packing.as_numbers` of open_spiel_vec/_system/packing.py.
using GivenRuns = std::vector<std::array<int, 4>>;
Packing ToPacking(const GivenRuns& given, size_t tensor_size);

// Calls `body(begin, end)` for work of about so many `bytes` on a step's rows. The threads that
// have just written those rows take their parts of it. The caller holds the GIL, and `body` needs
// none.
void OverRows(size_t count, size_t bytes, const std::function<void(size_t, size_t)>& body);

void BindBlock(py::module_& module);
void BindBits(py::module_& module);
void BindGoBoard(py::module_& module);
void BindNets(py::module_& module);
void BindOwnGame(py::module_& module);
void BindSearch(py::module_& module);
void BindSolve(py::module_& module);
void BindTable(py::module_& module);
void BindThreads(py::module_& module);
void BindTimeSteps(py::module_& module);
void BindWire(py::module_& module);
void BindXla(py::module_& module);

}  // namespace osv
