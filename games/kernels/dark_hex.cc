// Dark hex, classical and abrupt. A view has nine values for each cell in turn.
#include "kernels/hex.h"
#include "kernels/hidden_board.h"

namespace osv::dark_hex {

using hex::Hex;

struct AnySize {
  using Board = Hex;
  using Views = KeptViews;
  static constexpr std::string_view kAbrupt = "adh";
  static constexpr int kCellStates = 9;

  static auto Configure(const Parameters& parameters) { return Hex::ConfigureBoard(parameters); }
  static int TurnCounts(int cells) { return 2 * cells; }
  static int EmptyAt(int cell) { return kCellStates * cell + 4; }
  // Of the edges that stones reach, a player sees only that the last one has won.
  static int StoneAt(int cell, int owner, int outcome) {
    return EmptyAt(cell) + 1 - 2 * owner + 3 * outcome;
  }
};

// The usual game, for which hex is asked beforehand which sets of stones win.
struct ThreeByThree : AnySize {
  using Board = NineCells;
  using Views = SmallViews;

  static std::optional<Board::Config> Configure(const Parameters& parameters) {
    if (parameters.at("num_rows") != 3 || parameters.at("num_cols") != 3) return std::nullopt;
    if (parameters.text("obstype") != "reveal-nothing") return std::nullopt;
    const Hex::Config board = *Hex::ConfigureBoard(parameters);
    return Board::Config([&](int player, int stones) {
      Hex hex(board);
      if (player) hex.Pass();
      ForEachBit(stones, [&](int cell) { hex.Apply(cell), hex.Pass(); });
      return hex.outcome() != 0;
    });
  }
};

[[maybe_unused]] static const bool kRegistered =
    RegisterKernel<HiddenBoard<ThreeByThree>, HiddenBoard<AnySize>>("dark_hex");

}  // namespace osv::dark_hex
