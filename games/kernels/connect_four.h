// Connect Four on the usual board, row by row from the bottom.
#pragma once

#include "kernels/kernel.h"

namespace osv::connect_four {

class ConnectFour {
 public:
  using Move = uint8_t;
  static constexpr int kPlayers = 2;
  struct Config {};
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit ConnectFour(const Config&) {}
  void Reset() { *this = ConnectFour(Config{}); }
  void Apply(int action);
  int NumActions() const { return 7; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool, double* out) const { ZeroSum(outcome_, out); }
  template <class Writer>
  void Observe(int player, Writer& out) const;

 private:
  uint64_t Empty() const;

  uint64_t discs_[2] = {};
  int mover_ = 0, outcome_ = 0;
};

}  // namespace osv::connect_four
