// Hex on boards of up to 128 cells. A cell's bit is its action.
#pragma once

#include "kernels/kernel.h"

namespace osv {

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

 private:
  // A player's stones, by the edges that they reach. Only the winning stone is marked with both.
  enum Reach { kNeither, kFirstEdge, kSecondEdge, kBoth };
  Cells Adjacent(Cells cells) const;

  Cells stones_[2][4] = {};
  Cells taken_ = 0;
  const Config* config_;
  int mover_ = 0, outcome_ = 0;
};

}  // namespace osv
