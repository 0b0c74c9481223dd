// Othello on two bitboards. A square's bit is its action.
#pragma once

#include "kernel.h"

namespace osv {

class Othello {
 public:
  using Move = uint8_t;
  struct Config {};
  static std::optional<Config> Configure(const Parameters&) { return Config{}; }

  explicit Othello(const Config&) {}
  void Reset();
  void Apply(int action);
  int Turn(uint64_t* legal);
  void Rewards(double* out) const { ZeroSum(outcome_, out); }
  template <class Simd>
  void Observe(int player, float* out) const;

 private:
  uint64_t discs_[2] = {};
  int mover_ = 0;
  int outcome_ = 0;
};

}  // namespace osv
