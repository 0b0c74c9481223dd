// The module open_spiel_vec._compiled. Only open_spiel_vec/_native.py imports it.
#include <dlfcn.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <unistd.h>

#include "kernel.h"
#include "legal.h"
#include "thread_pool.h"

namespace py = pybind11;

namespace osv {
namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class T>
std::span<const T> Values(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

void Require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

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
const T* Unwrap(py::handle object, const void* type_info) {
  const py::object pointer = object.attr("_pybind11_conduit_v1_")(
      py::bytes(PYBIND11_PLATFORM_ABI_ID), py::capsule(type_info, typeid(std::type_info).name()),
      py::bytes("raw_pointer_ephemeral"));
  if (pointer.is_none()) throw std::runtime_error("pyspiel was built for another C++ ABI");
  return pointer.cast<py::capsule>().get_pointer<T>();
}

GamePtr UnwrapGame(py::handle game) {
  static const void* const type_info = FindTypeInfo("_ZTIN10open_spiel4GameE");
  return ShareGame(Unwrap<open_spiel::Game>(game, type_info));
}

const open_spiel::State* UnwrapState(py::handle state) {
  static const void* const type_info = FindTypeInfo("_ZTIN10open_spiel5StateE");
  return Unwrap<open_spiel::State>(state, type_info);
}

// `arrays` is Table.arrays(), in the order of Rows.
Rows BorrowRows(const Setup& setup, const py::tuple& arrays) {
  size_t field = 0;
  const auto next = [&]<class T>(T*& out, size_t per_env) {
    auto array = arrays[field++].cast<py::array>();
    Require(array.flags() & py::array::c_style && array.itemsize() == sizeof(T) &&
                static_cast<size_t>(array.size()) == setup.num_envs * per_env,
            "an output array does not fit the block");
    out = static_cast<T*>(array.mutable_data());
  };
  Rows rows;
  next(rows.info_state, setup.views() * setup.tensor_size);
  next(rows.legal_mask, setup.seats() * setup.num_actions);
  next(rows.final_info_state, setup.num_players * setup.tensor_size);
  next(rows.legal_bits, setup.seats() * setup.words());
  next(rows.rewards, setup.num_players);
  next(rows.episode_returns, setup.num_players);
  next(rows.current_player, 1);
  next(rows.episode_lengths, 1);
  next(rows.terminated, 1);
  next(rows.truncated, 1);
  return rows;
}

int CheckId(const Block& block, int id) {
  Require(static_cast<size_t>(id) < block.setup().num_envs, "an env id is outside the block");
  return id;
}

Rows BorrowForStep(const Block& block, const py::tuple& arrays, const Array<int32_t>& ids,
                   const Array<int64_t>& actions) {
  for (int id : Values(ids)) CheckId(block, id);
  Require(Values(actions).size() == ids.size() * block.setup().seats(), "wrong number of actions");
  return BorrowRows(block.setup(), arrays);
}

std::shared_ptr<Block> MakeBlock(Setup setup, py::handle game, const py::object& load_seeded,
                                 const std::optional<std::string>& kernel,
                                 const Parameters& parameters) {
  setup.game = UnwrapGame(game);
  if (!load_seeded.is_none()) {
    // Such games never run on the thread pool, so the block always dies with the GIL held.
    setup.load_seeded = [load_seeded](int env, uint64_t draw) {
      const py::gil_scoped_acquire gil;
      return UnwrapGame(load_seeded(env, draw));
    };
  }
  return kernel ? Kernels().at(*kernel).make(std::move(setup), parameters)
                : MakeBridgeBlock(std::move(setup));
}

// Keeps the output arrays alive for as long as a thread may write to them.
class Threads {
 public:
  Threads(std::shared_ptr<Block> block, int num_workers)
      : block_(block), pool_(std::make_unique<ThreadPool>(block, num_workers)) {}
  ~Threads() { Stop(); }

  template <auto kMethod>
  void Step(const py::tuple& arrays, const Array<int32_t>& ids, const Array<int64_t>& actions) {
    const Rows rows = BorrowForStep(*block_, arrays, ids, actions);
    if (kMethod == &ThreadPool::Send) arrays_ = arrays;
    ThreadPool& pool = Pool();
    const py::gil_scoped_release no_gil;
    (pool.*kMethod)(rows, Values(ids), Values(actions));
  }

  Array<int32_t> Collect(double timeout, size_t wanted) {
    std::vector<int32_t> ids;
    ThreadPool& pool = Pool();
    {
      const py::gil_scoped_release no_gil;
      ids = pool.Collect(ThreadPool::Seconds(timeout), wanted);
    }
    return Array<int32_t>(ids.size(), ids.data());
  }

  void Stop() {
    if (!pool_) return;
    // A forked child has the pool's locks but not its threads, so it must leave them alone.
    if (getpid() != owner_) return void(pool_.release());
    if (!pool_->Stop(ThreadPool::Seconds(1))) arrays_.release();
    pool_.reset();
  }

 private:
  ThreadPool& Pool() {
    Require(pool_ != nullptr, "the threads were stopped");
    return *pool_;
  }

  const pid_t owner_ = getpid();
  py::object arrays_;
  std::shared_ptr<Block> block_;
  std::unique_ptr<ThreadPool> pool_;
};

// The sets of legal actions in an array whose last axis holds one set.
struct LegalSets {
  explicit LegalSets(const Array<uint64_t>& bits)
      : words(bits.shape(bits.ndim() - 1)), count(bits.size() / words), all(Values(bits)) {}
  LegalSet operator[](size_t i) const { return all.subspan(i * words, words); }
  size_t words, count;
  LegalSet all;
};

py::ssize_t FirstIllegal(const Array<uint64_t>& bits, const Array<int32_t>& ids,
                         Array<int64_t> actions) {
  const LegalSets sets(bits);
  const size_t num_envs = bits.shape(0), seats = sets.count / num_envs;
  Require(Values(actions).size() == ids.size() * seats, "wrong number of actions");
  int64_t* const first = actions.mutable_data();
  int64_t* action = first;
  for (size_t id : Values(ids)) {
    Require(id < num_envs, "an env id is outside the pool");
    for (size_t seat = 0; seat < seats; ++seat, ++action) {
      if (Contains(sets[id * seats + seat], *action)) continue;
      if (Count(sets[id * seats + seat])) return action - first;
      *action = 0;
    }
  }
  return -1;
}

Array<int64_t> PickLegal(const Array<uint64_t>& bits, const Array<double>& fractions) {
  const LegalSets sets(bits);
  Require(Values(fractions).size() == sets.count, "wrong number of fractions");
  Array<int64_t> actions(sets.count);
  std::vector<int32_t> totals(sets.words);
  WithBestSimd([&, in = fractions.data(), out = actions.mutable_data()]<class Simd>(Simd) {
    for (size_t i = 0; i < sets.count; ++i) out[i] = Pick<Simd>(sets[i], in[i], totals.data());
  });
  return actions;
}

py::tuple ListLegal(const Array<uint64_t>& bits) {
  const LegalSets sets(bits);
  Array<int64_t> offsets(sets.count + 1);
  int64_t* const ends = offsets.mutable_data();
  ends[0] = 0;
  WithBestSimd([&](auto) {
    for (size_t i = 0; i < sets.count; ++i) ends[i + 1] = ends[i] + Count(sets[i]);
  });
  Array<int32_t> actions(ends[sets.count]);
  int32_t* out = actions.mutable_data();
  for (size_t i = 0; i < sets.count; ++i) {
    int32_t base = 0;
    for (uint64_t word : sets[i]) {
      for (; word; word &= word - 1) *out++ = base + std::countr_zero(word);
      base += 64;
    }
  }
  return py::make_tuple(actions, offsets);
}

void BindBlock(py::module_& module) {
  py::enum_<Autoreset>(module, "Autoreset", py::module_local())
      .value("same_step", Autoreset::kSameStep)
      .value("next_step", Autoreset::kNextStep)
      .value("disabled", Autoreset::kDisabled);
  py::class_<Setup>(module, "Setup", py::module_local())
      .def(py::init<>())
      .def_readwrite("num_envs", &Setup::num_envs)
      .def_readwrite("num_players", &Setup::num_players)
      .def_readwrite("num_actions", &Setup::num_actions)
      .def_readwrite("tensor_size", &Setup::tensor_size)
      .def_readwrite("simultaneous", &Setup::simultaneous)
      .def_readwrite("all_views", &Setup::all_views)
      .def_readwrite("information_state", &Setup::information_state)
      .def_readwrite("autoreset", &Setup::autoreset)
      .def_readwrite("max_episode_steps", &Setup::max_episode_steps);
  py::class_<Block, std::shared_ptr<Block>>(module, "Block", py::module_local())
      .def(py::init(&MakeBlock))
      .def("seed", [](Block& block, int id, uint64_t key) { block.Seed(CheckId(block, id), key); })
      .def("reset",
           [](Block& block, const py::tuple& arrays, const Array<int32_t>& ids) {
             const Rows rows = BorrowRows(block.setup(), arrays);
             const py::gil_scoped_release no_gil;
             for (int id : Values(ids)) block.Reset(rows, CheckId(block, id), nullptr);
           })
      .def("start",
           [](Block& block, const py::tuple& arrays, int id, py::handle state, std::string root,
              std::vector<int64_t> history) {
             const Start start{UnwrapState(state), std::move(root), std::move(history)};
             block.Reset(BorrowRows(block.setup(), arrays), CheckId(block, id), &start);
           })
      .def("step",
           [](Block& block, const py::tuple& arrays, const Array<int32_t>& ids,
              const Array<int64_t>& actions) {
             const Rows rows = BorrowForStep(block, arrays, ids, actions);
             const py::gil_scoped_release no_gil;
             block.Step(rows, Values(ids), actions.data());
           })
      .def("inherit",
           [](Block& block, int id, bool ended, int32_t length, const std::vector<double>& totals) {
             Require(std::ssize(totals) == block.setup().num_players, "wrong number of returns");
             block.Inherit(CheckId(block, id), ended, length, totals.data());
           })
      .def("episode", [](const Block& block, int id) {
        const Episode episode = block.GetEpisode(CheckId(block, id));
        return py::make_tuple(episode.exists, episode.from_start, episode.game_draw, episode.moves);
      });
}

}  // namespace

PYBIND11_MODULE(_compiled, module) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const EnvFailure& failure) {
      const py::object type = py::module_::import("open_spiel_vec.errors").attr("EnvFailure");
      py::set_error(type, type(failure.env, failure.what()));
    }
  });
  module.attr("FINGERPRINT") = OSV_FINGERPRINT;
  module.def("check_abi", [](py::handle game) { UnwrapGame(game); });
  module.def("has_kernel", [](const std::string& game, const Parameters& parameters) {
    return Kernels().contains(game) && Kernels().at(game).covers(parameters);
  });
  module.def("first_illegal", &FirstIllegal);
  module.def("pick_legal", &PickLegal);
  module.def("list_legal", &ListLegal);
  BindBlock(module);
  py::class_<Threads>(module, "Threads", py::module_local())
      .def(py::init<std::shared_ptr<Block>, int>())
      .def("run", &Threads::Step<&ThreadPool::Run>)
      .def("send", &Threads::Step<&ThreadPool::Send>)
      .def("collect", &Threads::Collect)
      .def("stop", &Threads::Stop);
}

}  // namespace osv
