// Othello on two bitboards. A square's bit is its action.
#include "kernels/kernel.h"

namespace osv::othello {

constexpr int kPass = 64;
constexpr uint64_t kInnerColumns = 0x7e7e7e7e7e7e7e7e;

template <int kStep>
uint64_t Shift(uint64_t bits) {
  if constexpr (kStep > 0) {
    return bits << kStep;
  } else {
    return bits >> -kStep;
  }
}

// The unbroken runs of `theirs` that begin next to `from`, in one direction.
template <int kStep>
uint64_t Runs(uint64_t from, uint64_t theirs) {
  if (kStep != 8 && kStep != -8) theirs &= kInnerColumns;
  const uint64_t pairs = theirs & Shift<kStep>(theirs);
  uint64_t run = theirs & Shift<kStep>(from);
  run |= theirs & Shift<kStep>(run);
  run |= pairs & Shift<2 * kStep>(run);
  return run | (pairs & Shift<2 * kStep>(run));
}

template <int... kSteps>
struct Directions {
  static uint64_t Moves(uint64_t ours, uint64_t theirs) {
    return (Shift<kSteps>(Runs<kSteps>(ours, theirs)) | ...) & ~(ours | theirs);
  }
  static uint64_t Flips(uint64_t disc, uint64_t ours, uint64_t theirs) {
    const auto closed = [&](uint64_t run, uint64_t beyond) {
      return run & -static_cast<uint64_t>((beyond & ours) != 0);
    };
    return (closed(Runs<kSteps>(disc, theirs), Shift<kSteps>(Runs<kSteps>(disc, theirs))) | ...);
  }
};
using Compass = Directions<1, -1, 7, -7, 8, -8, 9, -9>;

class Othello {
 public:
  using Move = uint8_t;
  static constexpr int kPlayers = 2;
  struct Config {};
  static std::optional<Config> Configure(const Parameters&) { return Config{}; }

  explicit Othello(const Config&) {}

  void Reset() {
    discs_[0] = uint64_t{1} << 28 | uint64_t{1} << 35;
    discs_[1] = uint64_t{1} << 27 | uint64_t{1} << 36;
    mover_ = 0;
  }

  void Apply(int action) {
    if (action != kPass) {
      const uint64_t disc = uint64_t{1} << action;
      const uint64_t flips = Compass::Flips(disc, discs_[mover_], discs_[!mover_]);
      discs_[mover_] |= disc | flips;
      discs_[!mover_] &= ~flips;
    }
    mover_ = !mover_;
  }

  int NumActions() const { return 65; }

  int Turn(uint64_t* legal) const {
    legal[0] = Compass::Moves(discs_[mover_], discs_[!mover_]);
    if (legal[0]) return mover_;
    if (Compass::Moves(discs_[!mover_], discs_[mover_])) {
      legal[kPass / 64] = 1;
      return mover_;
    }
    return kTerminal;
  }

  void Rewards(bool over, double* out) const { ZeroSum(over ? Outcome() : 0, out); }

  template <class Writer>
  void Observe(int player, Writer& out) const {
    out.Bits(~(discs_[0] | discs_[1]), 64);
    out.Bits(discs_[player], 64);
    out.Bits(discs_[!player], 64);
  }

 private:
  int Outcome() const {
    const int lead = std::popcount(discs_[0]) - std::popcount(discs_[1]);
    return (lead > 0) - (lead < 0);
  }

  uint64_t discs_[2] = {};
  int mover_ = 0;
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Othello>("othello");

}  // namespace osv::othello
