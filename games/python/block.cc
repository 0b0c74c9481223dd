// Blocks of envs. open_spiel_vec/_engines/compiled.py is their one caller.
#include "kernels/kernel.h"
#include "python/common.h"
#include "python/handover.h"

namespace osv {
namespace {

template <class T>
const T* Open(py::handle capsule, const char* name) {
  const void* pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (!pointer) throw py::error_already_set();
  return static_cast<const T*>(pointer);
}

// `root` is text, or the bridge's address of a state.
Root ToRoot(py::handle root, size_t moves_played) {
  if (py::isinstance<py::str>(root)) return {root.cast<std::string>()};
  return {"", Open<void>(root, kStateCapsule), moves_played};
}

Autoreset ToAutoreset(const std::string& name) {
  if (name == "same_step") return Autoreset::kSameStep;
  return name == "next_step" ? Autoreset::kNextStep : Autoreset::kDisabled;
}

Setup MakeSetup(size_t num_envs, int num_players, int num_actions, size_t tensor_size,
                bool simultaneous, bool all_views, bool record, const std::string& autoreset,
                int64_t max_episode_steps, const py::object& deal) {
  Require(num_envs && num_players > 0 && num_actions > 0, "a block cannot be empty");
  Setup setup{num_envs,          num_players, num_actions, tensor_size,
              simultaneous,      all_views,   record,      ToAutoreset(autoreset),
              max_episode_steps, nullptr};
  if (!deal.is_none()) {
    // Such games never run on other threads, so the block always dies with the GIL held.
    setup.deal = [deal](int env, uint64_t draw) {
      const py::gil_scoped_acquire gil;
      return ToRoot(deal(env, draw), 0);
    };
  }
  return setup;
}

std::shared_ptr<Block> MakeKernelBlock(const Setup& setup, const std::string& game,
                                       decltype(Parameters::values) values,
                                       std::set<std::string> given, bool information_state) {
  if (!Kernels().contains(game)) return nullptr;
  return Kernels().at(game)(setup, {std::move(values), std::move(given), information_state});
}

int CheckedId(const Block& block, int id) {
  Require(static_cast<size_t>(id) < block.setup().num_envs, "an env id is outside the block");
  return id;
}

// The state of our own stream as an integer, or that of NumPy's as bytes.
py::object ToStream(const Dice& dice) {
  const std::vector<uint32_t>& words = dice.twister.state;
  if (words.empty()) return py::int_(dice.random.state);
  return py::bytes(reinterpret_cast<const char*>(words.data()), 4 * words.size());
}

void SetStream(Block& block, int id, py::handle stream) {
  Dice& dice = block.GetDice(CheckedId(block, id)) = {};
  if (!py::isinstance<py::bytes>(stream)) return void(dice.random.state = stream.cast<uint64_t>());
  const auto bytes = stream.cast<std::string>();
  Require(bytes.size() == 4 * (Twister::kWords + 1), "that is not the state of a RandomState");
  dice.twister.state.resize(Twister::kWords + 1);
  std::memcpy(dice.twister.state.data(), bytes.data(), bytes.size());
}

bool Load(Block& block, int id, py::handle root, size_t moves_played,
          const std::optional<std::vector<int64_t>>& history, bool ended, int32_t length,
          std::vector<double> returns) {
  Episode episode{{length, history.has_value(), ended}, std::move(returns), {}};
  if (history) episode.history = *history;
  Require(std::ssize(episode.returns) == block.setup().num_players, "wrong number of returns");
  Require(moves_played <= episode.history.size(), "the root lies past the history");
  const Root parsed = root.is_none() ? Root{} : ToRoot(root, moves_played);
  try {
    return block.Load(CheckedId(block, id), root.is_none() ? nullptr : &parsed, episode);
  } catch (const std::exception& error) {
    throw EnvFailure(id, error.what());
  }
}

bool SetPacking(Block& block, const GivenRuns& runs) {
  return block.SetPacking(ToPacking(runs, block.setup().tensor_size));
}

template <auto kMethod>
void WriteRows(Block& block, const py::dict& arrays, const Array<int32_t>& ids) {
  const Columns columns = Borrow(arrays, block.setup().num_envs);
  const Block::Ids checked = CheckedIds(ids, block.setup().num_envs);
  WithoutGil([&] { (block.*kMethod)(columns, checked); });
}

void Step(Block& block, const py::dict& arrays, const Array<int32_t>& ids,
          const Array<int64_t>& actions) {
  const Columns columns = Borrow(arrays, block.setup().num_envs);
  const Block::Ids checked = CheckedIds(ids, block.setup().num_envs);
  const int64_t* moves = CheckedActions(actions, checked, block.setup());
  WithoutGil([&] { block.Step(columns, checked, moves); });
}

std::unique_ptr<Saved> Save(const Block& block, const py::dict& arrays, const Array<int32_t>& ids) {
  const size_t num_envs = block.setup().num_envs;
  return block.Save(Borrow(arrays, num_envs), CheckedIds(ids, num_envs));
}

bool Restore(Block& block, const py::dict& arrays, const Array<int32_t>& ids, const Saved& saved,
             const Array<int32_t>& picks) {
  Require(ids.size() == picks.size(), "wrong number of picks");
  const size_t num_envs = block.setup().num_envs;
  return block.Restore(Borrow(arrays, num_envs), CheckedIds(ids, num_envs), saved, Values(picks));
}

py::bytes Observe(const Block& block, int id, int player) {
  Require(player >= 0 && player < block.setup().num_players, "no such player");
  std::vector<float> values(block.setup().tensor_size);
  block.Observe(CheckedId(block, id), player, values.data());
  return {reinterpret_cast<const char*>(values.data()), sizeof(float) * values.size()};
}

}  // namespace

void BindBlock(py::module_& module) {
  using namespace py::literals;
  py::class_<Setup>(module, "Setup", py::module_local())
      .def(py::init(&MakeSetup), "num_envs"_a, "num_players"_a, "num_actions"_a, "tensor_size"_a,
           "simultaneous"_a, "all_views"_a, "record"_a, "autoreset"_a, "max_episode_steps"_a,
           "deal"_a);
  py::class_<Episode>(module, "Episode", py::module_local())
      .def_readonly("exists", &Episode::exists)
      .def_readonly("ended", &Episode::ended)
      .def_readonly("has_root", &Episode::has_root)
      .def_readonly("length", &Episode::length)
      .def_readonly("returns", &Episode::returns)
      .def_readonly("history", &Episode::history);
  py::class_<Saved>(module, "Saved", py::module_local())
      .def("__len__", &Saved::size)
      .def("episode", &Saved::GetEpisode)
      .def("can_redeal", &Saved::CanRedeal)
      .def("walker", &Saved::MakeWalker, py::keep_alive<0, 1>())
      .def("stream",
           [](const Saved& saved, size_t index) { return ToStream(saved.GetDice(index)); });
  py::class_<Block, std::shared_ptr<Block>>(module, "Block", py::module_local())
      .def("set_autoreset",
           [](Block& b, const std::string& to) { b.SetAutoreset(ToAutoreset(to)); })
      .def("set_streaming", &Block::SetStreaming)
      .def("set_packing", &SetPacking)
      .def("set_stream", &SetStream)
      .def("reset", &WriteRows<&Block::Reset>)
      .def("show", &WriteRows<&Block::Show>)
      .def("step", &Step)
      .def("load", &Load)
      .def("save", &Save)
      .def("restore", &Restore)
      .def("observe", &Observe)
      .def("stream", [](Block& b, int id) { return ToStream(b.GetDice(CheckedId(b, id))); })
      .def("episode", [](const Block& b, int id) { return b.GetEpisode(CheckedId(b, id)); })
      .def("final_history", &Block::FinalHistory);
  module.def("kernel_names", [] {
    std::vector<std::string> names;
    for (const auto& kernel : Kernels()) names.push_back(kernel.first);
    return names;
  });
  module.def("kernel_block", &MakeKernelBlock);
  module.def("bridge_block", [](const Setup& setup, py::handle rules) {
    return (*Open<MakeBlock>(rules, kMakeBlockCapsule))(setup);
  });
}

}  // namespace osv
