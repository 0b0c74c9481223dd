// One hand of gin rummy. A card's bit is its action: 13 times its suit, plus its rank from the ace.
#pragma once

#include "kernels/kernel.h"

namespace osv::gin_rummy {

class GinRummy {
 public:
  using Move = uint8_t;
  static constexpr bool kHasSecrets = true;
  using Cards = uint64_t;
  static constexpr int kPlayers = 2;
  static constexpr int kNumCards = 52, kNumMelds = 185;
  struct Config {};
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit GinRummy(const Config&) {}
  void Reset() { *this = GinRummy(Config{}); }
  uint64_t EvenOutcomes() const { return stock_; }
  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    Evenly(stock_, visit);
  }
  void Apply(int action);
  int NumActions() const { return kFirstMeld + kNumMelds; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool over, double* out) const;
  template <class Writer>
  void Observe(int player, Writer& out) const;
  void Redeal(int player, std::vector<Move>& history, Random& random) const;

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

  void Deal(Cards card);
  void TakeUpcard();
  void Discard(Cards card);
  void Pass();
  void LayMeld(int meld);
  void ListShowdown(uint64_t* legal) const;
  Cards LayOffs() const;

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

}  // namespace osv::gin_rummy
