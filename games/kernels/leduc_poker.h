// Leduc poker for two players. A card's rank is half of its id.
#pragma once

#include "kernels/kernel.h"

namespace osv::leduc_poker {

class LeducPoker {
 public:
  using Move = uint8_t;
  static constexpr bool kHasSecrets = true;
  static constexpr int kPlayers = 2;
  struct Config {
    bool information_state;
  };
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit LeducPoker(const Config& config) : config_(config) {}
  void Reset() { *this = LeducPoker(config_); }
  uint64_t EvenOutcomes() const { return deck_; }
  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    Evenly(deck_, visit);
  }
  void Apply(int action);
  int NumActions() const { return 3; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool, double* out) const { ZeroSum(outcome_, out); }
  template <class Writer>
  void Observe(int player, Writer& out) const;
  void Redeal(int player, std::vector<Move>& history, Random& random) const;

 private:
  bool IsDealing() const { return dealt_ < 2 + round_; }
  int Strength(int player) const;

  Config config_;
  uint8_t dealt_ = 0, deck_ = 0b111111;
  uint8_t cards_[3] = {};  // Each player's, then the public one.
  uint8_t round_ = 0, moves_ = 0, raises_ = 0;
  uint8_t stakes_[2] = {1, 1};
  bool over_ = false;
  int8_t outcome_ = 0;
  uint16_t betting_ = 0;  // Eight bits a round, and two a move: called, raised.
};

}  // namespace osv::leduc_poker
