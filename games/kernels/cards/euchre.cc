// One hand of euchre. Chance picks the dealer, deals, and turns up a card.
#include "kernels/cards/table.h"

namespace osv::euchre {

using namespace cards;

constexpr int kDeckSize = 24, kTricks = 5, kDealt = 4 * kTricks, kFirstJack = 8, kMostBids = 8;
constexpr int kPass = kDeckSize, kFirstSuit = 25, kAlone = 29, kWithPartner = 30;

class Euchre : public CardGame<Euchre> {
 public:
  static constexpr int kPlayers = 4;
  struct Config {
    bool allows_lone_defender, sticks_the_dealer;
  };
  static std::optional<Config> Configure(const Parameters& given) {
    return Config{given.at("allow_lone_defender") != 0, given.at("stick_the_dealer") != 0};
  }

  explicit Euchre(const Config& config) : config_(config) {}
  void Reset() { *this = Euchre(config_); }
  int NumActions() const { return kWithPartner + 1; }
  uint64_t EvenOutcomes() const { return phase_ == kDealer ? LowBits(4) : table_.aside(); }

  void Apply(int action) {
    if (phase_ != kDeal) return Act(action);
    table_.Deal(action);
    if (table_.num_dealt() == kDealt) phase_ = kUpcard;
  }

  int Turn(uint64_t* legal) const {
    if (phase_ < kBid) return kChance;
    if (passes_ == kMostBids || table_.num_tricks() == kTricks) return kTerminal;
    if (phase_ == kPlay) {
      *legal = table_.Playable(table_.led());
    } else if (phase_ == kBid) {
      const uint64_t suits = Bit(upcard_ % 4) ^ (passes_ < kPlayers ? 0 : LowBits(4));
      const bool must_bid = config_.sticks_the_dealer && passes_ == kMostBids - 1;
      *legal = suits << kFirstSuit | (must_bid ? 0 : Bit(kPass));
    } else if (phase_ == kDiscard) {
      *legal = table_.hand(dealer_) & ~Bit(upcard_);
    } else {
      *legal = Bit(kAlone) | Bit(kWithPartner);
    }
    return table_.mover();
  }

  [[OSV_NOINLINE]] void Score(double* out) const {
    if (maker_ < 0) return;
    const int won = table_.won(maker_) + table_.won(maker_ ^ 2);
    int points = 1;
    if (won < 3) points = lone_defender_ < 0 ? -2 : -4;
    if (won == kTricks) points = maker_is_alone_ ? 4 : 2;
    for (int seat = 0; seat < kPlayers; ++seat) out[seat] = (seat ^ maker_) & 1 ? -points : points;
  }

  [[OSV_NOINLINE]] View Show(int player) const {
    constexpr uint64_t kPassMarks = 0x108'4210'8420;  // Each lies just past its bid's five values.
    View view(935);
    view.OneHot(dealer_, kPlayers);
    view.OneHot(upcard_, kDeckSize);
    if (maker_ >= 0) view.Set(5 * passes_ + trump_suit_);
    view.Bits(kPassMarks & LowBits(5 * passes_ + 1), 5 * kMostBids);
    if (passes_ == kMostBids) return view;
    view.Bits(phase_ > kMakerChooses, 1);
    for (int defender : {maker_ + 1, maker_ + 3}) {
      view.Bits(maker_ < 0 || lone_defender_ == defender % kPlayers, 1);
    }
    view.Bits(table_.hand(player), kDeckSize);
    table_.ShowAllTricks(view, kDeckSize);
    return view;
  }

  void Redeal(int player, std::vector<Move>& history, Random& random) const {
    const bool has_discarded = phase_ > kDiscard && passes_ < kPlayers;
    Move* const discard = has_discarded ? &history[1 + kDealt + 1 + passes_ + 1] : nullptr;
    const Cards own_discard = discard && player == dealer_ ? Bit(*discard) : 0;
    World world = table_.Redeal(table_.hand(player) | Bit(upcard_) | own_discard, random);
    if (discard && !own_discard) *discard = DrawBit(world.aside, random);
    world.hands[dealer_] = (world.hands[dealer_] & ~Bit(upcard_)) | (discard ? Bit(*discard) : 0);
    world.WriteDeal(&history[1], kDealt, [&](int i) { return (dealer_ + i) % kPlayers; });
  }

 private:
  enum Phase : uint8_t {
    kDealer,
    kDeal,
    kUpcard,
    kBid,
    kDiscard,
    kMakerChooses,  // Whether to go alone.
    kFirstDefenderChooses,
    kSecondDefenderChooses,
    kPlay,
  };

  [[OSV_NOINLINE]] void Act(int action) {
    switch (phase_) {
      case kPlay:
        return Play(action);
      case kBid:
        return Bid(action);
      case kDealer:
        dealer_ = action;
        return Enter(kDeal, dealer_);
      case kUpcard:
        upcard_ = action;
        return Enter(kBid, dealer_ + 1);
      case kDiscard:
        table_.Discard(action);
        return Enter(kMakerChooses, maker_);
      default:
        return Choose(action == kAlone);
    }
  }

  void Enter(Phase phase, int mover) {
    phase_ = phase;
    table_.TurnTo(mover % kPlayers);
  }

  void Bid(int action) {
    if (action == kPass) {
      ++passes_;
      return table_.TurnOn();
    }
    maker_ = table_.mover();
    trump_suit_ = action - kFirstSuit;
    if (passes_ >= kPlayers) return Enter(kMakerChooses, maker_);
    table_.Give(dealer_, Bit(upcard_));
    Enter(kDiscard, dealer_);
  }

  void Choose(bool goes_alone) {
    const int mover = table_.mover();
    if (goes_alone) table_.SitOut(mover ^ 2);
    if (phase_ == kMakerChooses) {
      maker_is_alone_ = goes_alone;
      const int defender = dealer_ + ((dealer_ ^ maker_) & 1 ? 2 : 1);
      if (config_.allows_lone_defender) return Enter(kFirstDefenderChooses, defender);
    } else if (goes_alone) {
      lone_defender_ = mover;
    } else if (phase_ == kFirstDefenderChooses) {
      return Enter(kSecondDefenderChooses, mover ^ 2);
    }
    Enter(kPlay, dealer_);
    table_.TurnOn();
  }

  // The highest trumps are that suit's jack, and then the other jack of its colour.
  void Play(int card) {
    const int right_bower = kFirstJack + trump_suit_, left_bower = kFirstJack + 3 - trump_suit_;
    const Cards trumps = SuitOf(trump_suit_) | Bit(left_bower);
    const int rank = card + kDeckSize * (2 * (card == right_bower) + (card == left_bower));
    table_.Play(card, trumps & Bit(card) ? trumps : SuitOf(card) & ~trumps, trumps, rank);
  }

  Config config_;
  Phase phase_ = kDealer;
  uint8_t dealer_ = 0, upcard_ = 0, passes_ = 0, trump_suit_ = 0;
  int8_t maker_ = -1, lone_defender_ = -1;
  bool maker_is_alone_ = false;
  Table table_{kPlayers, kDeckSize};
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Euchre>("euchre");

}  // namespace osv::euchre
