// Bids only rise, so an information state is a set of bids and a hand, and is numbered by those.
#include <algorithm>
#include <bit>

#include "solve/sequence_form.h"

namespace osv::solve {
namespace {

using Bids = uint32_t;

int Lowest(Bids made) { return std::bit_width(made); }  // The lowest bid that is still legal.
Bids WithoutLast(Bids made) { return made - std::bit_floor(made); }

class DiceSolver final : public SequenceForm {
 public:
  DiceSolver(DiceTable table, Progress& progress)
      : table_(std::move(table)), hands_(table_.hands.size()) {
    for (Bids made = 0; made < NumSteps(); ++made) {
      for (size_t hand = 0; hand < hands_; ++hand) {
        const int count = std::popcount(made);
        AddState(table_.bids - Lowest(made) + (made != 0),
                 count < 2 ? Start(count) : LastSlot(WithoutLast(made), hand));
      }
      progress.Add(1);
    }
  }

  size_t NumSteps() const override { return size_t{1} << table_.bids; }

  void Describe(size_t state, Decision& out) const override {
    const Bids made = static_cast<Bids>(state / hands_);
    const std::vector<int64_t>& hand = table_.hands[state % hands_];
    out.seat = std::popcount(made) % 2;
    out.history = hand;
    out.history.insert(out.history.end(), hand.begin(), hand.end());  // Any will do for the other.
    for (Bids left = made; left; left &= left - 1) out.history.push_back(std::countr_zero(left));
    out.legal.clear();
    for (int bid = Lowest(made); bid < table_.bids + (made != 0); ++bid) out.legal.push_back(bid);
  }

  size_t Find(std::span<const int64_t> history) const override {
    const size_t dice = table_.hands[0].size();
    RequireKnown(history.size() >= 2 * dice);
    Bids made = 0;
    for (int64_t bid : history.subspan(2 * dice)) {
      RequireKnown(bid >= Lowest(made) && bid < table_.bids);
      made |= 1u << bid;
    }
    const auto rolled = history.subspan(std::popcount(made) % 2 * dice, dice);
    std::vector<int64_t> hand(rolled.begin(), rolled.end());
    std::ranges::sort(hand);
    const auto found = std::ranges::find(table_.hands, hand);
    RequireKnown(found != table_.hands.end());
    return made * hands_ + (found - table_.hands.begin());
  }

 private:
  // Of whoever made the last of these bids.
  uint32_t LastSlot(Bids made, size_t hand) const {
    const Bids before = WithoutLast(made);
    return FirstSlot(before * hands_ + hand) + Lowest(made) - 1 - Lowest(before);
  }

  void SumEndings(std::span<const double> reach, std::span<double> gains,
                  Progress& progress) const override {
    for (Bids made = 1; made < NumSteps(); ++made) {
      const double* stake = &table_.stakes[(Lowest(made) - 1) * hands_ * hands_];
      for (size_t bidder = 0; bidder < hands_; ++bidder) {
        const uint32_t bid = LastSlot(made, bidder);
        double gain = 0;
        for (size_t caller = 0; caller < hands_; ++caller, ++stake) {
          const uint32_t call = FirstSlot(made * hands_ + caller + 1) - 1;
          gain += *stake * reach[call];
          gains[call] -= *stake * reach[bid];
        }
        gains[bid] += gain;
      }
      progress.Add(1);
    }
  }

  DiceTable table_;
  size_t hands_;
};

}  // namespace

std::unique_ptr<Solver> ListDiceTable(DiceTable table, Progress& progress) {
  return std::make_unique<DiceSolver>(std::move(table), progress);
}

}  // namespace osv::solve
