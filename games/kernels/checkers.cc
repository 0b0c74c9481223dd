// Checkers on the 8x8 board. Player 0 starts on the high bits. Each jump is an action of its own.
#include "kernels/kernel.h"

namespace osv::checkers {

constexpr int kDiagonals[4] = {-9, -7, 9, 7};

// The squares from which a step in this direction reaches one of `squares`.
constexpr uint64_t Before(uint64_t squares, int direction) {
  constexpr uint64_t kFirstColumn = 0x0101010101010101;
  const int stride = kDiagonals[direction];
  const uint64_t edge = direction == 1 || direction == 2 ? kFirstColumn << 7 : kFirstColumn;
  return (stride < 0 ? squares << -stride : squares >> stride) & ~edge;
}

class Checkers {
 public:
  using Move = uint16_t;
  static constexpr int kPlayers = 2;
  struct Config {
    bool is_egocentric;
  };

  static std::optional<Config> Configure(const Parameters& parameters) {
    if (parameters.at("rows") != 8 || parameters.at("columns") != 8) return std::nullopt;
    return Config{parameters.at("egocentric") != 0};
  }

  explicit Checkers(const Config& config) : config_(config) {}
  void Reset() { *this = Checkers(config_); }

  void Apply(int action) {
    const int square = action / 8, stride = kDiagonals[action / 2 % 4], jumps = action % 2;
    const uint64_t from = uint64_t{1} << square,
                   to = uint64_t{1} << (square + stride * (1 + jumps));
    const uint64_t taken = uint64_t(jumps) << (square + stride);
    const bool was_king = kings_ & from, is_crowned = !was_king && (to & 0xff000000000000ff);
    pieces_[mover_] ^= from | to;
    pieces_[!mover_] ^= taken;
    kings_ = (kings_ & ~(from | taken)) | (was_king || is_crowned ? to : 0);
    quiet_moves_ = jumps ? 0 : quiet_moves_ + 1;
    jumper_ = 0;
    if (jumps && !is_crowned) {
      for (uint64_t mover : Movers<true>(to)) jumper_ |= mover;
    }
    if (!jumper_) mover_ = !mover_;
  }

  int NumActions() const { return 512; }

  int Turn(uint64_t* legal) const {
    const auto any = [](const ByDirection& each) { return each[0] | each[1] | each[2] | each[3]; };
    ByDirection movers = Movers<true>(jumper_ ? jumper_ : pieces_[mover_]);
    const bool must_jump = any(movers);
    if (!must_jump) movers = Movers<false>(pieces_[mover_]);
    ForEachBit(any(movers), [&](unsigned square) {
      uint64_t ids = 0;
      for (int direction = 0; direction < 4; ++direction) {
        ids |= (movers[direction] >> square & 1) << 2 * direction;
      }
      legal[square / 8] |= ids << (square % 8 * 8 + must_jump);
    });
    return any(movers) && quiet_moves_ < kDrawMoves ? mover_ : kTerminal;
  }

  void Rewards(bool over, double* out) const {
    ZeroSum(over && quiet_moves_ < kDrawMoves ? 2 * mover_ - 1 : 0, out);
  }

  template <class Writer>
  void Observe(int player, Writer& out) const {
    const int first = config_.is_egocentric ? player : 0;
    for (uint64_t pieces : {pieces_[first], pieces_[!first]}) {
      out.Bits(pieces & ~kings_, 64);
      out.Bits(pieces & kings_, 64);
    }
    out.Bits(Empty(), 64);
  }

 private:
  static constexpr int kDrawMoves = 40;
  using ByDirection = std::array<uint64_t, 4>;

  uint64_t Empty() const { return ~(pieces_[0] | pieces_[1]); }

  // Those of the mover's `pieces` that can step, or jump, in each direction.
  template <bool kJumps>
  ByDirection Movers(uint64_t pieces) const {
    ByDirection movers;
    for (int direction = 0; direction < 4; ++direction) {
      uint64_t from = Before(Empty(), direction);
      if (kJumps) from = Before(from & pieces_[!mover_], direction);
      movers[direction] = from & pieces & (direction / 2 == mover_ ? pieces : kings_);
    }
    return movers;
  }

  uint64_t pieces_[2] = {0x55aa55ull << 40, 0xaa55aa};
  uint64_t kings_ = 0;
  uint64_t jumper_ = 0;  // The piece that must jump again, if any.
  Config config_;
  uint8_t mover_ = 0, quiet_moves_ = 0;
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Checkers>("checkers");

}  // namespace osv::checkers
