// Battleship with up to ten ships. Actions shoot at a cell, or lay a ship across or down from it.
#pragma once

#include "kernels/kept_views.h"
#include "kernels/kernel.h"

namespace osv::battleship {

class Battleship {
 public:
  using Move = uint16_t;
  static constexpr bool kHasSecrets = true;
  using Cells = Uint128;
  static constexpr int kPlayers = 2, kMostShips = 10;
  struct Ship {
    int length;
    double value;
    // Across and then down: its cells when laid from cell 0, and the cells that it can be laid
    // from.
    Cells shapes[2], corners[2];
  };
  struct Config {
    int width, height, cells, shots;
    bool allows_repeats;
    double loss_multiplier;
    Cells board;
    std::vector<Ship> ships;
    int shots_at;  // In a view.
    KeptViews first_views;
  };
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit Battleship(const Config& config) : views_(config.first_views), config_(&config) {}
  void Reset();
  void Apply(int action);
  int NumActions() const { return 3 * config_->cells; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool over, double* out) const;
  template <class Writer>
  void Observe(int player, Writer& out) const {
    views_.Write(player, out);
  }

 private:
  int NumShips() const { return static_cast<int>(config_->ships.size()); }
  bool IsPlacing() const { return moves_ < 2 * NumShips(); }
  bool IsSunk(int owner, Cells cells) const { return (cells & ~shots_[!owner]) == 0; }
  Cells Corners(int ship, int direction, Cells water) const;
  std::optional<Cells> WaterLeft(int first_ship, Cells water) const;
  Cells LegalCorners(int direction) const;
  void Place(int player, int action);
  void Shoot(int player, int cell);

  KeptViews views_;
  const Config* config_;
  int moves_ = 0;
  bool over_ = false;
  Cells shots_[2] = {}, fleets_[2] = {};
  Cells ships_[2][kMostShips] = {};
};

}  // namespace osv::battleship
