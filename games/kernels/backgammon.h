// Backgammon. Each player counts places for itself: 0 is the point next to bearing off, 23 the
// furthest, and 24 the bar. An action moves two checkers, so a double takes two actions.
#pragma once

#include "kernels/kernel.h"

namespace osv::backgammon {

class Backgammon {
 public:
  using Move = uint16_t;
  using Places = uint32_t;
  static constexpr int kPlayers = 2;
  static constexpr int kPoints = 24, kBar = 24, kNoMove = 25;
  // An action's digits are the two starting places, and then whether the low die goes first.
  static constexpr int kBase = 26, kLowFirst = kBase * kBase;
  struct Config {
    int highest_stake, max_turns;
  };
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit Backgammon(const Config& config) : config_(config) {}
  void Reset();
  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    const int rolls = turns_ < 0 ? 30 : 36;  // The doubles come last, and cannot open a game.
    const double probability = 1.0 / rolls;
    for (int roll = 0; roll < rolls; ++roll) visit(roll, probability);
  }
  void Apply(int action);
  int NumActions() const { return 2 * kLowFirst; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool over, double* out) const { ZeroSum(over ? Stake(0) - Stake(1) : 0, out); }
  template <class Writer>
  void Observe(int player, Writer& out) const;

 private:
  struct Side {
    Places held = 0;
    Places closed = 0;  // Where the opponent has two checkers or more.
    uint8_t counts[kPoints + 1] = {};
    uint8_t borne_off = 0;
  };

  void Add(int player, int place, int checkers);
  void Roll(int outcome);
  void MoveChecker(int from, int die);
  bool ListPairs(int first_die, int second_die, int offset, uint64_t* legal) const;
  int Stake(int player) const;

  Config config_;
  Side sides_[2];
  int turns_ = -1;  // The opening roll makes it zero.
  uint8_t mover_ = 0;
  uint8_t low_ = 0, high_ = 0;  // Zeros until the dice are rolled.
  bool second_half_ = false;    // Of a double.
};

}  // namespace osv::backgammon
