#include "kernels/tic_tac_toe.h"

namespace osv::tic_tac_toe {

void TicTacToe::Apply(int action) {
  const int own = 18 - 9 * mover_;
  planes_ ^= (1 | 1 << own) << action;
  outcome_ = kHasLine[planes_ >> own & kAllCells] * (1 - 2 * mover_);
  mover_ ^= 1;
}

int TicTacToe::Turn(uint64_t* legal) const {
  const uint32_t empty = planes_ & kAllCells;
  legal[0] = empty;
  return Select((outcome_ != 0) | !empty, kTerminal, mover_);
}

template <class Writer>
void TicTacToe::Observe(int, Writer& out) const {
  out.Bits(planes_, 27);
}

[[maybe_unused]] static const bool kRegistered = RegisterKernel<TicTacToe>("tic_tac_toe");

}  // namespace osv::tic_tac_toe
