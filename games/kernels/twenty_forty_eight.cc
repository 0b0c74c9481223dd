// 2048. Cells are numbered row by row, and a set of them is 16 bits.
#include <limits>

#include "kernels/kernel.h"

namespace osv::twenty_forty_eight {

enum Direction { kUp, kRight, kDown, kLeft };
constexpr unsigned kNotLastColumn = 0x7777, kNotLastRow = 0x0fff;

// A slide moves four lines towards a wall. By direction: the cells beside that wall, and the step
// away from it.
constexpr int kAtWall[4][4] = {{0, 1, 2, 3}, {3, 7, 11, 15}, {12, 13, 14, 15}, {0, 4, 8, 12}};
constexpr int kAway[4] = {4, -1, -4, 1};

// Each line has a lane, so that all four slide at once and with no branch.
int Sum(Lanes lanes) { return lanes[0] + lanes[1] + lanes[2] + lanes[3]; }

// Where `is_gap`, the tiles beyond `depth` come one cell nearer to the wall.
void CloseGap(Lanes (&lines)[4], int depth, Lanes is_gap) {
  for (; depth < 3; ++depth) lines[depth] = (lines[depth + 1] & is_gap) | (lines[depth] & ~is_gap);
  lines[3] = lines[3] & ~is_gap;
}

class TwentyFortyEight {
 public:
  using Move = uint8_t;
  static constexpr int kPlayers = 1;
  struct Config {
    int max_tile;
  };

  static std::optional<Config> Configure(const Parameters& parameters) {
    const double max_tile = parameters.at("max_tile");
    // OpenSpiel's limit on moves would overflow.
    if (4 * std::abs(max_tile) > std::numeric_limits<int>::max()) return std::nullopt;
    if (parameters.information_state) return std::nullopt;
    return Config{static_cast<int>(max_tile)};
  }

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

  void Apply(int action) {
    --moves_left_;
    if (!tiles_due_) return Slide(action);
    --tiles_due_;
    const int cell = action / 2;
    tiles_[cell] = 2 << action % 2;
    empty_ ^= 1 << cell;
    reached_max_tile_ = tiles_[cell] == config_.max_tile;
  }

  int NumActions() const { return 4; }

  int Turn(uint64_t* legal) const {
    if (reached_max_tile_ || moves_left_ <= 0) return kTerminal;
    if (tiles_due_) return kChance;
    // Each pair of neighbours goes by its first cell. In OpenSpiel, merging into a tile that the
    // last slide made is not enough for a move to be legal, though it happens if something else
    // moves.
    const auto allow = [&](int distance, unsigned pairs, Direction back, Direction forth) {
      const unsigned equal = EqualToCellAfter(distance), filled = ~empty_;
      const unsigned into_first = filled >> distance & (empty_ | (equal & ~merged_));
      const unsigned into_second = filled & (empty_ >> distance | (equal & ~(merged_ >> distance)));
      return ((into_first & pairs) != 0) << back | ((into_second & pairs) != 0) << forth;
    };
    legal[0] = allow(1, kNotLastColumn, kLeft, kRight) | allow(4, kNotLastRow, kUp, kDown);
    // A full board has one such tile at most, so that rule never takes the last move away.
    return legal[0] ? 0 : kTerminal;
  }

  void Rewards(bool, double* out) const { out[0] = reward_; }
  template <class Writer>
  void Observe(int, Writer& out) const {
    for (int tile : tiles_) out.Float(static_cast<float>(tile));
  }

 private:
  void Slide(int direction) {
    const auto cell = [&](int line, int depth) {
      return kAtWall[direction][line] + depth * kAway[direction];
    };
    Lanes lines[4], cells[4];
    for (int depth = 0; depth < 4; ++depth) {
      for (int line = 0; line < 4; ++line) {
        lines[depth][line] = tiles_[cell(line, depth)];
        cells[depth][line] = 1 << cell(line, depth);
      }
    }
    for (int depth = 2; depth >= 0; --depth) CloseGap(lines, depth, lines[depth] == 0);

    Lanes points = {}, merged = {}, empty = {}, at_max = {};
    for (int depth = 0; depth < 3; ++depth) {
      const Lanes merges = (lines[depth] == lines[depth + 1]) & ~(lines[depth] == 0);
      lines[depth] = lines[depth] + (lines[depth] & merges);
      points = points + (lines[depth] & merges);
      merged = merged | (cells[depth] & merges);
      CloseGap(lines, depth + 1, merges);
    }
    for (int depth = 0; depth < 4; ++depth) {
      empty = empty | (cells[depth] & (lines[depth] == 0));
      at_max = at_max | (lines[depth] == config_.max_tile);
      for (int line = 0; line < 4; ++line) tiles_[cell(line, depth)] = lines[depth][line];
    }
    reward_ = Sum(points);
    merged_ = Sum(merged);
    empty_ = Sum(empty);
    reached_max_tile_ = Sum(at_max);
    tiles_due_ = 1;
  }

  unsigned EqualToCellAfter(int distance) const {
    unsigned equal = 0;
    for (int cell = 0; cell + distance < 16; ++cell) {
      equal |= (tiles_[cell] == tiles_[cell + distance]) << cell;
    }
    return equal;
  }

  std::array<int, 16> tiles_ = {};
  Config config_;
  int moves_left_;  // Each new tile counts as a move too.
  int reward_ = 0;
  uint16_t empty_ = 0xffff;
  uint16_t merged_ = 0;  // The tiles that the last slide made.
  uint8_t tiles_due_ = 2;
  bool reached_max_tile_ = false;
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<TwentyFortyEight>("2048");

}  // namespace osv::twenty_forty_eight
