#include "kernels/tic_tac_toe.h"

namespace osv::tic_tac_toe {

void TicTacToe::Apply(int action) {
  marks_[mover_] |= 1 << action;
  outcome_ = kHasLine[marks_[mover_]] * (1 - 2 * mover_);
  mover_ = !mover_;
}

int TicTacToe::Turn(uint64_t* legal) const {
  legal[0] = Empty();
  return outcome_ || !legal[0] ? kTerminal : mover_;
}

template <class Writer>
void TicTacToe::Observe(int, Writer& out) const {
  out.Bits(Empty() | marks_[1] << 9 | marks_[0] << 18, 27);
}

[[maybe_unused]] static const bool kRegistered = RegisterKernel<TicTacToe>("tic_tac_toe");

}  // namespace osv::tic_tac_toe
