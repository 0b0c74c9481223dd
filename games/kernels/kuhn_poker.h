// Kuhn poker for two players.
#pragma once

#include "kernel.h"

namespace osv {

class KuhnPoker {
 public:
  using Move = uint8_t;
  struct Config {
    bool information_state;
  };
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit KuhnPoker(const Config& config) : config_(config) {}
  void Reset() { *this = KuhnPoker(config_); }
  uint64_t ChanceOutcomes() const { return moves_ < 2 ? deck_ : 0; }
  void Apply(int action);
  int Turn(uint64_t* legal);
  void Rewards(double* out) const { ZeroSum(outcome_, out); }
  template <class Simd>
  void Observe(int player, float* out) const;

 private:
  Config config_;
  uint8_t moves_ = 0, deck_ = 0b111;
  uint8_t cards_[2] = {}, stakes_[2] = {1, 1};
  uint8_t betting_ = 0;  // Two bits a move: passed, bet.
  int8_t outcome_ = 0;
};

}  // namespace osv
