// Go with incremental chains. A point's bit is its action, and `kWords` words hold a board.
#pragma once

#include <array>
#include <bitset>

#include "kernels/kernel.h"

namespace osv::go {

template <int kWords>
class Go {
 public:
  using Move = uint16_t;
  static constexpr int kPlayers = 2;
  using Points = std::array<uint64_t, kWords>;
  static constexpr int kMaxPoints = std::min(64 * kWords - 1, 19 * 19);

  struct Config {
    int size, points, handicap;
    float komi;
    size_t max_length;
    Points board, not_first_column, not_last_column;
    std::vector<std::array<int16_t, 4>> neighbours;  // -1 is off the board.
    std::vector<std::array<uint64_t, 2>> keys;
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
  // A stone's links, and at a chain's head the chain's totals. Liberties count once for each
  // stone that they touch; they are all one point when count * squares == sum * sum.
  struct Stone {
    uint16_t head, next, size, liberties;
    uint32_t sum, squares;
  };

  void Place(int point, int colour);
  int Join(int head, int other);
  void Capture(int head, int colour);
  void CountLiberty(int head, int point, int sign);
  void MarkAtari(int head);
  bool Remember();
  int Outcome() const;
  Points Empty() const;
  Points Adjacent(const Points& points) const;
  template <class Body>
  void ForNeighbours(int point, Body body) const;
  template <class Body>
  void ForChain(int head, Body body) const;

  const Config* config_;
  Points stones_[2] = {};
  Points in_atari_ = {};
  uint64_t key_ = 0;
  size_t length_ = 0;
  int mover_ = 0, ko_ = -1, passes_ = 0;
  bool repeated_ = false;
  std::vector<uint64_t> past_keys_;
  std::bitset<kWords <= 2 ? 4096 : 16384> maybe_seen_;  // Spares most searches of past_keys_.
  std::array<Stone, kMaxPoints> chains_ = {};
};

}  // namespace osv::go
