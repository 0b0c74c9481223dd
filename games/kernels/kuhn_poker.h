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

 private:
  Config config_;
  uint8_t moves_ = 0, deck_ = 0b111;
  uint8_t cards_[2] = {}, stakes_[2] = {1, 1};
  uint8_t betting_ = 0;  // Two bits a move: passed, bet.
  int8_t outcome_ = 0;
};

}  // namespace osv::kuhn_poker
