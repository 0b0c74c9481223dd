// Tic-tac-toe. A cell's bit is its action.
#pragma once

#include "kernels/kernel.h"

namespace osv::tic_tac_toe {

inline constexpr auto kHasLine = [] {
  std::array<bool, 512> table{};
  for (int marks = 0; marks < 512; ++marks) {
    for (int line : {0007, 0070, 0700, 0111, 0222, 0444, 0421, 0124}) {
      table[marks] |= (marks & line) == line;
    }
  }
  return table;
}();

class TicTacToe {
 public:
  using Move = uint8_t;
  static constexpr int kPlayers = 2;
  struct Config {};
  static std::optional<Config> Configure(const Parameters&) { return Config{}; }

  explicit TicTacToe(const Config&) {}
  void Reset() { *this = TicTacToe(Config{}); }
  void Apply(int action);
  int NumActions() const { return 9; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool, double* out) const { ZeroSum(outcome_, out); }
  template <class Writer>
  void Observe(int player, Writer& out) const;

 private:
  static constexpr uint32_t kAllCells = 0777;

  uint32_t planes_ = kAllCells;  // The empty cells, the noughts and the crosses.
  int16_t mover_ = 0, outcome_ = 0;
};

}  // namespace osv::tic_tac_toe
