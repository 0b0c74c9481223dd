// The combinations of cards that can be played in dou dizhu, in the order of OpenSpiel's actions.
#pragma once

#include "kernels/cards/card_game.h"

namespace osv::dou_dizhu {

using namespace cards;

// Ranks go from the three up to the ace, and then the two and both jokers.
constexpr int kTwo = 12, kLowJoker = 13, kRanks = 15;
constexpr int kFirstPlay = 4, kFirstBomb = 26'043, kRocket = 26'056;

// Cards without their suits. Layer n, of 16 bits, has the ranks of which there are more than n.
struct Hand {
  static constexpr uint64_t kEachLayer = 0x0001'0001'0001'0001;
  uint64_t layers = 0;

  static Hand Of(uint64_t ranks, int copies) { return {ranks * (kEachLayer >> 16 * (4 - copies))}; }
  uint64_t RanksWith(int copies) const { return layers >> 16 * (copies - 1) & 0xffff; }
  int Count(int rank) const { return (layers >> rank & kEachLayer) * kEachLayer >> 48; }
  bool Holds(Hand other) const { return !(other.layers & ~layers); }
  void Add(Hand other) {
    for (uint64_t left = other.layers; left; left >>= 16) {
      layers |= (layers << 16 | 0xffff) & (left & 0xffff) * kEachLayer;
    }
  }
  void Remove(Hand other) {
    for (uint64_t left = other.layers; left; left >>= 16) {
      layers &= layers >> 16 | ~((left & 0xffff) * kEachLayer);
    }
  }
};

// A run of `length` ranks with `copies` cards of each, and perhaps a kicker for each rank. A play
// beats one of its own shape whose run starts lower. Each start has `stride` actions.
struct Shape {
  int copies, length, kicker_copies, first_action, stride;
};

struct Play {
  Hand cards;
  uint8_t shape = 0, start = 0;
};

class Plays {
 public:
  [[OSV_COLD]] Plays() : plays_(kFirstPlay) {
    AddShapes(1, 1, 1);
    AddShapes(1, 5, 12);
    AddShapes(2, 1, 1);
    AddShapes(2, 3, 10);
    AddShapes(3, 1, 1);
    AddShapes(3, 1, 1, /*kicker_copies=*/1);
    AddShapes(3, 1, 1, /*kicker_copies=*/2);
    AddShapes(3, 2, 6);
    AddShapes(3, 2, 5, /*kicker_copies=*/1);
    AddShapes(3, 2, 4, /*kicker_copies=*/2);
    AddShapes(4, 1, 1);
    plays_.push_back({kJokers});
  }

  Hand CardsOf(int action) const { return plays_[action].cards; }

  void MarkLeads(Hand hand, uint64_t* legal) const {
    for (const Shape& shape : shapes_) Mark(shape, 0, hand, legal);
    if (hand.Holds(kJokers)) MarkBits(legal, kRocket, 1);
  }

  void MarkAnswers(int action, Hand hand, uint64_t* legal) const {
    const Play& play = plays_[action];
    if (action != kRocket) Mark(shapes_[play.shape], play.start + 1, hand, legal);
    // In OpenSpiel a bomb beats even the rocket.
    if (action < kFirstBomb || action == kRocket) Mark(shapes_.back(), 0, hand, legal);
    if (hand.Holds(kJokers)) MarkBits(legal, kRocket, 1);
  }

 private:
  static constexpr Hand kJokers{3 << kLowJoker};

  void AddShapes(int copies, int shortest, int longest, int kicker_copies = 0) {
    for (int length = shortest; length <= longest; ++length) {
      const int first = static_cast<int>(plays_.size());
      const int starts = length > 1 ? kTwo + 1 - length : copies > 1 ? kLowJoker : kRanks;
      for (int start = 0; start < starts; ++start) {
        const Play run{Hand::Of(LowBits(length) << start, copies), uint8_t(shapes_.size()),
                       uint8_t(start)};
        AddKickers(run, kicker_copies ? length : 0, kicker_copies, kRanks - 1);
      }
      const int stride = (static_cast<int>(plays_.size()) - first) / starts;
      shapes_.push_back({copies, length, kicker_copies, first, stride});
    }
  }

  // The highest kicker comes first. Kickers make no bomb and no rocket.
  void AddKickers(const Play& play, int count, int copies, int highest) {
    if (!count) return plays_.push_back(play);
    for (int rank = 0; rank <= highest; ++rank) {
      if (play.cards.Count(rank) + copies > (rank < kLowJoker ? 3 : 1)) continue;
      Play more = play;
      more.cards.Add(Hand::Of(Bit(rank), copies));
      if (!more.cards.Holds(kJokers)) AddKickers(more, count - 1, copies, rank);
    }
  }

  void Mark(const Shape& shape, int lowest_start, Hand hand, uint64_t* legal) const {
    uint64_t starts = hand.RanksWith(shape.copies);
    if (shape.length > 1) starts &= LowBits(kTwo);
    for (int i = 1; i < shape.length && starts; ++i) starts &= starts >> 1;
    starts &= ~LowBits(lowest_start);
    if (!starts) return;
    if (!shape.kicker_copies) {  // OpenSpiel starts no bare run at the rank of a bomb in the hand.
      if (shape.length > 1) starts &= ~hand.RanksWith(4);
      return MarkBits(legal, shape.first_action, starts);
    }
    ForEachBit(starts, [&](int start) {
      const unsigned first = shape.first_action + start * shape.stride;
      for (unsigned action = first; action < first + shape.stride; ++action) {
        legal[action / 64] |= uint64_t{hand.Holds(plays_[action].cards)} << action % 64;
      }
    });
  }

  std::vector<Play> plays_;
  std::vector<Shape> shapes_;
};

}  // namespace osv::dou_dizhu
