// One hand of gin rummy. A card's bit is its action: 13 times its suit, plus its rank from the ace.
#include "kernels/kernel.h"

namespace osv::gin_rummy {

using Cards = uint64_t;

constexpr int kRanks = 13, kSuits = 4, kNumCards = 52, kNumMelds = 185, kHandSize = 10,
              kWallSize = 2;
constexpr int kKnockLimit = 10, kGinBonus = 25, kUndercutBonus = 25, kUpcardLimit = 50;
constexpr Cards kOneSuit = (1 << kRanks) - 1;
constexpr Cards kAces = ((Cards{1} << kNumCards) - 1) / kOneSuit;
constexpr Cards kKings = kAces << (kRanks - 1);

bool Holds(Cards hand, Cards cards) { return (hand & cards) == cards; }
int Points(int card) { return std::min(card % kRanks + 1, 10); }

// The cards of the same suit that are one rank higher, or lower.
Cards Above(Cards cards) { return (cards & ~kKings) << 1; }
Cards Below(Cards cards) { return (cards & ~kAces) >> 1; }

int TotalPoints(Cards cards) {
  int total = 0;
  ForEachBit(cards, [&](int card) { total += Points(card); });
  return total;
}

// Each rank has five sets: one without each suit, and the whole. Then come runs of 3, 4 and 5.
constexpr int kWholeSet = kSuits, kSetsOfRank = 5, kFirstRun = kRanks * kSetsOfRank;
constexpr int kRunsFrom[] = {kFirstRun, kFirstRun + 44, kFirstRun + 84, kNumMelds};
constexpr auto kMelds = [] {
  std::array<Cards, kNumMelds> melds{};
  auto next = melds.begin();
  for (int rank = 0; rank < kRanks; ++rank) {
    for (int suit = 0; suit <= kWholeSet; ++suit) *next++ = (kAces & ~Bit(suit * kRanks)) << rank;
  }
  for (int length = 3; length <= 5; ++length) {
    for (int card = 0; card < kNumCards; ++card) {
      if (card % kRanks + length <= kRanks) *next++ = (Bit(length) - 1) << card;
    }
  }
  return melds;
}();

// The melds within a hand, in the order in which OpenSpiel tries them, which settles ties.
class Melds {
 public:
  explicit Melds(Cards hand) {
    const auto add = [&](int meld) {
      if (Holds(hand, kMelds[meld])) melds_[size_++] = meld;
    };
    for (int set = 0; set < kFirstRun; set += kSetsOfRank) {
      if (!Holds(hand, kMelds[set + kWholeSet])) continue;
      for (int without : {kWholeSet, 2, 1}) add(set + without);
    }
    for (int set = 0; set < kFirstRun; set += kSetsOfRank) {
      for (int without : {3, 0}) add(set + without);
      if (Holds(hand, kMelds[set + kWholeSet])) continue;
      for (int without : {2, 1}) add(set + without);
    }
    for (int i : {2, 1, 0}) {
      for (int run = kRunsFrom[i]; run < kRunsFrom[i + 1]; ++run) add(run);
    }
  }
  const uint8_t* begin() const { return melds_; }
  const uint8_t* end() const { return melds_ + size_; }

  // What the first of the best arrangements leaves of `cards`, which are some or all of the hand.
  [[OSV_NOINLINE]] Cards Deadwood(Cards cards, int first = 0) const {
    Cards best = cards;
    for (int i = first; i < size_; ++i) {
      if (!Holds(cards, kMelds[melds_[i]])) continue;
      const Cards left = Deadwood(cards ^ kMelds[melds_[i]], i + 1);
      if (TotalPoints(left) < TotalPoints(best)) best = left;
    }
    return best;
  }

 private:
  uint8_t melds_[24];  // As many as a run of eleven cards has.
  int size_ = 0;
};

// The cards that are in no meld, however the hand is arranged.
Cards Loose(Cards hand) {
  const Cards middles = hand & Above(hand) & Below(hand);
  const Cards a = hand, b = hand >> kRanks, c = hand >> 2 * kRanks, d = hand >> 3 * kRanks;
  const Cards ranks_of_sets = ((a & b & (c | d)) | (c & d & (a | b))) & kOneSuit;
  return hand & ~(middles | Above(middles) | Below(middles) | ranks_of_sets * kAces);
}

// OpenSpiel arranges all eleven cards and only then drops the highest one left, so it refuses some
// knocks that another arrangement would allow.
[[OSV_NOINLINE]] int DeadwoodAfterDiscard(Cards hand) {
  const Cards deadwood = Melds(hand).Deadwood(hand);
  int highest = 0;
  ForEachBit(deadwood, [&](int card) { highest = std::max(highest, Points(card)); });
  return TotalPoints(deadwood) - highest;
}

bool CanKnock(Cards hand) {
  // A discard sheds ten points at most, which spares most hands the search.
  return TotalPoints(Loose(hand)) - 10 <= kKnockLimit && DeadwoodAfterDiscard(hand) <= kKnockLimit;
}

class GinRummy : public EvenChance<GinRummy> {
 public:
  using Move = uint8_t;
  static constexpr bool kHasSecrets = true;
  static constexpr int kPlayers = 2;
  struct Config {};

  static std::optional<Config> Configure(const Parameters& parameters) {
    const std::pair<const char*, int> defaults[] = {
        {"oklahoma", false},      {"knock_card", kKnockLimit}, {"num_ranks", kRanks},
        {"gin_bonus", kGinBonus}, {"num_suits", kSuits},       {"undercut_bonus", kUndercutBonus},
        {"hand_size", kHandSize}};
    for (const auto& [name, value] : defaults) {
      if (parameters.at(name) != value) return std::nullopt;
    }
    return Config{};
  }

  explicit GinRummy(const Config&) {}
  void Reset() { *this = GinRummy(Config{}); }
  uint64_t EvenOutcomes() const { return stock_; }

  void Apply(int action) {
    if (phase_ == Phase::kDeal || phase_ == Phase::kStockCard) return Deal(Bit(action));
    if (action < kNumCards) return Discard(Bit(action));
    switch (action) {
      case kTakeUpcard:
        return TakeUpcard();
      case kDrawStock:
        pile_ |= upcard_;
        upcard_ = taken_ = 0;
        phase_ = Phase::kStockCard;
        return;
      case kPass:
        return Pass();
      case kKnock:
        hands_[mover_] |= std::exchange(upcard_, 0);  // There is one only at the wall.
        knocker_ = mover_;
        phase_ = Phase::kKnockerDiscards;
        return;
      default:
        return LayMeld(action - kFirstMeld);
    }
  }

  int NumActions() const { return kFirstMeld + kNumMelds; }

  int Turn(uint64_t* legal) const {
    switch (phase_) {
      case Phase::kDeal:
      case Phase::kStockCard:
        return kChance;
      case Phase::kOver:
        return kTerminal;
      case Phase::kFirstUpcard:
        legal[0] = Bit(kTakeUpcard) | Bit(kPass);
        break;
      case Phase::kBothPassed:
        legal[0] = Bit(kDrawStock);
        break;
      case Phase::kDraw:
        legal[0] = Bit(kTakeUpcard) | Bit(kDrawStock);
        break;
      case Phase::kDiscard:
        legal[0] = hands_[mover_] | CanKnock(hands_[mover_]) * Bit(kKnock);
        break;
      case Phase::kWall:
        legal[0] = Bit(kPass) | CanKnock(hands_[mover_] | upcard_) * Bit(kKnock);
        break;
      default:
        ListShowdown(legal);
    }
    return mover_;
  }

  void Rewards(bool over, double* out) const {
    if (!over || knocker_ < 0) return ZeroSum(0, out);
    double score = TotalPoints(hands_[!knocker_]) - TotalPoints(hands_[knocker_]);
    if (!hands_[knocker_]) score += kGinBonus;
    if (score < 0) score -= kUndercutBonus;
    out[knocker_] = score;
    out[!knocker_] = -score;  // On equal deadwood this is minus zero, as in OpenSpiel.
  }

  template <class Writer>
  void Observe(int player, Writer& out) const {
    // The viewer, a place for each hand, the mover (even at the end), and the knock limit in unary.
    out.Bits(Bit(player) | (player == 0 ? hands_[0] : 0) << 2, 2 + kNumCards);
    const uint64_t mover_and_limit = Bit(mover_) | (Bit(kKnockLimit) - 1) << 2;
    out.Bits((player == 1 ? hands_[1] : 0) | mover_and_limit << kNumCards, 64);
    out.Bits(upcard_, kNumCards);
    out.Bits(pile_, kNumCards);
    out.Bits(Bit(std::popcount(stock_)) - 1, kNumCards);
    out.Plane(laid_melds_, 2 * kNumMelds);
  }

  void Redeal(int player, std::vector<Move>& history, Random& random) const {
    GinRummy past(Config{});
    const Cards& hand = past.hands_[!player];
    std::vector<Move*> hidden;      // The rival's draws, less one for each card that it has shown.
    Cards upcards = 0, melded = 0;  // What it holds for all to see, and has let go since a knock.
    for (Move& move : history) {
      const bool is_drawn = past.phase_ == Phase::kDeal || past.phase_ == Phase::kStockCard;
      const Cards before = hand;
      past.Apply(move);
      if (is_drawn && hand != before) hidden.push_back(&move);
      if (!is_drawn) upcards |= hand & ~before;
      if (past.knocker_ >= 0) melded |= before & ~hand;
      ForEachBit(before & ~hand & ~upcards, [&](int card) {
        std::swap(hidden[random.Below(std::ssize(hidden))], hidden.back());
        *hidden.back() = card;
        hidden.pop_back();
      });
      upcards &= hand;
    }
    const bool has_knocked = knocker_ == !player;
    Cards possible = stock_ | (hand & ~upcards), dealt;
    // With the high cards left in, seven cards of deadwood could take a million tries.
    const int highest = kKnockLimit - TotalPoints(upcards) - (int(hidden.size()) - 1);
    ForEachBit(has_knocked ? possible : 0, [&](int card) {
      if (Points(card) > highest) possible ^= Bit(card);
    });
    do {
      Cards unseen = possible;
      dealt = upcards;
      for (Move* draw : hidden) dealt |= Bit(*draw = DrawBit(unseen, random));
    } while (has_knocked && !(TotalPoints(dealt) <= kKnockLimit && CanKnock(dealt | melded)));
  }

 private:
  enum Action { kTakeUpcard = kNumCards, kDrawStock, kPass, kKnock, kFirstMeld };
  enum class Phase : uint8_t {
    kDeal,
    kFirstUpcard,
    kBothPassed,
    kDraw,
    kStockCard,  // Chance picks the card that the mover asked for.
    kDiscard,
    kWall,  // The stock is too low to draw from.
    kKnockerDiscards,
    kKnockerMelds,
    kLayOff,
    kDefenderMelds,
    kOver,
  };

  void Deal(Cards card) {
    const int dealt = kNumCards - std::popcount(stock_);
    stock_ ^= card;
    if (dealt < 2 * kHandSize) {
      hands_[dealt / kHandSize] |= card;
    } else if (phase_ == Phase::kDeal) {
      upcard_ = card;
      phase_ = Phase::kFirstUpcard;
    } else {
      hands_[mover_] |= card;
      phase_ = Phase::kDiscard;
    }
  }

  void TakeUpcard() {
    if (phase_ == Phase::kDraw && ++upcards_taken_ == kUpcardLimit) {
      phase_ = Phase::kOver;
      return;
    }
    hands_[mover_] |= taken_ = std::exchange(upcard_, 0);
    phase_ = Phase::kDiscard;
  }

  void Discard(Cards card) {
    hands_[mover_] ^= card;
    if (phase_ == Phase::kLayOff) {
      laid_off_ |= card;
    } else if (phase_ == Phase::kKnockerDiscards) {
      pile_ |= card;
      phase_ = Phase::kKnockerMelds;
    } else {
      upcard_ = card;
      mover_ = !mover_;
      phase_ = std::popcount(stock_) == kWallSize ? Phase::kWall : Phase::kDraw;
      if (put_back_ && card == taken_) phase_ = Phase::kOver;
      put_back_ = card == taken_;
    }
  }

  void Pass() {
    if (phase_ == Phase::kFirstUpcard) {
      if (mover_) phase_ = Phase::kBothPassed;
      mover_ = !mover_;
    } else if (phase_ == Phase::kKnockerMelds) {
      phase_ = hands_[mover_] ? Phase::kLayOff : Phase::kDefenderMelds;  // No lay-offs on a gin.
      mover_ = !mover_;
    } else {
      phase_ = phase_ == Phase::kLayOff ? Phase::kDefenderMelds : Phase::kOver;
    }
  }

  void LayMeld(int meld) {
    const int index = mover_ * kNumMelds + meld;
    laid_melds_[index / 64] |= Bit(index % 64);
    hands_[mover_] ^= kMelds[meld];
  }

  // The legal actions after a knock. The knocker must keep a way to come within the limit.
  [[OSV_NOINLINE]] void ListShowdown(uint64_t* legal) const {
    const Cards hand = hands_[mover_];
    if (phase_ == Phase::kLayOff) {
      legal[0] = (hand & LayOffs()) | Bit(kPass);
      return;
    }
    const Melds melds(hand);
    const auto can_spare = [&](Cards cards) {
      return TotalPoints(melds.Deadwood(hand ^ cards)) <= kKnockLimit;
    };
    if (phase_ == Phase::kKnockerDiscards) {
      ForEachBit(hand, [&](int card) { legal[0] |= can_spare(Bit(card)) * Bit(card); });
      return;
    }
    const bool defends = phase_ == Phase::kDefenderMelds;
    if (defends || TotalPoints(hand) <= kKnockLimit) legal[0] = Bit(kPass);
    for (int meld : melds) {
      const int action = kFirstMeld + meld;
      if (defends || can_spare(kMelds[meld])) legal[action / 64] |= Bit(action % 64);
    }
  }

  // The cards that would extend one of the knocker's melds, which are the only ones laid so far.
  Cards LayOffs() const {
    Cards fitting = 0;
    ForEachAction(laid_melds_, [&](int index) {
      const int meld = index % kNumMelds;
      if (meld < kFirstRun) {
        fitting |= kAces << meld / kSetsOfRank;
      } else {
        // OpenSpiel lets a run grow by two cards at each end, and no more.
        const Cards run = kMelds[meld];
        const Cards grown = run | ((Above(run) | Below(run)) & laid_off_);
        fitting |= Above(grown) | Below(grown);
      }
    });
    return fitting;
  }

  Cards stock_ = (Cards{1} << kNumCards) - 1;
  Cards hands_[2] = {};
  Cards upcard_ = 0, pile_ = 0, laid_off_ = 0;
  Cards taken_ = 0;  // The upcard that the mover took this turn, if any.
  uint64_t laid_melds_[(2 * kNumMelds + 63) / 64] = {};  // Player 0's bits, then player 1's.
  Phase phase_ = Phase::kDeal;
  uint8_t mover_ = 0, upcards_taken_ = 0;
  int8_t knocker_ = -1;
  bool put_back_ = false;  // The last turn took the upcard and discarded it again.
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<GinRummy>("gin_rummy");

}  // namespace osv::gin_rummy
