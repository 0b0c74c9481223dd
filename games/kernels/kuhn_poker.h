// Kuhn poker for two players.
#pragma once

#include "kernels/kernel.h"

namespace osv::kuhn_poker {

class KuhnPoker {
 public:
  using Move = uint8_t;
  static constexpr bool kHasSecrets = true;
  static constexpr int kPlayers = 2;
  struct Config {
    bool information_state;
  };
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit KuhnPoker(const Config& config) : config_(config) {}
  void Reset() { *this = KuhnPoker(config_); }
  uint64_t EvenOutcomes() const { return deck_; }
  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    Evenly(deck_, visit);
  }
  void Apply(int action);
  int NumActions() const { return 2; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool, double* out) const { ZeroSum(outcome_, out); }
  template <class Writer>
  void Observe(int player, Writer& out) const;
  void Redeal(int player, std::vector<Move>& history, Random& random) const;

 private:
  int Card(int player) const { return cards_ >> (2 - 2 * player) & 3; }

  Config config_;
  uint16_t moves_ = 0, deck_ = 0b111;
  uint16_t cards_ = 0;    // Two bits each, and player 0's above player 1's.
  uint16_t betting_ = 0;  // Two bits a move: passed, bet.
  int16_t outcome_ = 0;
};

}  // namespace osv::kuhn_poker
