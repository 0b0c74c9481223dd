// Dark hex, classical and abrupt. A view has nine values for each cell in turn.
#include "kernels/hex.h"
#include "kernels/hidden_board.h"

namespace osv {

struct DarkHex {
  using Board = Hex;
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

[[maybe_unused]] static const bool kRegistered = RegisterKernel<HiddenBoard<DarkHex>>("dark_hex");

}  // namespace osv
