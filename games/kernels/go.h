// Go with incremental chains. A point's bit is its action, and `kWords` words hold a board.
#pragma once

#include <array>

#include "kernels/kernel.h"

namespace osv::go {

template <int kWords>
class Go {
 public:
  using Move = uint16_t;
  static constexpr int kPlayers = 2;
  using Points = std::array<uint64_t, kWords>;
  static constexpr int kMaxPoints = std::min(64 * kWords - 1, 19 * 19);

  struct Point {
    std::array<uint16_t, 4> neighbours;  // The point itself stands for one that is off the board.
    uint64_t keys[2];
    uint64_t as_liberty, as_lone_stone;  // What it adds to a chain's totals.
  };
  struct Config {
    int size, points, handicap;
    float komi;
    size_t max_length;
    Points board, not_first_column, not_last_column;
    std::array<Point, kMaxPoints> at;
  };
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit Go(const Config& config) : config_(&config) {}
  void Reset();
  void Apply(int action);
  void Prefetch(int64_t action) const;
  int NumActions() const { return config_->points + 1; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool over, double* out) const { ZeroSum(over ? Outcome() : 0, out); }
  template <class Writer>
  void Observe(int player, Writer& out) const;

 private:
  // A stone's links, and at a chain's head the chain's totals. An empty point is its own head.
  struct Stone {
    uint16_t head, next;
    uint16_t colour_bit;  // Or zero.
    uint64_t totals;
  };

  // An earlier position. If its last stone was that colour's first on that point, no position
  // before it can come back while such a stone stands there.
  struct Past {
    uint64_t key : 53, point : 9, colour : 1, is_first : 1;
  };

  void Clear(int point) { chains_[point].head = point, chains_[point].colour_bit = 0; }
  void Place(int point, int colour);
  int Join(int head, int other);
  void Capture(int head, int colour);
  void MarkAtari(int head);
  bool Remember(int point, int colour);
  int Outcome() const;
  Points Empty() const;
  Points Adjacent(const Points& points) const;
  // Calls `body(size)`, with a constant on the usual boards, whose shifts are then much cheaper.
  template <class Body>
  void WithSize(Body body) const {
    constexpr int kUsual = kWords == 2 ? 9 : 19;
    config_->size == kUsual ? body(kUsual) : body(config_->size);
  }
  template <class Body>
  void ForChain(int head, Body body) const;

  const Config* config_;
  Points stones_[2] = {};
  Points in_atari_ = {};
  uint64_t key_ = 0;
  size_t length_ = 0;
  int mover_ = 0, ko_ = -1, passes_ = 0;
  bool repeated_ = false;
  Points ever_[2] = {};  // Where each colour has had a stone.
  std::vector<Past> past_;
  std::array<Stone, kMaxPoints> chains_ = {};
};

}  // namespace osv::go
