// Two players, zero-sum, with perfect recall: a slot then stands for all the moves of one player
// that lead to it, and a game need only sum its endings into each player's last slot.
#pragma once

#include <memory>

#include "solve/solver.h"

namespace osv::solve {

class SequenceForm : public Solver {
 public:
  Values Respond(std::span<double> policy, std::span<uint32_t> best,
                 Progress& progress) const final;

 protected:
  // In place of the slot before a seat's first move.
  static constexpr uint32_t Start(int seat) { return ~uint32_t{0} - seat; }
  static constexpr bool IsStart(uint32_t slot) { return slot >= Start(1); }

  // `parent` is the slot of the mover's last move, so its state must have been added already.
  uint32_t AddState(size_t num_legal, uint32_t parent) {
    parents_.push_back(parent);
    return Solver::AddState(num_legal);
  }

  // `reach` is the probability that a player makes the moves of a slot. Each ending adds, to the
  // last slot of both players, their return times the reach of the other and of chance.
  virtual void SumEndings(std::span<const double> reach, std::span<double> gains,
                          Progress& progress) const = 0;

 private:
  std::vector<uint32_t> parents_;
};

// Dark hex and phantom tic-tac-toe: a try on a cell that the other player holds places no stone.
struct DarkBoard {
  static constexpr int kMostCells = 9;
  int cells;
  bool is_abrupt;             // A failed try ends the turn.
  std::vector<bool> wins[2];  // For each seat, by the set of its stones.
};
std::unique_ptr<Solver> ListDarkBoard(DarkBoard board, Progress& progress);

// Liar's dice. The actions are the rising bids, and then the call.
struct DiceTable {
  int bids;
  std::vector<std::vector<int64_t>> hands;  // Each one's chance outcomes, sorted.
  // [bid][bidder's hand][caller's hand]: the bidder's return, times the chance of those hands.
  std::vector<double> stakes;
};
std::unique_ptr<Solver> ListDiceTable(DiceTable table, Progress& progress);

}  // namespace osv::solve
