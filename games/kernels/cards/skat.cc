// One hand of skat, with OpenSpiel's short auction: the first seat to name a game plays it alone.
// Cards go by suit, and within a suit as 7, 8, 9, queen, king, 10, ace, jack.
#include "kernels/cards/table.h"

namespace osv::skat {

using namespace cards;

constexpr int kDeckSize = 32, kTricks = 10, kJack = 7;
constexpr int kPass = 0, kGrand = 5, kNull = 6, kNumBids = 7;  // Bids 1 to 4 name a suit.
constexpr Cards kJacks = 0x80808080;
constexpr int kPoints[] = {0, 0, 0, 3, 4, 10, 11, 2}, kNullRanks[] = {0, 1, 2, 5, 6, 3, 7, 4};
// Who gets each card of the deal. The skat is dealt as a fourth hand.
constexpr int kSkat = 3;
constexpr uint8_t kDealtTo[kDeckSize] = {0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 0, 0, 0, 0, 1,
                                         1, 1, 1, 2, 2, 2, 2, 0, 0, 0, 1, 1, 1, 2, 2, 2};

class Skat : public CardGame<Skat> {
 public:
  static constexpr int kPlayers = 3;
  struct Config {};
  static std::optional<Config> Configure(const Parameters&) { return Config{}; }

  explicit Skat(const Config&) {}
  void Reset() { *this = Skat(Config{}); }
  int NumActions() const { return kDeckSize + kNumBids; }
  uint64_t EvenOutcomes() const { return table_.aside() & ~skat_; }

  void Apply(int action) {
    if (phase_ != kDeal) return Act(action);
    const int seat = kDealtTo[num_dealt_];
    seat == kSkat ? void(skat_ |= Bit(action)) : table_.Give(seat, Bit(action));
    if (++num_dealt_ == kDeckSize) phase_ = kBid;
  }

  int Turn(uint64_t* legal) const {
    if (phase_ == kDeal) return kChance;
    if (phase_ == kOver) return kTerminal;
    *legal = phase_ == kBid ? LowBits(kNumBids) << kDeckSize : table_.Playable(table_.led());
    return table_.mover();
  }

  [[OSV_NOINLINE]] void Score(double* out) const {
    if (game_ == kPass) return;
    int points = solo_points_ + Points(table_.aside());
    if (game_ == kNull) points = table_.won(soloist_) ? 30 : 90;
    std::fill_n(out, kPlayers, (60 - points) / 240.0);
    out[soloist_] = (points - 60) / 120.0;
  }

  [[OSV_NOINLINE]] View Show(int player) const {
    View view(299);
    view.OneHot(player, kPlayers);
    view.Bits(Bit(phase_ - kBid) & LowBits(3), 3);
    view.Bits(table_.hand(player), kDeckSize);
    for (int seat = 0; seat < kPlayers; ++seat) {
      view.OneHot(Select(seat == soloist_, game_, kPass), kNumBids);
    }
    view.Bits(game_ == kPass ? 0 : Bit(soloist_), kPlayers);
    view.Bits(player == soloist_ ? table_.aside() : 0, kDeckSize);
    view.OneHot(game_, kNumBids);
    const int first = kPlayers * table_.num_tricks();
    if (phase_ == kPlay && !table_.num_played()) view.Set(-1);  // OpenSpiel has no leader yet.
    ShowTrick(view, first, phase_ == kPlay && table_.num_played());
    ShowTrick(view, first - kPlayers, first > 0);
    return view;
  }

  // To the others, any two of the soloist's twelve cards may have been the skat.
  void Redeal(int player, std::vector<Move>& history, Random& random) const {
    const bool is_soloist = player == soloist_;
    World world = table_.Redeal(table_.hand(player) | (is_soloist ? table_.aside() : 0), random);
    Cards& skat = world.hands[kSkat] = is_soloist ? skat_ : world.aside;
    if (phase_ != kBid) {
      Cards& twelve = world.hands[soloist_];
      twelve |= is_soloist ? table_.aside() : world.aside;
      if (!is_soloist) {
        skat = 0;
        for (int i : {0, 1}) {
          history[kDeckSize + soloist_ + 1 + i] = DrawBit(world.aside, random);
          skat |= Bit(DrawBit(twelve, random));
        }
      }
      twelve &= ~skat;
    }
    world.WriteDeal(history.data(), kDeckSize, [](int i) { return kDealtTo[i]; });
  }

 private:
  enum Phase : uint8_t { kDeal, kBid, kDiscard, kPlay, kOver };

  static int Points(Cards cards) {
    int points = 0;
    ForEachBit(cards, [&](int card) { points += kPoints[card % 8]; });
    return points;
  }

  void ShowTrick(View& view, int first, bool exists) const {
    if (exists) {
      view.Set(first < table_.num_played() ? table_.player_of(first) : table_.mover());
      for (int i = 0; i < std::min(kPlayers, table_.num_played() - first); ++i) {
        view.Set(kPlayers + i * kDeckSize + table_.card_played(first + i));
      }
    }
    view.Skip(kPlayers + kPlayers * kDeckSize);
  }

  [[OSV_NOINLINE]] void Act(int action) {
    if (phase_ == kPlay) return Play(action);
    if (phase_ == kBid) return Bid(action - kDeckSize);
    table_.Discard(action);
    if (std::has_single_bit(table_.aside())) return;
    table_.TurnTo(0);
    phase_ = kPlay;
  }

  void Bid(int game) {
    if (game == kPass) {
      table_.TurnOn();
      if (!table_.mover()) phase_ = kOver;
      return;
    }
    game_ = game;
    table_.Give(soloist_ = table_.mover(), skat_);
    phase_ = kDiscard;
  }

  void Play(int card) {
    const Cards trump_suit = game_ < kGrand ? LowBits(8) << 8 * (game_ - 1) : 0;
    const Cards trumps = game_ == kNull ? 0 : kJacks | trump_suit;
    const Cards suit = trumps & Bit(card) ? trumps : LowBits(8) << card / 8 * 8 & ~trumps;
    const int rank = game_ == kNull ? kNullRanks[card % 8] : card % 8 + (card % 8 == kJack) * card;
    const Cards trick = table_.Play(card, suit, trumps, rank);
    if (trick && table_.mover() == soloist_) solo_points_ += Points(trick);
    if (table_.num_tricks() == kTricks || (game_ == kNull && table_.won(soloist_))) phase_ = kOver;
  }

  Phase phase_ = kDeal;
  uint8_t num_dealt_ = 0, game_ = kPass, solo_points_ = 0;
  int8_t soloist_ = -1;
  Cards skat_ = 0;  // As it was dealt.
  Table table_{kPlayers, kDeckSize};
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Skat>("skat");

}  // namespace osv::skat
