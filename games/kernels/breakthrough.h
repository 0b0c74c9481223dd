// Breakthrough on boards of up to 64 cells. Player 0 starts on the low bits.
#pragma once

#include "kernels/kernel.h"

namespace osv::breakthrough {

// Each player's three directions from left to right, without a capture and with one.
inline constexpr int kIdsPerCell = 12;

class Breakthrough {
 public:
  using Move = uint16_t;
  static constexpr int kPlayers = 2;
  struct Config {
    int columns, size;
    uint64_t board, first_pieces[2], goals[2];
    uint64_t on_board[16];  // For each group of cells, the ids that cross no side.
  };
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit Breakthrough(const Config& config)
      : config_(&config), pieces_{config.first_pieces[0], config.first_pieces[1]} {}
  void Reset() { *this = Breakthrough(*config_); }
  void Apply(int action);
  int NumActions() const { return config_->size * kIdsPerCell; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool, double* out) const { ZeroSum(outcome_, out); }
  template <class Writer>
  void Observe(int player, Writer& out) const;

 private:
  uint64_t Empty() const { return config_->board ^ pieces_[0] ^ pieces_[1]; }

  const Config* config_;
  uint64_t pieces_[2];
  int mover_ = 0, outcome_ = 0;
};

}  // namespace osv::breakthrough
