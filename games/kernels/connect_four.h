// Connect Four on the usual board, row by row from the bottom.
#pragma once

#include "kernel.h"

namespace osv {

class ConnectFour {
 public:
  using Move = uint8_t;
  struct Config {};
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit ConnectFour(const Config&) {}
  void Reset() { *this = ConnectFour(Config{}); }
  void Apply(int action);
  int Turn(uint64_t* legal);
  void Rewards(double* out) const { ZeroSum(outcome_, out); }
  template <class Simd>
  void Observe(int player, float* out) const;

 private:
  uint64_t Empty() const;

  uint64_t discs_[2] = {};
  int mover_ = 0, outcome_ = 0;
};

}  // namespace osv
