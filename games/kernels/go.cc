// Go with incremental chains. A point's bit is its action, and `kWords` words hold a board.
#include "kernels/kernel.h"

namespace osv::go {

template <size_t kWords>
bool Has(const std::array<uint64_t, kWords>& points, unsigned point) {
  return points[point / 64] >> (point % 64) & 1;
}

template <size_t kWords>
void Put(std::array<uint64_t, kWords>& points, unsigned point, bool value) {
  uint64_t& word = points[point / 64];
  word = (word & ~(uint64_t{1} << point % 64)) | uint64_t{value} << point % 64;
}

// A chain's four totals share a word, so that one addition counts a liberty or joins two chains.
// Liberties count once for each stone that they touch.
constexpr int kSumAt = 10, kSquaresAt = 28, kSizeAt = 55;
constexpr uint64_t kOneStone = uint64_t{1} << kSizeAt;

uint64_t AsLiberty(uint64_t point) { return 1 | point << kSumAt | point * point << kSquaresAt; }
uint64_t Liberties(uint64_t totals) { return totals % (1 << kSumAt); }
int Size(uint64_t totals) { return static_cast<int>(totals >> kSizeAt); }

// The liberties are all one point when their count times their squares is the square of their sum.
// That holds for none, too.
bool IsInAtari(uint64_t totals) {
  const uint64_t sum = totals % (1 << kSquaresAt) >> kSumAt;
  return Liberties(totals) * (totals % kOneStone >> kSquaresAt) == sum * sum;
}

// Row and column of the handicap stones, which are those of 19x19 on every board.
constexpr int kHandicap[9][2] = {{3, 3},  {15, 15}, {15, 3}, {3, 15}, {9, 3},
                                 {9, 15}, {3, 9},   {15, 9}, {9, 9}};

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

  static std::optional<Config> Configure(const Parameters& parameters) {
    Config config{};
    const int size = config.size = static_cast<int>(parameters.at("board_size"));
    config.handicap = static_cast<int>(parameters.at("handicap"));
    if (size < 2 || size > 19 || size * size > kMaxPoints) return std::nullopt;
    if (config.handicap >= 2 && config.handicap <= 9 && size < 16) return std::nullopt;
    config.points = size * size;
    config.komi = static_cast<float>(parameters.at("komi"));
    // As in OpenSpiel, a negative length wraps round to no limit.
    config.max_length = static_cast<size_t>(static_cast<int>(parameters.at("max_game_length")));
    Random random{1};
    for (int point = 0; point < config.points; ++point) {
      const int row = point / size, column = point % size;
      const auto step = [&](bool inside, int by) {
        return static_cast<uint16_t>(inside ? point + by : point);
      };
      Put(config.board, point, true);
      Put(config.not_first_column, point, column > 0);
      Put(config.not_last_column, point, column < size - 1);
      Point& at = config.at[point] = {{step(column > 0, -1), step(column < size - 1, 1),
                                       step(row > 0, -size), step(row < size - 1, size)},
                                      {random.Next(), random.Next()},
                                      AsLiberty(point),
                                      kOneStone};
      for (int neighbour : at.neighbours) {
        if (neighbour != point) at.as_lone_stone += AsLiberty(neighbour);
      }
    }
    return config;
  }

  explicit Go(const Config& config) : config_(&config) {}

  void Reset() {
    stones_[0] = stones_[1] = in_atari_ = {};
    for (int point = 0; point < config_->points; ++point) Clear(point);
    key_ = length_ = passes_ = 0;
    ko_ = -1;
    repeated_ = false;
    const int handicap = config_->handicap;
    mover_ = handicap >= 2;
    for (int i = 0; handicap >= 2 && handicap <= 9 && i < handicap; ++i) {
      const bool centre = i == handicap - 1 && handicap >= 5 && handicap % 2;
      const auto& [row, column] = kHandicap[centre ? 8 : i];
      Place(row * config_->size + column, 0);
    }
    ever_[0] = stones_[0];
    ever_[1] = {};
    past_.assign(1, {key_ >> 11, 0, 0, false});
  }

  void Apply(int action) {
    ko_ = -1;
    if (action == config_->points) {
      ++passes_;
    } else {
      passes_ = 0;
      Place(action, mover_);
      repeated_ = !Remember(action, mover_);
    }
    mover_ = !mover_;
    ++length_;
  }

  void Prefetch(int64_t action) const {
    if (action < 0 || action >= config_->points) return;
    for (int neighbour : config_->at[action].neighbours) osv::Prefetch(&chains_[neighbour]);
    osv::Prefetch(past_.data() + past_.size());
  }

  int NumActions() const { return config_->points + 1; }

  int Turn(uint64_t* legal) const {
    if (length_ >= 2 && (repeated_ || passes_ >= 2 || length_ >= config_->max_length)) {
      return kTerminal;
    }
    // A stone lives next to an empty point, a friend with a liberty to spare, or an enemy it takes.
    const Points empty = Empty();
    Points breath;
    for (int i = 0; i < kWords; ++i) {
      breath[i] =
          empty[i] | (stones_[mover_][i] & ~in_atari_[i]) | (stones_[!mover_][i] & in_atari_[i]);
    }
    Points moves = Adjacent(breath);
    for (int i = 0; i < kWords; ++i) moves[i] &= empty[i];
    if (ko_ >= 0) Put(moves, ko_, false);
    Put(moves, config_->points, true);
    for (int i = 0; i < kWords && i <= config_->points / 64; ++i) legal[i] = moves[i];
    return mover_;
  }

  void Rewards(bool over, double* out) const { ZeroSum(over ? Outcome() : 0, out); }

  template <class Writer>
  void Observe(int, Writer& out) const {
    WithSize([&](int size) {
      out.Plane(stones_[0].data(), size * size);
      out.Plane(stones_[1].data(), size * size);
      out.Plane(Empty().data(), size * size);
      out.Flag(mover_, size * size);
    });
  }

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

  void Place(int point, int colour) {
    const Point& at = config_->at[point];
    // The colours round a point are as good as random, so the common cases take no branch.
    int heads[5];
    uint64_t totals = at.as_lone_stone;
    unsigned colours = 0;  // Two bits for each side.
    for (int side = 0; side < 4; ++side) {
      const Stone& neighbour = chains_[at.neighbours[side]];
      colours |= neighbour.colour_bit << 2 * side;
      totals -= config_->at[at.neighbours[side]].as_liberty & -uint64_t{neighbour.colour_bit != 0};
      heads[side] = neighbour.head;
    }
    for (int side = 0; side < 4; ++side) chains_[heads[side]].totals -= at.as_liberty;
    const unsigned friends = colours >> colour & 0x55, enemies = colours >> !colour & 0x55;
    const bool in_enemy_eye = !friends & !Liberties(totals);
    Put(stones_[colour], point, true);
    key_ ^= at.keys[colour];

    // The stone joins its first friend's chain, or else an empty one of its own.
    heads[4] = point;
    int head = heads[std::countr_zero(friends | 0x100) / 2];
    Stone &stone = chains_[point], &chain = chains_[head];
    stone.next = point, stone.totals = 0;
    stone.head = head, stone.colour_bit = 1 << colour;
    std::swap(stone.next, chain.next);
    chain.totals += totals;
    Put(in_atari_, point, Has(in_atari_, head));

    unsigned apart = 0, pressed = 0;
    for (int side = 0; side < 4; ++side) {
      apart |= (heads[side] != head) << 2 * side;
      pressed |= IsInAtari(chains_[heads[side]].totals) << 2 * side;
    }
    int captured = 0, last_captured = -1;
    ForEachBit((friends & apart) | (enemies & pressed), [&](int bit) {
      const Stone& neighbour = chains_[at.neighbours[bit / 2]];
      const int other = neighbour.head;
      if (friends >> bit & 1) return void(head = Join(other, head));
      if (!neighbour.colour_bit) return;  // It was captured from another side.
      if (Liberties(chains_[other].totals)) return MarkAtari(other);
      captured += Size(chains_[other].totals);
      last_captured = other;
      Capture(other, !colour);
    });
    MarkAtari(head);
    if (in_enemy_eye && captured == 1) ko_ = last_captured;
  }

  int Join(int head, int other) {
    if (head == other) return head;
    const int swap = Select(chains_[head].totals < chains_[other].totals, head ^ other, 0);
    head ^= swap, other ^= swap;  // The larger keeps its head.
    const bool atari = Has(in_atari_, head);
    ForChain(other, [&](int point) {
      chains_[point].head = head;
      Put(in_atari_, point, atari);
    });
    Stone &kept = chains_[head], &merged = chains_[other];
    std::swap(kept.next, merged.next);
    kept.totals += merged.totals;
    return head;
  }

  void Capture(int head, int colour) {
    ForChain(head, [&](int point) {
      Put(stones_[colour], point, false);
      Put(in_atari_, point, false);
      Clear(point);
      const Point& at = config_->at[point];
      key_ ^= at.keys[colour];
      for (int neighbour : at.neighbours) {
        if (!Has(stones_[!colour], neighbour)) continue;
        chains_[chains_[neighbour].head].totals += at.as_liberty;
        MarkAtari(chains_[neighbour].head);
      }
    });
  }

  // Brings in_atari_ up to date for a chain whose stones agree with each other.
  void MarkAtari(int head) {
    const bool atari = IsInAtari(chains_[head].totals);
    if (atari != Has(in_atari_, head)) ForChain(head, [&](int p) { Put(in_atari_, p, atari); });
  }

  // Records the position after a stone is placed, and says whether it is new.
  bool Remember(int point, int colour) {
    const Past now{key_ >> 11, uint64_t(point) % 512, uint64_t(colour) % 2,
                   !Has(ever_[colour], point)};
    Put(ever_[colour], point, true);
    for (size_t i = now.is_first ? 0 : past_.size(); i--;) {
      const Past then = past_[i];
      if (then.key == now.key) return false;
      if (then.is_first & Has(stones_[then.colour], then.point)) break;
    }
    past_.push_back(now);
    return true;
  }

  // Area scoring: an empty point counts for a colour when it reaches that colour alone.
  [[OSV_NOINLINE]] int Outcome() const {
    if (repeated_) return 0;
    const Points empty = Empty();
    int lead = 0;
    for (int colour : {0, 1}) {
      Points reach = stones_[colour], before;
      do {
        before = reach;
        const Points adjacent = Adjacent(reach);
        for (int i = 0; i < kWords; ++i) reach[i] |= adjacent[i] & empty[i];
      } while (reach != before);
      for (uint64_t word : reach) lead += (colour ? -1 : 1) * std::popcount(word);
    }
    float score = static_cast<float>(lead) - config_->komi;
    if (config_->handicap >= 2) score -= static_cast<float>(config_->handicap);
    return (score > 0) - (score < 0);
  }

  Points Empty() const {
    Points empty;
    for (int i = 0; i < kWords; ++i)
      empty[i] = config_->board[i] & ~(stones_[0][i] | stones_[1][i]);
    return empty;
  }

  // May set bits past the board; callers mask them off.
  Points Adjacent(const Points& points) const {
    Points adjacent;
    WithSize([&](int size) {
      for (int i = 0; i < kWords; ++i) {
        const uint64_t below = i > 0 ? points[i - 1] : 0,
                       above = i + 1 < kWords ? points[i + 1] : 0;
        adjacent[i] = ((points[i] << 1 | below >> 63) & config_->not_first_column[i]) |
                      ((points[i] >> 1 | above << 63) & config_->not_last_column[i]) |
                      (points[i] << size | below >> (64 - size)) |
                      (points[i] >> size | above << (64 - size));
      }
    });
    return adjacent;
  }

  // Calls `body(size)`, with a constant on the usual boards, whose shifts are then much cheaper.
  template <class Body>
  void WithSize(Body body) const {
    constexpr int kUsual = kWords == 2 ? 9 : 19;
    config_->size == kUsual ? body(kUsual) : body(config_->size);
  }

  template <class Body>
  void ForChain(int head, Body body) const {
    int point = head;
    do {
      body(point);
    } while ((point = chains_[point].next) != head);
  }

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

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Go<2>, Go<6>>("go");

}  // namespace osv::go
