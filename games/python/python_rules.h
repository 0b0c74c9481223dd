// Any pyspiel state as Rules, played through Python. Every call needs the GIL.
#pragma once

#include <cmath>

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
    py::object redeal = {};  // From a state, a player and a seed to a history.
  };

  explicit PythonRules(const Config& config) : config_(&config), state_(config.first_state) {}
  PythonRules(const PythonRules& other) { *this = other; }
  [[OSV_NOINLINE]] PythonRules& operator=(const PythonRules& other) {
    config_ = other.config_;
    state_ = other.state_.attr("clone")();
    return *this;
  }

  void Reset() { state_ = config_->first_state.attr("get_game")().attr("new_initial_state")(); }
  [[OSV_NOINLINE]] void Apply(int action) { state_.attr("apply_action")(action); }
  int NumActions() const { return config_->num_actions; }

  [[OSV_NOINLINE]] void Redeal(int player, std::vector<Move>& history, Random& random) const {
    history = config_->redeal(state_, player, random.Next()).cast<std::vector<Move>>();
  }

  template <class Visit>
  [[OSV_NOINLINE]] void ForEachOutcome(Visit visit) const {
    const auto outcomes = Ask<std::vector<std::pair<int, double>>>(
        "chance_outcomes", "a list of pairs of an outcome and its probability");
    for (const auto& [action, probability] : outcomes) visit(action, probability);
  }

  [[OSV_NOINLINE]] int Turn(uint64_t* legal) const {
    if (py::bool_(state_.attr("is_terminal")())) return kTerminal;
    const int player = py::int_(state_.attr("current_player")());
    if (player == kChance) return kChance;
    if (player < 0 || player >= config_->num_players) {
      Fail("the game is not over but its current player is " + std::to_string(player));
    }
    const auto actions = Ask<std::vector<int64_t>>("legal_actions", "a list of integers");
    if (actions.empty()) Fail("the game is not over but has no legal action");
    MarkLegal(actions, NumActions(), legal);
    return player;
  }

  [[OSV_NOINLINE]] void Rewards(bool, double* out) const {
    const auto rewards = Ask<std::vector<double>>("rewards", "a list of numbers");
    if (std::ssize(rewards) < config_->num_players) {
      Fail("the game gave fewer rewards than it has players");
    }
    for (double reward : rewards) {
      if (!std::isfinite(reward)) Fail("the game gave a reward that is NaN or infinite");
    }
    std::copy_n(rewards.begin(), config_->num_players, out);
  }

  template <class Simd>
  [[OSV_NOINLINE]] void Observe(int player, FloatWriter<Simd>& out) const {
    const Array<float> view = config_->observe(state_, player);
    if (Values(view).size() != config_->tensor_size) {
      Fail("the game gave a tensor of another size than it declares");
    }
    std::copy_n(view.data(), view.size(), out.Floats(view.size()));
  }

 private:
  [[noreturn]] void Fail(const std::string& fault) const {
    const std::string moves = py::str(state_.attr("history")());
    throw std::runtime_error(fault + ", after the moves " + moves);
  }

  template <class T>
  T Ask(const char* method, const char* expected) const {
    const py::object answer = state_.attr(method)();
    try {
      return answer.cast<T>();
    } catch (const py::cast_error&) {
      Fail(std::string("the game's ") + method + "() did not give " + expected);
    }
  }

  const Config* config_;
  py::object state_;
};

}  // namespace osv
