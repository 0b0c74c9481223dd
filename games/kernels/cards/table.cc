// Dealing anew. Drawing until a deal fits every void could take millions of tries, so the ways
// to finish a deal are counted, and each card goes where they lead.
#include "kernels/cards/table.h"

namespace osv::cards {
namespace {

// The places for unseen cards that all admit the same ones.
struct Places {
  Cards admits = 0;
  int count = 0;
  int stride = 0;  // What filling one of them adds to the index of a part-done deal.
  Cards* piles[kFullDeck];

  void Fill(int card, Random& random) {
    std::swap(piles[random.Below(count)], piles[count - 1]);
    *piles[--count] |= Bit(card);
  }
};

class Shuffle {
 public:
  explicit Shuffle(Cards unseen) : unseen_(unseen) {}

  void AddPlaces(Cards& pile, int count, Cards lacks) {
    if (!count) return;
    const Cards admits = unseen_ & ~lacks;
    int kind = 0;
    while (kind < num_kinds_ && kinds_[kind].admits != admits) ++kind;
    num_kinds_ = std::max(num_kinds_, kind + 1);
    kinds_[kind].admits = admits;
    while (count--) kinds_[kind].piles[kinds_[kind].count++] = &pile;
    bound_ |= unseen_ & lacks;
  }

  void Deal(Random& random) {
    DealBoundCards(random);
    Places rest;
    for (const Places& kind : kinds()) {
      for (int i = 0; i < kind.count; ++i) rest.piles[rest.count++] = kind.piles[i];
    }
    ForEachBit(unseen_ & ~bound_, [&](int card) { rest.Fill(card, random); });
  }

 private:
  std::span<Places> kinds() { return std::span(kinds_).first(num_kinds_); }

  void DealBoundCards(Random& random) {
    int size = 1, index = 0;
    for (Places& kind : kinds()) {
      kind.stride = size;
      size *= 1 + std::min(kind.count, std::popcount(kind.admits & bound_));
    }
    ways_.assign(size, -1);
    for (Cards cards = bound_; cards; cards &= cards - 1) {
      double left = random.Uniform() * Ways(cards, index);
      Places* chosen = nullptr;
      for (Places& kind : kinds()) {
        const double ways = WaysThrough(kind, cards, index);
        if (ways > 0 && left >= 0) chosen = &kind;
        left -= ways;
      }
      chosen->Fill(std::countr_zero(cards), random);
      index += chosen->stride;
    }
  }

  // In how many ways `cards` can fill the places that are left.
  double Ways(Cards cards, int index) {
    if (!cards) return 1;
    if (ways_[index] >= 0) return ways_[index];
    double ways = 0;
    for (Places& kind : kinds()) ways += WaysThrough(kind, cards, index);
    return ways_[index] = ways;
  }

  // Those of them in which the lowest card takes a place of this kind.
  double WaysThrough(Places& kind, Cards cards, int index) {
    if (!kind.count || !(kind.admits & Bit(std::countr_zero(cards)))) return 0;
    --kind.count;
    const double ways = Ways(cards & (cards - 1), index + kind.stride);
    return ++kind.count * ways;
  }

  Cards unseen_, bound_ = 0;  // Some place refuses each bound card.
  Places kinds_[kMostSeats + 1];
  int num_kinds_ = 0;
  std::vector<double>& ways_ = PerThread<std::vector<double>, Shuffle>();
};

}  // namespace

World Table::Redeal(Cards seen, Random& random) const {
  Cards unseen = aside_ & ~seen;
  for (Cards hand : hands_) unseen |= hand & ~seen;
  World world;
  Shuffle shuffle(unseen);
  shuffle.AddPlaces(world.aside, std::popcount(aside_ & unseen), 0);
  for (int seat = 0; seat < seats_; ++seat) {
    world.hands[seat] = hands_[seat] & seen;
    shuffle.AddPlaces(world.hands[seat], std::popcount(hands_[seat] & unseen), lacks_[seat]);
  }
  shuffle.Deal(random);
  for (int i = 0; i < num_played_; ++i) world.hands[players_[i]] |= Bit(cards_[i]);
  return world;
}

}  // namespace osv::cards
