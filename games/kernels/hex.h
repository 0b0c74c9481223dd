// Hex on boards of up to 128 cells. A cell's bit is its action.
#pragma once

#include "kernels/kernel.h"

namespace osv::hex {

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

  static std::optional<Config> Configure(const Parameters& parameters) {
    if (parameters.at("swap") || parameters.at("plain_obs_tensor")) return std::nullopt;
    return ConfigureBoard(parameters);
  }

  explicit Hex(const Config& config) : config_(&config) {}
  void Reset() { *this = Hex(*config_); }

  void Apply(int action) {
    Cells* stones = stones_[mover_];
    const Cells stone = Cells{1} << action, around = Adjacent(stone);
    const auto reaches = [&](int edge) {
      return ((stone & config_->edges[mover_][edge]) | (around & stones[kFirstEdge + edge])) != 0;
    };
    const int reach = reaches(0) * kFirstEdge + reaches(1) * kSecondEdge;
    stones[reach] |= stone;
    taken_ |= stone;
    if (reach == kBoth) {
      outcome_ = 1 - 2 * mover_;
    } else if (reach != kNeither) {
      for (Cells joined = around; (joined &= stones[kNeither]) != 0; joined = Adjacent(joined)) {
        stones[kNeither] ^= joined;
        stones[reach] |= joined;
      }
    }
    mover_ = !mover_;
  }

  int NumActions() const { return config_->size; }

  int Turn(uint64_t* legal) const {
    const Cells empty = config_->board ^ taken_;
    legal[0] = static_cast<uint64_t>(empty);
    if (config_->size > 64) legal[1] = static_cast<uint64_t>(empty >> 64);
    return outcome_ ? kTerminal : mover_;
  }

  void Rewards(bool, double* out) const { ZeroSum(outcome_, out); }

  template <class Writer>
  void Observe(int, Writer& out) const {
    const Cells *black = stones_[0], *white = stones_[1];
    for (Cells plane : {white[kBoth], white[kFirstEdge], white[kSecondEdge], white[kNeither],
                        config_->board ^ taken_, black[kNeither], black[kSecondEdge],
                        black[kFirstEdge], black[kBoth]}) {
      const uint64_t words[2] = {static_cast<uint64_t>(plane), static_cast<uint64_t>(plane >> 64)};
      out.Plane(words, config_->size);
    }
  }

  // For dark hex.
  static std::optional<Config> ConfigureBoard(const Parameters& parameters) {
    const double rows = parameters.at("num_rows"), columns = parameters.at("num_cols");
    if (rows < 2 || columns < 2 || rows * columns > 128) return std::nullopt;
    Config config{};
    config.columns = static_cast<int>(columns);
    config.size = static_cast<int>(rows * columns);
    config.board = ~Cells{0} >> (128 - config.size);
    const Cells first_row = (Cells{1} << config.columns) - 1;
    config.edges[0][0] = first_row;
    config.edges[0][1] = first_row << (config.size - config.columns);
    config.edges[1][0] = config.first_column = config.board / first_row;
    config.edges[1][1] = config.last_column = config.first_column << (config.columns - 1);
    return config;
  }

  Cells AllCells() const { return config_->board; }
  int mover() const { return mover_; }
  int outcome() const { return outcome_; }
  void Pass() { mover_ = !mover_; }
  void Try(int cell, bool is_free, bool always_passes) {
    is_free ? Apply(cell) : void(mover_ ^= always_passes);
  }

 private:
  // A player's stones, by the edges that they reach. Only the winning stone is marked with both.
  enum Reach { kNeither, kFirstEdge, kSecondEdge, kBoth };

  // May set bits past the board; callers mask them off.
  Cells Adjacent(Cells cells) const {
    const Cells east = (cells & ~config_->last_column) << 1;
    const Cells west = (cells & ~config_->first_column) >> 1;
    return east | west | (cells | east) >> config_->columns | (cells | west) << config_->columns;
  }

  Cells stones_[2][4] = {};
  Cells taken_ = 0;
  const Config* config_;
  int mover_ = 0, outcome_ = 0;
};

}  // namespace osv::hex
