// Checkers on the 8x8 board. Player 0 starts on the high bits. Each jump is an action of its own.
#pragma once

#include "kernels/kernel.h"

namespace osv::checkers {

class Checkers {
 public:
  using Move = uint16_t;
  static constexpr int kPlayers = 2;
  struct Config {
    bool is_egocentric;
  };
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit Checkers(const Config& config) : config_(config) {}
  void Reset() { *this = Checkers(config_); }
  void Apply(int action);
  int NumActions() const { return 512; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool over, double* out) const {
    ZeroSum(over && quiet_moves_ < kDrawMoves ? 2 * mover_ - 1 : 0, out);
  }
  template <class Writer>
  void Observe(int player, Writer& out) const;

 private:
  static constexpr int kDrawMoves = 40;
  using ByDirection = std::array<uint64_t, 4>;

  uint64_t Empty() const { return ~(pieces_[0] | pieces_[1]); }
  // Those of the mover's `pieces` that can step, or jump, in each direction.
  template <bool kJumps>
  ByDirection Movers(uint64_t pieces) const;

  uint64_t pieces_[2] = {0x55aa55ull << 40, 0xaa55aa};
  uint64_t kings_ = 0;
  uint64_t jumper_ = 0;  // The piece that must jump again, if any.
  Config config_;
  uint8_t mover_ = 0, quiet_moves_ = 0;
};

}  // namespace osv::checkers
