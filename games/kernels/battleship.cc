// Battleship with up to ten ships. Actions shoot at a cell, or lay a ship across or down from it.
#include <cmath>

#include "kernels/kept_views.h"
#include "kernels/kernel.h"

namespace osv::battleship {

// A view starts with these, and goes on with the viewer's ships and then with all shots.
constexpr int kOverAt = 0, kViewerAt = 1, kMoverAt = 3, kShipsAt = 5;

// Rounded as in OpenSpiel's wheels: on Arm their compilers fuse the two steps.
double MultiplyAdd(double a, double b, double c) {
#ifdef OSV_ARM
  return std::fma(a, b, c);
#else
  return a * b + c;
#endif
}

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

  static std::optional<Config> Configure(const Parameters& parameters) {
    const auto lengths = parameters.numbers("ship_sizes"),
               values = parameters.numbers("ship_values");
    if (!lengths || !values || lengths->size() != values->size()) return std::nullopt;
    if (lengths->size() > kMostShips || parameters.at("num_shots") > 10'000) return std::nullopt;
    Config config{};
    const int width = config.width = static_cast<int>(parameters.at("board_width"));
    const int height = config.height = static_cast<int>(parameters.at("board_height"));
    if ((config.cells = width * height) > 100) return std::nullopt;
    config.board = (Cells{1} << config.cells) - 1;
    config.shots = static_cast<int>(parameters.at("num_shots"));
    config.allows_repeats = parameters.at("allow_repeated_shots");
    config.loss_multiplier = parameters.at("loss_multiplier");
    for (size_t i = 0; i < lengths->size(); ++i) {
      Ship ship{static_cast<int>((*lengths)[i]), (*values)[i], {}, {}};
      for (int step = 0; step < ship.length; ++step) {
        ship.shapes[0] |= Cells{1} << step;
        ship.shapes[1] |= Cells{1} << step * width;
      }
      for (int cell = 0; cell < config.cells; ++cell) {
        if (cell % width + ship.length <= width) ship.corners[0] |= Cells{1} << cell;
        if (cell / width + ship.length <= height && ship.length > 1)
          ship.corners[1] |= Cells{1} << cell;
      }
      config.ships.push_back(ship);
    }
    config.shots_at = kShipsAt + static_cast<int>(lengths->size()) * (2 + height + width);
    config.first_views =
        KeptViews(kPlayers, config.shots_at + 2 * config.shots * (5 + height + width));
    for (int player : {0, 1}) config.first_views.Flip(player, kViewerAt + player);
    config.first_views.FlipForAll(kMoverAt);
    return config;
  }

  explicit Battleship(const Config& config) : views_(config.first_views), config_(&config) {}

  void Reset() {
    views_ = config_->first_views;
    moves_ = 0;
    over_ = false;
    shots_[0] = shots_[1] = fleets_[0] = fleets_[1] = 0;
  }

  void Apply(int action) {
    const int player = moves_ % 2;
    IsPlacing() ? Place(player, action) : Shoot(player, action);
    ++moves_;
    views_.FlipForAll(kMoverAt + player);
    views_.FlipForAll(over_ ? kOverAt : kMoverAt + !player);
  }

  int NumActions() const { return 3 * config_->cells; }

  int Turn(uint64_t* legal) const {
    if (over_) return kTerminal;
    const int mover = moves_ % 2;
    if (IsPlacing()) {
      for (int direction : {0, 1})
        MarkBits(legal, (1 + direction) * config_->cells, LegalCorners(direction));
    } else {
      MarkBits(legal, 0, config_->allows_repeats ? config_->board : config_->board ^ shots_[mover]);
    }
    return mover;
  }

  void Rewards(bool over, double* out) const {
    if (!over) return Zero(out, kPlayers);
    double damage[2] = {};
    for (int player : {0, 1}) {
      for (int ship = 0; ship < NumShips(); ++ship) {
        if (IsSunk(player, ships_[player][ship])) damage[player] += config_->ships[ship].value;
      }
    }
    for (int player : {0, 1}) {
      out[player] = MultiplyAdd(-config_->loss_multiplier, damage[player], damage[!player]);
    }
  }

  template <class Writer>
  void Observe(int player, Writer& out) const {
    views_.Write(player, out);
  }

 private:
  int NumShips() const { return static_cast<int>(config_->ships.size()); }
  bool IsPlacing() const { return moves_ < 2 * NumShips(); }
  bool IsSunk(int owner, Cells cells) const { return (cells & ~shots_[!owner]) == 0; }

  // From where the ship lies wholly in the `water`.
  Cells Corners(int ship, int direction, Cells water) const {
    Cells corners = config_->ships[ship].corners[direction];
    for (int step = 0; step < config_->ships[ship].length; ++step) {
      corners &= water;
      water >>= direction ? config_->width : 1;
    }
    return corners;
  }

  // What stays free after one way to lay the remaining ships, if there is a way.
  [[OSV_NOINLINE]] std::optional<Cells> WaterLeft(int ship, Cells water) const {
    if (ship == NumShips()) return water;
    for (int direction : {0, 1}) {
      for (Cells corners = Corners(ship, direction, water); corners != 0; corners &= corners - 1) {
        const Cells taken = config_->ships[ship].shapes[direction] << LowestBit(corners);
        if (const auto left = WaterLeft(ship + 1, water ^ taken)) return left;
      }
    }
    return std::nullopt;
  }

  // A ship must leave room for the later ones. One way to lay those clears every place that avoids
  // it.
  [[OSV_NOINLINE]] Cells LegalCorners(int direction) const {
    const int ship = moves_ / 2;
    const Cells water = config_->board ^ fleets_[moves_ % 2];
    Cells legal = 0;
    for (Cells untried = Corners(ship, direction, water); untried != 0;
         untried &= (untried - 1) & ~legal) {
      const Cells taken = config_->ships[ship].shapes[direction] << LowestBit(untried);
      if (const auto left = WaterLeft(ship + 1, water ^ taken)) {
        legal |= Corners(ship, direction, *left | taken);
      }
    }
    return legal;
  }

  void Place(int player, int action) {
    const Config& config = *config_;
    const int ship = moves_ / 2, direction = action / config.cells - 1,
              cell = action % config.cells;
    fleets_[player] |= ships_[player][ship] = config.ships[ship].shapes[direction] << cell;
    const int at = kShipsAt + ship * (2 + config.height + config.width);
    for (int offset :
         {direction, 2 + cell / config.width, 2 + config.height + cell % config.width}) {
      views_.Flip(player, at + offset);
    }
  }

  void Shoot(int player, int cell) {
    enum { kMiss, kHit, kSunk } result = kMiss;
    const Config& config = *config_;
    const Cells target = Cells{1} << cell;
    shots_[player] |= target;
    if ((fleets_[!player] & target) != 0) {
      const Cells* ship = ships_[!player];
      while ((*ship & target) == 0) ++ship;
      result = IsSunk(!player, *ship) ? kSunk : kHit;
    }
    const int shot = moves_ - 2 * NumShips(), sides = config.height + config.width;
    const int at = config.shots_at + shot * (5 + sides);
    for (int offset : {player, 2 + cell / config.width, 2 + config.height + cell % config.width}) {
      views_.FlipForAll(at + offset);
    }
    views_.Flip(player, at + 2 + sides + result);
    over_ = shot + 1 == 2 * config.shots || IsSunk(!player, fleets_[!player]);
  }

  KeptViews views_;
  const Config* config_;
  int moves_ = 0;
  bool over_ = false;
  Cells shots_[2] = {}, fleets_[2] = {};
  Cells ships_[2][kMostShips] = {};
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Battleship>("battleship");

}  // namespace osv::battleship
