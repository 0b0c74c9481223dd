// Hex on boards of up to 128 cells. A cell's bit is its action.
#pragma once

#include "kernels/kernel.h"

namespace osv::hex {

class Hex {
 public:
  using Move = uint8_t;
  static constexpr int kPlayers = 2;
  using Cells = Uint128;
  struct Config {
    int columns, size;
    Cells board, first_column, last_column;
    Cells edges[2][2];  // For each player: north and south, then west and east.
  };
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit Hex(const Config& config) : config_(&config) {}
  void Reset() { *this = Hex(*config_); }
  void Apply(int action);
  int NumActions() const { return config_->size; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool, double* out) const { ZeroSum(outcome_, out); }
  template <class Writer>
  void Observe(int player, Writer& out) const;

  // For dark hex.
  static std::optional<Config> ConfigureBoard(const Parameters& parameters);
  Cells AllCells() const { return config_->board; }
  int mover() const { return mover_; }
  int outcome() const { return outcome_; }
  void Pass() { mover_ = !mover_; }
  void Try(int cell, bool is_free, bool always_passes) {
    is_free ? Apply(cell) : void(mover_ ^= always_passes);
  }

 private:
  // A player's stones, by the edges that they reach. Only the winning stone is marked with both.
  enum Reach { kNeither, kFirstEdge, kSecondEdge, kBoth };
  Cells Adjacent(Cells cells) const;

  Cells stones_[2][4] = {};
  Cells taken_ = 0;
  const Config* config_;
  int mover_ = 0, outcome_ = 0;
};

// May set bits past the board; callers mask them off.
inline Hex::Cells Hex::Adjacent(Cells cells) const {
  const Cells east = (cells & ~config_->last_column) << 1;
  const Cells west = (cells & ~config_->first_column) >> 1;
  return east | west | (cells | east) >> config_->columns | (cells | west) << config_->columns;
}

inline void Hex::Apply(int action) {
  Cells* stones = stones_[mover_];
  const Cells stone = Cells{1} << action, around = Adjacent(stone);
  const auto reaches = [&](int edge) {
    return ((stone & config_->edges[mover_][edge]) | (around & stones[kFirstEdge + edge])) != 0;
  };
  const int reach = reaches(0) * kFirstEdge + reaches(1) * kSecondEdge;
  stones[reach] |= stone;
  taken_ |= stone;
  if (reach == kBoth) {
    outcome_ = 1 - 2 * mover_;
  } else if (reach != kNeither) {
    for (Cells joined = around; (joined &= stones[kNeither]) != 0; joined = Adjacent(joined)) {
      stones[kNeither] ^= joined;
      stones[reach] |= joined;
    }
  }
  mover_ = !mover_;
}

}  // namespace osv::hex
