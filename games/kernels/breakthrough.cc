// Breakthrough on boards of up to 64 cells. Player 0 starts on the low bits.
#include "kernels/kernel.h"

namespace osv::breakthrough {

// Each player's three directions from left to right, without a capture and with one.
inline constexpr int kIdsPerCell = 12;

// The actions are found for four cells at a time, whose ids fill six bytes.
constexpr int kGroup = 4, kGroupBytes = kGroup * kIdsPerCell / 8;
constexpr uint64_t kEachCell = 0x001001001001, kAskew = kEachCell * 0b010001;

// From the six cells ahead of a group, to player 0's ids of the plain moves there.
constexpr auto kAhead = [] {
  std::array<uint64_t, 64> ids{};
  for (uint64_t cells = 0; cells < 64; ++cells) {
    for (int i = 0; i < 3 * kGroup; ++i) {
      ids[cells] |= (cells >> (i / 3 + i % 3) & 1) << (i / 3 * kIdsPerCell + i % 3 * 2);
    }
  }
  return ids;
}();

// From some cells of a group, to all of player 0's ids for them.
constexpr auto kOwned = [] {
  std::array<uint64_t, 16> ids{};
  for (uint64_t cells = 0; cells < 16; ++cells) {
    for (int i = 0; i < kGroup; ++i) ids[cells] |= (cells >> i & 1) * 63 << i * kIdsPerCell;
  }
  return ids;
}();

class Breakthrough {
 public:
  using Move = uint16_t;
  static constexpr int kPlayers = 2;
  struct Config {
    int columns, size;
    uint64_t board, first_pieces[2], goals[2];
    uint64_t on_board[16];  // For each group of cells, the ids that cross no side.
  };

  static std::optional<Config> Configure(const Parameters& parameters) {
    const double rows = parameters.at("rows"), columns = parameters.at("columns");
    if (rows < 2 || columns < 2 || rows * columns > 64) return std::nullopt;
    Config config{};
    config.columns = static_cast<int>(columns);
    config.size = static_cast<int>(rows * columns);
    config.board = ~uint64_t{0} >> (64 - config.size);
    const int pieces = config.columns * (rows < 6 ? 1 : 2);
    config.first_pieces[0] = (uint64_t{1} << pieces) - 1;
    config.first_pieces[1] = config.first_pieces[0] << (config.size - pieces);
    config.goals[1] = (uint64_t{1} << config.columns) - 1;
    config.goals[0] = config.goals[1] << (config.size - config.columns);
    for (int cell = 0; cell < config.size; ++cell) {
      const int column = cell % config.columns;
      const uint64_t ids = (column > 0) * 0b11 | 0b1100 | (column < config.columns - 1) * 0b110000;
      config.on_board[cell / kGroup] |= ids << cell % kGroup * kIdsPerCell;
    }
    return config;
  }

  explicit Breakthrough(const Config& config)
      : config_(&config), pieces_{config.first_pieces[0], config.first_pieces[1]} {}
  void Reset() { *this = Breakthrough(*config_); }

  void Apply(int action) {
    const int from = action / kIdsPerCell, sideways = action % 6 / 2 - 1;
    const uint64_t to = uint64_t{1} << (from + (1 - 2 * mover_) * config_->columns + sideways);
    pieces_[mover_] ^= uint64_t{1} << from | to;
    pieces_[!mover_] &= ~to;
    if ((to & config_->goals[mover_]) || !pieces_[!mover_]) outcome_ = 1 - 2 * mover_;
    mover_ = !mover_;
  }

  int NumActions() const { return config_->size * kIdsPerCell; }

  int Turn(uint64_t* legal) const {
    if (outcome_) return kTerminal;
    const Config& config = *config_;
    const int mover = mover_;
    const auto behind = [&](uint64_t cells) {
      return cells << mover * config.columns >> !mover * config.columns;
    };
    const uint64_t ours = pieces_[mover_], open = behind(Empty()), enemy = behind(pieces_[!mover_]);
    uint8_t ids[64 / kGroup * kGroupBytes + 8] = {};
    uint64_t movers = ours, free = std::rotl(open, 1), prey = std::rotl(enemy, 1);
    for (int group = 0; group * kGroup < config.size; ++group) {
      const uint64_t ahead = kAhead[free & 63] | (kAhead[prey & 63] & kAskew) << 1;
      const uint64_t found = (ahead & kOwned[movers & 15] & config.on_board[group]) << 6 * mover;
      std::memcpy(ids + group * kGroupBytes, &found, 8);
      movers >>= kGroup, free = std::rotr(free, kGroup), prey = std::rotr(prey, kGroup);
    }
    std::memcpy(legal, ids, (NumActions() + 63) / 64 * 8);
    return mover_;
  }

  void Rewards(bool, double* out) const { ZeroSum(outcome_, out); }

  template <class Writer>
  void Observe(int, Writer& out) const {
    for (uint64_t plane : {pieces_[0], pieces_[1], Empty()}) out.Bits(plane, config_->size);
  }

 private:
  uint64_t Empty() const { return config_->board ^ pieces_[0] ^ pieces_[1]; }

  const Config* config_;
  uint64_t pieces_[2];
  int mover_ = 0, outcome_ = 0;
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Breakthrough>("breakthrough");

}  // namespace osv::breakthrough
