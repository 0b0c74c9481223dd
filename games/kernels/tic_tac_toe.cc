// Tic-tac-toe. A cell's bit is its action.
#include "kernels/kernel.h"
#include "kernels/three_in_a_row.h"

namespace osv::tic_tac_toe {

class TicTacToe {
 public:
  using Move = uint8_t;
  static constexpr int kPlayers = 2;
  struct Config {};
  static std::optional<Config> Configure(const Parameters&) { return Config{}; }

  explicit TicTacToe(const Config&) {}
  void Reset() { *this = TicTacToe(Config{}); }

  void Apply(int action) {
    const int own = 18 - 9 * mover_;
    planes_ ^= (1 | 1 << own) << action;
    outcome_ = kHasLine[planes_ >> own & kAllCells] * (1 - 2 * mover_);
    mover_ ^= 1;
  }

  int NumActions() const { return 9; }

  int Turn(uint64_t* legal) const {
    const uint32_t empty = planes_ & kAllCells;
    legal[0] = empty;
    return Select((outcome_ != 0) | !empty, kTerminal, mover_);
  }

  void Rewards(bool, double* out) const { ZeroSum(outcome_, out); }

  template <class Writer>
  void Observe(int, Writer& out) const {
    out.Bits(planes_, 27);
  }

 private:
  static constexpr uint32_t kAllCells = 0777;

  uint32_t planes_ = kAllCells;  // The empty cells, the noughts and the crosses.
  int16_t mover_ = 0, outcome_ = 0;
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<TicTacToe>("tic_tac_toe");

}  // namespace osv::tic_tac_toe
