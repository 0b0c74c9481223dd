// The module open_spiel_vec._bridge: all that depends on OpenSpiel's headers.
#include <dlfcn.h>

#include "bridge/bridge.h"
#include "python/common.h"
#include "python/handover.h"

namespace osv {
namespace {

const void* FindTypeInfo(const char* symbol) {
  const auto path = py::module_::import("pyspiel").attr("__file__").cast<std::string>();
  // Never RTLD_GLOBAL: pyspiel's Abseil would collide with gRPC's and TensorFlow's.
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD);
  const void* type_info = library ? dlsym(library, symbol) : nullptr;
  if (!type_info) throw std::runtime_error("pyspiel does not export its C++ types");
  return type_info;
}

// pybind11's conduit hands over the C++ object, and refuses a caller with another ABI.
template <class T>
T* Unwrap(py::handle object, const void* type_info) {
  const py::object pointer = object.attr("_pybind11_conduit_v1_")(
      py::bytes(PYBIND11_PLATFORM_ABI_ID), py::capsule(type_info, typeid(std::type_info).name()),
      py::bytes("raw_pointer_ephemeral"));
  if (pointer.is_none()) throw std::runtime_error("pyspiel was built for another C++ ABI");
  return pointer.cast<py::capsule>().get_pointer<T>();
}

const open_spiel::Game* UnwrapGame(py::handle game) {
  static const void* const type_info = FindTypeInfo("_ZTIN10open_spiel4GameE");
  return Unwrap<open_spiel::Game>(game, type_info);
}

open_spiel::State* UnwrapState(py::handle state) {
  static const void* const type_info = FindTypeInfo("_ZTIN10open_spiel5StateE");
  return Unwrap<open_spiel::State>(state, type_info);
}

}  // namespace

PYBIND11_MODULE(_bridge, module) {
  module.attr("BUILD") = OSV_BUILD;
  module.attr("FINGERPRINT") = OSV_FINGERPRINT;
  module.def("check_abi", [](py::handle game) { UnwrapGame(game); });
  module.def("rules", [](const py::object& game, bool information_state) {
    const auto* make = new MakeBlock([=](const Setup& setup) {
      return MakeBridgeBlock(setup, *UnwrapGame(game), information_state);
    });
    return py::capsule(make, kMakeBlockCapsule,
                       [](void* made) { delete static_cast<MakeBlock*>(made); });
  });
  module.def("lister", [](py::handle game) {
    return py::capsule(new solve::List(MakeBridgeList(*UnwrapGame(game))), kListCapsule,
                       [](void* made) { delete static_cast<solve::List*>(made); });
  });
  // Good for as long as the caller keeps the state alive.
  module.def("address", [](py::handle state) {
    return py::capsule(static_cast<const void*>(UnwrapState(state)), kStateCapsule);
  });
  module.def("play_on", [](py::handle state, const std::vector<int64_t>& moves) {
    PlayOn(*UnwrapState(state), moves);
  });
}

}  // namespace osv
