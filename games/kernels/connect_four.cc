// Connect Four on the usual board, row by row from the bottom.
#include "kernels/kernel.h"

namespace osv::connect_four {

constexpr int kRows = 6, kColumns = 7, kCells = kRows * kColumns;
constexpr uint64_t kBoard = (uint64_t{1} << kCells) - 1;
constexpr uint64_t kFirstColumn = kBoard / ((1 << kColumns) - 1);

// The cells at which a line of four begins. The caller masks off those that would wrap round.
uint64_t Fours(uint64_t discs, int step) {
  const uint64_t pairs = discs & discs >> step;
  return pairs & pairs >> 2 * step;
}

bool HasLine(uint64_t discs) {
  const uint64_t rightwards = Fours(discs, 1) | Fours(discs, kColumns + 1);
  return Fours(discs, kColumns) | (rightwards & kFirstColumn * 0b0001111) |
         (Fours(discs, kColumns - 1) & kFirstColumn * 0b1111000);
}

class ConnectFour {
 public:
  using Move = uint8_t;
  static constexpr int kPlayers = 2;
  struct Config {};

  static std::optional<Config> Configure(const Parameters& parameters) {
    if (parameters.at("rows") != kRows || parameters.at("columns") != kColumns) return std::nullopt;
    if (parameters.at("x_in_row") != 4 || parameters.at("egocentric_obs_tensor"))
      return std::nullopt;
    return Config{};
  }

  explicit ConnectFour(const Config&) {}
  void Reset() { *this = ConnectFour(Config{}); }

  void Apply(int action) {
    const uint64_t free = Empty() & kFirstColumn << action;
    outcome_ = HasLine(discs_[mover_] |= free & -free) * (1 - 2 * mover_);
    mover_ ^= 1;
  }

  int NumActions() const { return 7; }

  int Turn(uint64_t* legal) const {
    legal[0] = Empty() >> (kCells - kColumns);
    return Select((outcome_ != 0) | !legal[0], kTerminal, mover_);
  }

  void Rewards(bool, double* out) const { ZeroSum(outcome_, out); }

  template <class Writer>
  void Observe(int, Writer& out) const {
    out.Bits(discs_[0] | discs_[1] << kCells, 64);
    const uint64_t rest = discs_[1] >> (64 - kCells) | Empty() << (2 * kCells - 64);
    out.Bits(rest, 3 * kCells - 64);
  }

 private:
  uint64_t Empty() const { return kBoard ^ discs_[0] ^ discs_[1]; }

  uint64_t discs_[2] = {};
  int mover_ = 0, outcome_ = 0;
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<ConnectFour>("connect_four");

}  // namespace osv::connect_four
