// Tic-tac-toe. A cell's bit is its action.
#pragma once

#include "kernel.h"

namespace osv {

class TicTacToe {
 public:
  using Move = uint8_t;
  struct Config {};
  static std::optional<Config> Configure(const Parameters&) { return Config{}; }

  explicit TicTacToe(const Config&) {}
  void Reset() { *this = TicTacToe(Config{}); }
  void Apply(int action);
  int Turn(uint64_t* legal);
  void Rewards(double* out) const { ZeroSum(outcome_, out); }
  template <class Simd>
  void Observe(int player, float* out) const;

 private:
  uint32_t Empty() const { return 0777 ^ marks_[0] ^ marks_[1]; }

  uint16_t marks_[2] = {};
  int8_t mover_ = 0, outcome_ = 0;
};

}  // namespace osv
