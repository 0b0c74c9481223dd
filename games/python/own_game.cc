// Blocks of a game that was written with open_spiel_vec.rules.
#include "own/called_rules.h"
#include "python/common.h"

namespace osv {

// `rules` is a CompiledRules of open_spiel_vec/_spiel/own_game.py.
static std::shared_ptr<Block> MakeOwnBlock(const Setup& setup, py::handle rules) {
  using Config = CalledRules::Config;
  // Any thread may meet an error, or be the last to hold the block.
  const std::shared_ptr<py::object> explain(new py::object(rules.attr("explain")), [](auto* held) {
    const py::gil_scoped_acquire gil;
    delete held;
  });
  const auto explain_with_gil = [explain](const auto&... what_was_played) {
    const py::gil_scoped_acquire gil;
    return (*explain)(what_was_played...).template cast<std::string>();
  };
  const auto address = [&](const char* name) { return rules.attr(name).cast<uintptr_t>(); };
  const auto utility = rules.attr("utility").cast<std::pair<double, double>>();
  const Config config{.advance = reinterpret_cast<decltype(Config::advance)>(address("advance")),
                      .observe = reinterpret_cast<decltype(Config::observe)>(address("observe")),
                      .explain = explain_with_gil,
                      .players = setup.num_players,
                      .actions = setup.num_actions,
                      .draws = rules.attr("draws").cast<int>(),
                      .chance_outcomes = rules.attr("chance_outcomes").cast<int>(),
                      .max_moves = rules.attr("max_moves").cast<int>(),
                      .max_chance_events = rules.attr("max_chance_events").cast<int>(),
                      .tensor_size = setup.tensor_size,
                      .position_bytes = rules.attr("position_bytes").cast<size_t>(),
                      .simultaneous = setup.simultaneous,
                      .zero_sum = rules.attr("zero_sum").cast<bool>(),
                      .binary = rules.attr("binary").cast<bool>(),
                      .min_utility = utility.first,
                      .max_utility = utility.second,
                      .tolerance = rules.attr("tolerance").cast<double>()};
  return MakeCalledBlock(setup, config);
}

void BindOwnGame(py::module_& module) { module.def("own_block", &MakeOwnBlock); }

}  // namespace osv
