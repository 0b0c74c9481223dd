// Othello on two bitboards. A square's bit is its action.
#pragma once

#include "kernels/kernel.h"

namespace osv::othello {

class Othello {
 public:
  using Move = uint8_t;
  static constexpr int kPlayers = 2;
  struct Config {};
  static std::optional<Config> Configure(const Parameters&) { return Config{}; }

  explicit Othello(const Config&) {}
  void Reset();
  void Apply(int action);
  int NumActions() const { return 65; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool over, double* out) const { ZeroSum(over ? Outcome() : 0, out); }
  template <class Writer>
  void Observe(int player, Writer& out) const;

 private:
  int Outcome() const;

  uint64_t discs_[2] = {};
  int mover_ = 0;
};

}  // namespace osv::othello
