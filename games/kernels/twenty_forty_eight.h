// 2048. Cells are numbered row by row, and a set of them is 16 bits.
#pragma once

#include <array>

#include "kernels/kernel.h"

namespace osv::twenty_forty_eight {

class TwentyFortyEight {
 public:
  using Move = uint8_t;
  static constexpr int kPlayers = 1;
  struct Config {
    int max_tile;
  };
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit TwentyFortyEight(const Config& config)
      : config_(config), moves_left_(4 * config.max_tile) {}
  void Reset() { *this = TwentyFortyEight(config_); }
  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    const int count = std::popcount(empty_);
    const double two = 0.9 / count, four = 0.1 / count;
    ForEachBit(empty_, [&](int cell) {
      visit(2 * cell, two);
      visit(2 * cell + 1, four);
    });
  }
  void Apply(int action);
  int NumActions() const { return 4; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool, double* out) const { out[0] = reward_; }
  template <class Writer>
  void Observe(int, Writer& out) const {
    for (int tile : tiles_) out.Float(static_cast<float>(tile));
  }

 private:
  void Slide(int direction);
  unsigned EqualToCellAfter(int distance) const;

  std::array<int, 16> tiles_ = {};
  Config config_;
  int moves_left_;  // Each new tile counts as a move too.
  int reward_ = 0;
  uint16_t empty_ = 0xffff;
  uint16_t merged_ = 0;  // The tiles that the last slide made.
  uint8_t tiles_due_ = 2;
  bool reached_max_tile_ = false;
};

}  // namespace osv::twenty_forty_eight
