#include "kernels/go.h"

#include <bit>

namespace osv::go {
namespace {

template <size_t kWords>
bool Has(const std::array<uint64_t, kWords>& points, unsigned point) {
  return points[point / 64] >> (point % 64) & 1;
}

template <size_t kWords>
void Put(std::array<uint64_t, kWords>& points, unsigned point, bool value) {
  uint64_t& word = points[point / 64];
  word = (word & ~(uint64_t{1} << point % 64)) | uint64_t{value} << point % 64;
}

// Row and column of the handicap stones, which are those of 19x19 on every board.
constexpr int kHandicap[9][2] = {{3, 3},  {15, 15}, {15, 3}, {3, 15}, {9, 3},
                                 {9, 15}, {3, 9},   {15, 9}, {9, 9}};

}  // namespace

template <int kWords>
auto Go<kWords>::Configure(const Parameters& parameters) -> std::optional<Config> {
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
      return static_cast<int16_t>(inside ? point + by : -1);
    };
    Put(config.board, point, true);
    Put(config.not_first_column, point, column > 0);
    Put(config.not_last_column, point, column < size - 1);
    config.neighbours.push_back({step(column > 0, -1), step(column < size - 1, 1),
                                 step(row > 0, -size), step(row < size - 1, size)});
    config.keys.push_back({random.Next(), random.Next()});
  }
  return config;
}

template <int kWords>
template <class Body>
void Go<kWords>::ForNeighbours(int point, Body body) const {
  for (int neighbour : config_->neighbours[point]) {
    if (neighbour >= 0) body(neighbour);
  }
}

template <int kWords>
template <class Body>
void Go<kWords>::ForChain(int head, Body body) const {
  int point = head;
  do {
    body(point);
  } while ((point = chains_[point].next) != head);
}

template <int kWords>
auto Go<kWords>::Empty() const -> Points {
  Points empty;
  for (int i = 0; i < kWords; ++i) empty[i] = config_->board[i] & ~(stones_[0][i] | stones_[1][i]);
  return empty;
}

// May set bits past the board; callers mask them off.
template <int kWords>
auto Go<kWords>::Adjacent(const Points& points) const -> Points {
  const int size = config_->size;
  Points adjacent;
  for (int i = 0; i < kWords; ++i) {
    const uint64_t below = i > 0 ? points[i - 1] : 0, above = i + 1 < kWords ? points[i + 1] : 0;
    adjacent[i] = ((points[i] << 1 | below >> 63) & config_->not_first_column[i]) |
                  ((points[i] >> 1 | above << 63) & config_->not_last_column[i]) |
                  points[i] << size | below >> (64 - size) | points[i] >> size |
                  above << (64 - size);
  }
  return adjacent;
}

template <int kWords>
void Go<kWords>::Reset() {
  stones_[0] = stones_[1] = in_atari_ = {};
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
  past_keys_.clear();
  maybe_seen_.reset();
  Remember();
}

template <int kWords>
void Go<kWords>::Apply(int action) {
  ko_ = -1;
  if (action == config_->points) {
    ++passes_;
  } else {
    passes_ = 0;
    Place(action, mover_);
    repeated_ = !Remember();
  }
  mover_ = !mover_;
  ++length_;
}

template <int kWords>
void Go<kWords>::Prefetch(int64_t action) const {
  if (action < 0 || action >= config_->points) return;
  osv::Prefetch(&chains_[action]);
  ForNeighbours(action, [&](int neighbour) { osv::Prefetch(&chains_[neighbour]); });
  osv::Prefetch(past_keys_.data() + past_keys_.size());
  const uint64_t key = key_ ^ config_->keys[action][mover_];  // Unless it captures.
  osv::Prefetch(reinterpret_cast<const char*>(&maybe_seen_) + key % maybe_seen_.size() / 8);
}

// Records the position, and says whether it is new.
template <int kWords>
bool Go<kWords>::Remember() {
  // Both bits lie in one word, so the filter costs one cache miss.
  const size_t first = key_ % maybe_seen_.size(), second = first ^ (key_ >> 58);
  if (maybe_seen_[first] && maybe_seen_[second] &&
      std::count(past_keys_.begin(), past_keys_.end(), key_)) {
    return false;
  }
  maybe_seen_[first] = maybe_seen_[second] = true;
  past_keys_.push_back(key_);
  return true;
}

template <int kWords>
void Go<kWords>::CountLiberty(int head, int point, int sign) {
  Stone& chain = chains_[head];
  chain.liberties += sign;
  chain.sum += sign * point;
  chain.squares += sign * point * point;
}

// Brings in_atari_ up to date for a chain whose stones agree with each other.
template <int kWords>
void Go<kWords>::MarkAtari(int head) {
  const Stone& chain = chains_[head];
  const bool atari = uint64_t{chain.liberties} * chain.squares == uint64_t{chain.sum} * chain.sum;
  if (atari != Has(in_atari_, head)) ForChain(head, [&](int p) { Put(in_atari_, p, atari); });
}

template <int kWords>
int Go<kWords>::Join(int head, int other) {
  if (head == other) return head;
  if (chains_[head].size < chains_[other].size) std::swap(head, other);
  const bool atari = Has(in_atari_, head);
  ForChain(other, [&](int point) {
    chains_[point].head = head;
    Put(in_atari_, point, atari);
  });
  Stone &kept = chains_[head], &merged = chains_[other];
  std::swap(kept.next, merged.next);
  kept.size += merged.size;
  kept.liberties += merged.liberties;
  kept.sum += merged.sum;
  kept.squares += merged.squares;
  return head;
}

template <int kWords>
void Go<kWords>::Capture(int head, int colour) {
  ForChain(head, [&](int point) {
    Put(stones_[colour], point, false);
    Put(in_atari_, point, false);
    key_ ^= config_->keys[point][colour];
    ForNeighbours(point, [&](int neighbour) {
      if (!Has(stones_[!colour], neighbour)) return;
      CountLiberty(chains_[neighbour].head, point, 1);
      MarkAtari(chains_[neighbour].head);
    });
  });
}

template <int kWords>
void Go<kWords>::Place(int point, int colour) {
  const auto self = static_cast<uint16_t>(point);
  chains_[point] = {self, self, 1, 0, 0, 0};
  // Sorted without branches: the colours round a point are as good as random.
  int friends[4], enemies[4], num_friends = 0, num_enemies = 0;
  ForNeighbours(point, [&](int neighbour) {
    const bool ours = Has(stones_[colour], neighbour), theirs = Has(stones_[!colour], neighbour);
    friends[num_friends] = enemies[num_enemies] = neighbour;
    num_friends += ours;
    num_enemies += theirs;
    CountLiberty(point, neighbour, !ours & !theirs);
  });
  const bool in_enemy_eye = !num_friends && !chains_[point].liberties;
  Put(stones_[colour], point, true);
  key_ ^= config_->keys[point][colour];

  int head = point;
  for (int i = 0; i < num_friends; ++i) {
    head = Join(chains_[friends[i]].head, head);
    CountLiberty(head, point, -1);
  }
  int captured = 0, last_captured = -1;
  for (int i = 0; i < num_enemies; ++i) {
    const int enemy = chains_[enemies[i]].head;
    CountLiberty(enemy, point, -1);
    if (chains_[enemy].liberties) {
      MarkAtari(enemy);
    } else {
      captured += chains_[enemy].size;
      last_captured = enemy;
      Capture(enemy, !colour);
    }
  }
  MarkAtari(head);
  if (in_enemy_eye && captured == 1) ko_ = last_captured;
}

// Area scoring: an empty point counts for a colour when it reaches that colour alone.
template <int kWords>
[[OSV_NOINLINE]] int Go<kWords>::Outcome() const {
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

template <int kWords>
int Go<kWords>::Turn(uint64_t* legal) const {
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

template <int kWords>
template <class Writer>
void Go<kWords>::Observe(int, Writer& out) const {
  const int points = config_->points;
  out.Plane(stones_[0].data(), points);
  out.Plane(stones_[1].data(), points);
  out.Plane(Empty().data(), points);
  out.Flag(mover_, points);
}

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Go<2>, Go<6>>("go");

}  // namespace osv::go
