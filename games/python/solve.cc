// Exact best responses. open_spiel_vec/_judging/exact/ is their one caller.
#include "python/common.h"
#include "python/handover.h"
#include "solve/sequence_form.h"

namespace osv::solve {
namespace {

// The walks keep the GIL. Each call into Python lets other threads run, and Ctrl-C be raised.
Progress Telling(py::function listener) {
  return Progress([listener](size_t steps) {
    listener(steps);
    if (PyErr_CheckSignals()) throw py::error_already_set();
  });
}

template <class T>
std::span<T> Writable(Array<T>& array, size_t size) {
  Require(static_cast<size_t>(array.size()) == size, "an array does not have the solver's size");
  return {array.mutable_data(), size};
}

const List& ToList(const py::capsule& given) {
  Require(given.name() && std::string_view(given.name()) == kListCapsule, "not a game's lister");
  return *given.get_pointer<List>();
}

std::unique_ptr<Solver> Tree(const py::capsule& list, size_t count, int num_players,
                             py::function listener) {
  Progress progress = Telling(listener);
  Histories histories;
  histories.num_players = num_players;
  histories.nodes.reserve(count);
  if (ToList(list)(count, &histories, progress) != count) {
    throw Unsolvable("the same moves do not always give the same position");
  }
  return MakeTreeSolver(std::move(histories));
}

// Writes the seats and marks the legal actions of the states from `begin` on. With a block, whose
// first env it plays in, it writes their views too.
void DescribeRows(const Solver& solver, size_t begin, Array<int64_t> seats, Array<bool> masks,
                  Block* block, Array<float> views) {
  const size_t rows = seats.size(), size = block ? block->setup().tensor_size : 0;
  Require(begin + rows <= solver.NumStates(), "no such information states");
  const std::span<float> floats = Writable(views, rows * size);
  Decision decision;
  Episode episode{{.exists = true, .ended = false}, {}, {}};
  if (block) episode.returns.resize(block->setup().num_players);
  for (size_t row = 0; row < rows; ++row) {
    solver.Describe(begin + row, decision);
    seats.mutable_at(row) = decision.seat;
    for (int64_t action : decision.legal) masks.mutable_at(row, action) = true;
    if (!block) continue;
    episode.history.swap(decision.history);
    Require(block->Load(0, nullptr, episode), "the engine cannot play one of the histories");
    block->Observe(0, decision.seat, &floats[row * size]);
  }
}

Decision DecisionOf(const Solver& solver, size_t state) {
  Require(state < solver.NumStates(), "no such information state");
  Decision decision;
  solver.Describe(state, decision);
  return decision;
}

py::tuple Respond(const Solver& solver, Array<double> policy, py::function listener) {
  Progress progress = Telling(listener);
  Array<uint32_t> best(solver.NumStates());
  const Values values = solver.Respond(Writable(policy, solver.NumSlots()),
                                       Writable(best, solver.NumStates()), progress);
  return py::make_tuple(values.of_policy, values.of_best_response, best);
}

int64_t BestAction(const Solver& solver, const Array<uint32_t>& best,
                   const std::vector<int64_t>& history) {
  const size_t state = solver.Find(history);
  return DecisionOf(solver, state).legal.at(best.at(state) - solver.FirstSlot(state));
}

}  // namespace
}  // namespace osv::solve

void osv::BindSolve(py::module_& module) {
  using solve::Solver;
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const solve::Unsolvable& error) {
      py::set_error(py::module_::import("open_spiel_vec.errors").attr("UnsupportedGameError"),
                    error.what());
    }
  });
  py::class_<Solver>(module, "Solver", py::module_local())
      .def_property_readonly("num_states", &Solver::NumStates)
      .def_property_readonly("num_slots", &Solver::NumSlots)
      .def_property_readonly("num_steps", &Solver::NumSteps)
      .def("describe", &solve::DescribeRows)
      .def("history", [](const Solver& s, size_t i) { return solve::DecisionOf(s, i).history; })
      .def("twins", &Solver::Twins)
      .def("respond", &solve::Respond)
      .def("best_action", &solve::BestAction);
  module.attr("MOST_LISTED_MOVES") = solve::Histories::kMostMoves;
  module.def("count_histories", [](const py::capsule& list, size_t limit, py::function listener) {
    solve::Progress progress = solve::Telling(listener);
    return solve::ToList(list)(limit, nullptr, progress);
  });
  module.def("tree_solver", &solve::Tree);
  module.def("dark_board_solver", [](int cells, bool is_abrupt,
                                     std::array<std::vector<bool>, 2> wins, py::function listener) {
    Require(cells <= solve::DarkBoard::kMostCells && wins[0].size() == size_t{1} << cells &&
                wins[1].size() == wins[0].size(),
            "the wins do not fit the board");
    solve::Progress progress = solve::Telling(listener);
    return solve::ListDarkBoard({cells, is_abrupt, {wins[0], wins[1]}}, progress);
  });
  module.def("dice_table_solver", [](int bids, std::vector<std::vector<int64_t>> hands,
                                     std::vector<double> stakes, py::function listener) {
    Require(stakes.size() == bids * hands.size() * hands.size(), "the stakes do not fit the hands");
    solve::Progress progress = solve::Telling(listener);
    return solve::ListDiceTable({bids, std::move(hands), std::move(stakes)}, progress);
  });
}
