// A game of placing stones, in which a player finds the other's only by trying their cells.
#pragma once

#include "kernels/kept_views.h"
#include "kernels/kernel.h"

namespace osv {

// An open board on which a table says who has won.
class NineCells {
 public:
  using Cells = uint32_t;
  struct Config {
    Config() = default;
    explicit Config(const std::function<bool(int player, int stones)>& wins) {
      for (int stones = 0; stones < 512; ++stones) {
        outcomes[0][stones] = wins(0, stones);
        outcomes[1][stones] = -int{wins(1, stones)};
      }
    }
    int8_t outcomes[2][512] = {};
  };

  explicit NineCells(const Config& config) : config_(&config) {}
  void Reset() { *this = NineCells(*config_); }
  // Places a stone if the cell is free, and else may lose the turn. A branch would be a coin toss.
  void Try(int cell, bool is_free, bool always_passes) {
    outcome_ = config_->outcomes[mover_][stones_[mover_] |= is_free << cell];
    mover_ ^= is_free | always_passes;
  }
  int NumActions() const { return 9; }
  Cells AllCells() const { return 0777; }
  int mover() const { return mover_; }
  int outcome() const { return outcome_; }

 private:
  const Config* config_;
  uint16_t stones_[2] = {};
  int16_t mover_ = 0, outcome_ = 0;
};

// `Game` names the open `Board` and the kind of `Views`, and says where a view shows each cell.
template <class Game>
class HiddenBoard {
 public:
  using Board = typename Game::Board;
  using Cells = typename Board::Cells;
  using Views = typename Game::Views;
  using Move = uint8_t;
  static constexpr bool kHasSecrets = true;
  static constexpr int kPlayers = 2;
  struct Config {
    typename Board::Config board;
    int cells;
    bool is_abrupt, shows_turns, information_state;
    int past_at, size;  // Where a view's moves or count of turns begin, and where they end.
    Views first_views;
  };

  static std::optional<Config> Configure(const Parameters& parameters) {
    const auto board = Game::Configure(parameters);
    if (!board) return std::nullopt;
    Config config{};
    config.board = *board;
    const int cells = config.cells = Board(*board).NumActions();
    config.is_abrupt = parameters.text("gameversion") == Game::kAbrupt;
    config.shows_turns = parameters.text("obstype") == "reveal-numturns";
    config.information_state = parameters.information_state;
    config.size = config.past_at = cells * Game::kCellStates;
    if (config.information_state) {
      config.size += config.shows_turns ? (2 * cells - 1) * (cells + 2) : cells * cells;
    } else if (config.shows_turns) {
      config.size += Game::TurnCounts(cells);
    }
    config.first_views = Views(kPlayers, config.size);
    for (int cell = 0; cell < cells; ++cell) config.first_views.FlipForAll(Game::EmptyAt(cell));
    if (config.shows_turns && !config.information_state) {
      config.first_views.FlipForAll(config.past_at);
    }
    return config;
  }

  explicit HiddenBoard(const Config& config)
      : board_(config.board), views_(config.first_views), config_(&config) {}

  void Reset() {
    board_.Reset();
    views_ = config_->first_views;
    tried_[0] = tried_[1] = 0;
    tries_[0] = tries_[1] = 0;
  }

  void Apply(int cell) {
    const int player = board_.mover();
    const bool is_taken = (tried_[!player] >> cell & 1) != 0;
    board_.Try(cell, !is_taken, config_->is_abrupt);
    tried_[player] |= Cells{1} << cell;
    views_.Flip(player, Game::EmptyAt(cell));
    views_.Flip(player, Game::StoneAt(cell, player ^ is_taken, board_.outcome()));
    if (config_->shows_turns) {
      ShowTurn(player, cell);
    } else if (config_->information_state) {
      views_.Flip(player, config_->past_at + tries_[player] * config_->cells + cell);
    }
    ++tries_[player];
  }

  int NumActions() const { return board_.NumActions(); }

  int Turn(uint64_t* legal) const {
    const Cells untried = board_.AllCells() ^ tried_[board_.mover()];
    legal[0] = static_cast<uint64_t>(untried);
    if constexpr (sizeof(Cells) > 8) {
      if (config_->cells > 64) legal[1] = static_cast<uint64_t>(untried >> 64);
    }
    const bool is_full = (tried_[0] | tried_[1]) == board_.AllCells();
    return Select((board_.outcome() != 0) | is_full, kTerminal, board_.mover());
  }

  void Rewards(bool, double* out) const { ZeroSum(board_.outcome(), out); }

  template <class Writer>
  void Observe(int player, Writer& out) const {
    views_.Write(player, out);
  }

 private:
  [[OSV_NOINLINE]] void ShowTurn(int player, int cell) {
    const int turn = tries_[0] + tries_[1], cells = config_->cells;
    if (config_->information_state) {
      const int at = config_->past_at + turn * (cells + 2);
      if (player) views_.FlipForAll(at);
      views_.Flip(player, at + 1 + cell);
      views_.Flip(!player, at + 1 + cells);
    } else {
      const int at = config_->past_at + turn;
      views_.FlipForAll(at);
      if (at + 1 < config_->size) views_.FlipForAll(at + 1);
    }
  }

  Board board_;
  Cells tried_[2] = {};
  Views views_;
  const Config* config_;
  int tries_[2] = {};
};

}  // namespace osv
