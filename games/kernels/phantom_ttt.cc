// Phantom tic-tac-toe, classical and abrupt. A view has planes of empty cells, noughts and crosses.
#include "kernels/hidden_board.h"
#include "kernels/three_in_a_row.h"

namespace osv::phantom_ttt {

struct PhantomTicTacToe {
  using Board = NineCells;
  using Views = SmallViews;
  static constexpr std::string_view kAbrupt = "abrupt";
  static constexpr int kCellStates = 3;

  static std::optional<Board::Config> Configure(const Parameters&) {
    return Board::Config([](int, int marks) { return kHasLine[marks]; });
  }
  // The longest game's last count does not fit, and OpenSpiel writes it past the tensor's end.
  static int TurnCounts(int cells) { return 2 * cells - 1; }
  static int EmptyAt(int cell) { return cell; }
  static int StoneAt(int cell, int owner, int) { return 9 * (2 - owner) + cell; }
};

[[maybe_unused]] static const bool kRegistered =
    RegisterKernel<HiddenBoard<PhantomTicTacToe>>("phantom_ttt");

}  // namespace osv::phantom_ttt
