// Any pyspiel state as Rules, played through Python. Every call needs the GIL.
#pragma once

#include "python/common.h"

namespace osv {

class PythonRules {
 public:
  using Move = int32_t;
  struct Config {
    py::object first_state;
    py::object observe;  // From a state and a player to an array of floats.
    int num_players, num_actions;
    size_t tensor_size;
  };

  explicit PythonRules(const Config& config) : config_(&config), state_(config.first_state) {}
  PythonRules(const PythonRules& other) { *this = other; }
  [[OSV_NOINLINE]] PythonRules& operator=(const PythonRules& other) {
    config_ = other.config_;
    state_ = other.state_.attr("clone")();
    return *this;
  }

  void Reset() { state_ = config_->first_state.attr("clone")(); }
  [[OSV_NOINLINE]] void Apply(int action) { state_.attr("apply_action")(action); }
  int NumActions() const { return config_->num_actions; }

  template <class Visit>
  [[OSV_NOINLINE]] void ForEachOutcome(Visit visit) const {
    for (py::handle outcome : state_.attr("chance_outcomes")()) {
      const auto [action, probability] = outcome.cast<std::pair<int, double>>();
      visit(action, probability);
    }
  }

  [[OSV_NOINLINE]] int Turn(uint64_t* legal) const {
    if (py::bool_(state_.attr("is_terminal")())) return kTerminal;
    const int player = py::int_(state_.attr("current_player")());
    if (player == kChance) return kChance;
    if (player < 0 || player >= config_->num_players) {
      throw std::runtime_error("a turn-based game reached a node with no mover");
    }
    const auto actions = state_.attr("legal_actions")().cast<std::vector<int64_t>>();
    if (actions.empty()) throw std::runtime_error("the game is not over but has no legal action");
    MarkLegal(actions, NumActions(), legal);
    return player;
  }

  [[OSV_NOINLINE]] void Rewards(bool, double* out) const {
    const auto rewards = state_.attr("rewards")().cast<std::vector<double>>();
    if (std::ssize(rewards) < config_->num_players) {
      throw std::runtime_error("the game gave fewer rewards than it has players");
    }
    std::copy_n(rewards.begin(), config_->num_players, out);
  }

  template <class Simd>
  [[OSV_NOINLINE]] void Observe(int player, FloatWriter<Simd>& out) const {
    const Array<float> view = config_->observe(state_, player);
    Require(Values(view).size() == config_->tensor_size, "a tensor has the wrong size");
    std::copy_n(view.data(), view.size(), out.Floats(view.size()));
  }

 private:
  const Config* config_;
  py::object state_;
};

}  // namespace osv
