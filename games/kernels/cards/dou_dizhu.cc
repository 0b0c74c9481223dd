// One hand of dou dizhu. Chance picks which card of the deal lies face up, and its holder bids
// first. The three cards that are not dealt go to the landlord, unseen by the others.
#include "kernels/cards/dou_dizhu_plays.h"

namespace osv::dou_dizhu {

constexpr int kDeckSize = 54, kDealt = 51, kHandSize = 17, kPass = 0, kHighestBid = 3;
constexpr int kFirstCard = kDealt;  // The outcomes below it are places in the deal.

class DouDizhu : public CardGame<DouDizhu> {
 public:
  using Move = uint16_t;
  static constexpr int kPlayers = 3;
  struct Config {
    const Plays* plays;
  };
  static std::optional<Config> Configure(const Parameters&) {
    static const Plays* const plays = new Plays;  // Threads may still play while Python exits.
    return Config{plays};
  }

  explicit DouDizhu(const Config& config) : plays_(config.plays) {}
  void Reset() { *this = DouDizhu(Config{plays_}); }
  int NumActions() const { return kRocket + 1; }
  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    const int first = phase_ == kFaceUp ? 0 : kFirstCard;
    const uint64_t outcomes = phase_ == kFaceUp ? LowBits(kDealt) : deck_;
    const double probability = 1.0 / std::popcount(outcomes);
    ForEachBit(outcomes, [&](int at) { visit(first + at, probability); });
  }

  [[OSV_NOINLINE]] void Apply(int action) {
    if (phase_ == kDeal) return Deal(action - kFirstCard);
    if (phase_ == kPlay) return PlayCards(action);
    if (phase_ == kBid) return Bid(action);
    face_up_place_ = action;
    phase_ = kDeal;
  }

  int Turn(uint64_t* legal) const {
    if (phase_ <= kDeal) return kChance;
    if (phase_ == kOver) return kTerminal;
    MarkLegal(legal);
    return mover_;
  }

  // Bombs double the stake, and so does a spring, in which one side hardly got to play.
  [[OSV_NOINLINE]] void Score(double* out) const {
    if (!bid_) return;
    const bool is_spring = landlord_plays_ == 1 || !peasant_plays_;
    const int stake = (bid_ << (bombs_ + is_spring)) * (hands_[landlord_].layers ? -1 : 1);
    std::fill_n(out, kPlayers, -stake);
    out[landlord_] = 2 * stake;
  }

  // OpenSpiel leaves each joker two values but steps five, so these fields overlap.
  [[OSV_NOINLINE]] View Show(int player) const {
    View view(159);
    for (Hand hand : {hands_[player], played_}) {
      uint64_t counts = 0;
      for (int rank = 0; rank < kTwo; ++rank) counts |= Bit(5 * rank + hand.Count(rank));
      for (int rank = kTwo; rank < kRanks; ++rank) view.Set(5 * rank + hand.Count(rank));
      view.Bits(counts, 69);
    }
    view.Bits(bid_ ? Bit((player + kPlayers - landlord_) % kPlayers) : 0, kPlayers);
    view.OneHot(FirstBidder(), kPlayers);
    view.OneHot(face_up_rank_, kRanks);
    return view;
  }

  void Redeal(int player, std::vector<Move>& history, Random& random) const {
    Hand dealt[kPlayers];  // Until there is a landlord, the next seat stands in for one.
    const int landlord = phase_ == kPlay ? landlord_ : After(player);
    Hand unseen = kDeck;
    for (int seat = 0; seat < kPlayers; ++seat) dealt[seat] = played_by_[seat];
    dealt[player].Add(hands_[player]);
    unseen.Remove(dealt[player]);
    const int one = After(player), other = After(one);
    dealt[one] = DrawHand(one, kHandSize + (one == landlord ? 3 : 0), unseen, other, random);
    (dealt[other] = unseen).Remove(dealt[one]);

    dealt[FirstBidder()].Remove(Hand::Of(Bit(face_up_rank_), 1));
    if (player == landlord) {
      dealt[landlord].Remove(Leftovers());
    } else {
      for (int i = 0; i < kDeckSize - kDealt; ++i) {
        uint64_t cards = dealt[landlord].layers;
        dealt[landlord].Remove(Hand::Of(Bit(DrawBit(cards, random) % 16), 1));
      }
    }
    WriteDeal(dealt, history);
  }

 private:
  enum Phase : uint8_t { kFaceUp, kDeal, kBid, kPlay, kOver };
  static constexpr Hand kDeck{LowBits(kLowJoker) * Hand::kEachLayer | LowBits(kRanks)};

  static int After(int seat) { return seat == kPlayers - 1 ? 0 : seat + 1; }
  static int RankOf(int card) { return card < 4 * kLowJoker ? card % kLowJoker : card - 39; }
  int FirstBidder() const { return face_up_place_ % kPlayers; }
  Hand Leftovers() const {
    Hand hand;
    ForEachBit(deck_, [&](int card) { hand.Add(Hand::Of(Bit(RankOf(card)), 1)); });
    return hand;
  }

  [[OSV_NOINLINE]] void MarkLegal(uint64_t* legal) const {
    if (phase_ == kBid) {
      *legal = Bit(kPass) | (LowBits(kHighestBid + 1) & ~LowBits(bid_ + 1));
    } else if (to_beat_) {
      *legal = Bit(kPass);
      plays_->MarkAnswers(to_beat_, hands_[mover_], legal);
    } else {
      plays_->MarkLeads(hands_[mover_], legal);
    }
  }

  void Deal(int card) {
    deck_ ^= Bit(card);
    hands_[mover_].Add(Hand::Of(Bit(RankOf(card)), 1));
    if (num_dealt_ == face_up_place_) face_up_rank_ = RankOf(card);
    mover_ = After(mover_);
    if (++num_dealt_ < kDealt) return;
    mover_ = FirstBidder();
    phase_ = kBid;
  }

  void Bid(int bid) {
    passes_ = bid == kPass ? passes_ + 1 : 0;
    if (bid != kPass) bid_ = bid, landlord_ = mover_;
    mover_ = After(mover_);
    if (passes_ == kPlayers) phase_ = kOver;
    if (bid_ == kHighestBid || (bid_ && passes_ == kPlayers - 1)) {
      hands_[mover_ = landlord_].Add(Leftovers());
      phase_ = kPlay;
    }
  }

  void PlayCards(int action) {
    if (action == kPass) {
      if (++passes_ == kPlayers - 1) to_beat_ = 0;
    } else {
      const Hand cards = plays_->CardsOf(to_beat_ = action);
      hands_[mover_].Remove(cards);
      played_by_[mover_].Add(cards);
      played_.Add(cards);
      passes_ = 0;
      bombs_ += action >= kFirstBomb;
      ++(mover_ == landlord_ ? landlord_plays_ : peasant_plays_);
      if (!hands_[mover_].layers) phase_ = kOver;
    }
    mover_ = After(mover_);
  }

  // In how many ways `seat` can have been dealt `count` of the `unseen` cards of a rank, and
  // `other` the rest. A play does not show its suits, so it fixes no one card.
  double Ways(int seat, int other, int rank, int count, int unseen) const {
    constexpr int kChoose[5][5] = {{1}, {1, 1}, {1, 2, 1}, {1, 3, 3, 1}, {1, 4, 6, 4, 1}};
    const int rest = unseen - count;
    if (count < played_by_[seat].Count(rank) || rest < played_by_[other].Count(rank)) return 0;
    const int face_up = FirstBidder() == seat ? count : FirstBidder() == other ? rest : 1;
    return kChoose[unseen][count] * (rank == face_up_rank_ ? face_up : 1);
  }

  Hand DrawHand(int seat, int size, Hand unseen, int other, Random& random) const {
    double each[kRanks][5] = {};
    double below[kRanks + 1][kHandSize + 4] = {{1}};  // The ways to have so many of lower ranks.
    for (int rank = 0; rank < kRanks; ++rank) {
      for (int count = 0; count <= unseen.Count(rank); ++count) {
        const double ways = each[rank][count] = Ways(seat, other, rank, count, unseen.Count(rank));
        for (int n = count; n <= size; ++n) below[rank + 1][n] += ways * below[rank][n - count];
      }
    }
    Hand hand;
    for (int rank = kRanks; rank--;) {
      double left = random.Uniform() * below[rank + 1][size];
      int chosen = 0;
      for (int count = 0; count <= std::min(4, size); ++count) {
        const double ways = each[rank][count] * below[rank][size - count];
        if (ways > 0 && left >= 0) chosen = count;
        left -= ways;
      }
      if (chosen) hand.Add(Hand::Of(Bit(rank), chosen));
      size -= chosen;
    }
    return hand;
  }

  // Nobody is shown a suit or the face-up card's place, so the first that serve are taken.
  void WriteDeal(Hand* hands, std::vector<Move>& history) const {
    int suits_used[kRanks] = {};
    history[0] = FirstBidder();
    for (int place = 0; place < kDealt; ++place) {
      int rank = face_up_rank_;
      if (uint64_t& cards = hands[place % kPlayers].layers; place != FirstBidder()) {
        rank = std::countr_zero(cards) % 16;
        cards &= cards - 1;
      }
      const int suit = rank < kLowJoker ? suits_used[rank]++ : 3;
      history[1 + place] = kFirstCard + suit * kLowJoker + rank;
    }
  }

  const Plays* plays_;
  Cards deck_ = LowBits(kDeckSize);
  Hand hands_[kPlayers], played_by_[kPlayers], played_;
  uint16_t to_beat_ = 0;
  Phase phase_ = kFaceUp;
  uint8_t mover_ = 0, num_dealt_ = 0, face_up_place_ = 0, face_up_rank_ = 0;
  uint8_t bid_ = 0, landlord_ = 0, passes_ = 0;
  uint8_t bombs_ = 0, landlord_plays_ = 0, peasant_plays_ = 0;
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<DouDizhu>("dou_dizhu");

}  // namespace osv::dou_dizhu
