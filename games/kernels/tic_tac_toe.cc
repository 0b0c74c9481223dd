#include "kernels/tic_tac_toe.h"

namespace osv {
namespace {

constexpr auto kHasLine = [] {
  std::array<bool, 512> table{};
  for (int marks = 0; marks < 512; ++marks) {
    for (int line : {0007, 0070, 0700, 0111, 0222, 0444, 0421, 0124}) {
      table[marks] |= (marks & line) == line;
    }
  }
  return table;
}();

}  // namespace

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

}  // namespace osv
