// One hand of hearts. Chance picks the direction of the pass, and then deals.
#include "kernels/cards/table.h"

namespace osv::hearts {

using namespace cards;

constexpr int kTwoOfClubs = 0, kAllPoints = 26, kJackBonus = 10, kNoTricksBonus = 5;
constexpr Cards kHearts = SuitOf(2), kQueenOfSpades = Bit(43), kJackOfDiamonds = Bit(37);
constexpr Cards kPenalties = kHearts | kQueenOfSpades;

class Hearts : public CardGame<Hearts> {
 public:
  static constexpr int kPlayers = 4;
  struct Config {
    Cards first_leads, first_discards, unbroken_leads, breakers, bonus_cards;
    bool starts_broken, rewards_no_tricks;
  };
  // `pass_cards` changes nothing: OpenSpiel lists all four directions as outcomes even without it.
  static std::optional<Config> Configure(const Parameters& given) {
    return Config{
        .first_leads = given.at("can_lead_any_club") ? SuitOf(kTwoOfClubs) : Bit(kTwoOfClubs),
        .first_discards = given.at("no_pts_on_first_trick") ? ~kPenalties : 0,
        .unbroken_leads = given.at("can_lead_hearts_instead_of_qs") ? ~kPenalties : ~kHearts,
        .breakers = given.at("qs_breaks_hearts") ? kPenalties : kHearts,
        .bonus_cards = given.at("jd_bonus") ? kJackOfDiamonds : 0,
        .starts_broken = !given.at("must_break_hearts"),
        .rewards_no_tricks = given.at("avoid_all_tricks_bonus") != 0};
  }

  explicit Hearts(const Config& config) : config_(&config), is_broken_(config.starts_broken) {}
  void Reset() { *this = Hearts(*config_); }
  int NumActions() const { return kFullDeck; }
  uint64_t EvenOutcomes() const { return phase_ == kDirection ? LowBits(4) : table_.aside(); }

  void Apply(int action) {
    if (phase_ != kDeal) return Act(action);
    table_.Deal(action);
    if (!table_.aside()) EndDeal();
  }

  int Turn(uint64_t* legal) const {
    if (phase_ <= kDeal) return kChance;
    if (table_.num_played() == kFullDeck) return kTerminal;
    const Cards hand = table_.hand(table_.mover()), followers = hand & table_.led();
    *legal = phase_ == kPass ? hand : followers ? followers : table_.Playable(OtherDuty());
    if (LeadsUnbroken()) *legal |= hand & kQueenOfSpades;
    return table_.mover();
  }

  void Score(double* out) const {
    for (int seat = 0; seat < kPlayers; ++seat) out[seat] = kAllPoints - points_[seat];
  }

  [[OSV_NOINLINE]] View Show(int player) const {
    View view(5088);
    view.OneHot(direction_, kPlayers);
    view.Bits(dealt_[player], kFullDeck);
    view.Bits(passed_[player], kFullDeck);
    view.Bits(phase_ == kPlay ? passed_[Giver(player)] : 0, kFullDeck);
    view.Bits(table_.hand(player), kFullDeck);
    for (int points : points_) view.Bits(LowBits(points + kJackBonus), kAllPoints + kJackBonus);
    table_.ShowAllTricks(view, kFullDeck);
    return view;
  }

  // Any three cards of a hand may be the ones that were passed to it.
  void Redeal(int player, std::vector<Move>& history, Random& random) const {
    World world = table_.Redeal(table_.hand(player) | passed_[player], random);
    Cards passed[kPlayers] = {};
    for (int i = 0; i < num_passed_; ++i) {
      const int giver = i / 3, taker = (giver + direction_) % kPlayers;
      Move& move = history[1 + kFullDeck + i];
      if (giver != player) {
        Cards choice = taker == player ? passed_[giver] : world.hands[taker];
        choice &= ~passed[giver];
        move = DrawBit(phase_ == kPass ? world.aside : choice, random);
      }
      passed[giver] |= Bit(move);
    }
    for (int seat = 0; seat < kPlayers; ++seat) {
      world.hands[seat] = (world.hands[seat] & ~passed[Giver(seat)]) | passed[seat];
    }
    world.WriteDeal(&history[1], kFullDeck, [](int i) { return i % kPlayers; });
  }

 private:
  enum Phase : uint8_t { kDirection, kDeal, kPass, kPlay };

  int Giver(int taker) const { return (taker - direction_) & 3; }
  bool LeadsUnbroken() const { return !table_.led() && table_.num_played() && !is_broken_; }
  // What a seat must play from, if it can, when it does not follow suit.
  Cards OtherDuty() const {
    if (table_.num_tricks()) return LeadsUnbroken() ? config_->unbroken_leads : 0;
    return table_.num_played() ? config_->first_discards : config_->first_leads;
  }

  [[OSV_NOINLINE]] void Act(int action) {
    if (phase_ == kPlay) return Play(action);
    if (phase_ == kPass) return Pass(action);
    direction_ = action;
    phase_ = kDeal;
  }

  [[OSV_NOINLINE]] void EndDeal() {
    for (int seat = 0; seat < kPlayers; ++seat) dealt_[seat] = table_.hand(seat);
    phase_ = kPass;
    if (!direction_) BeginPlay();
  }

  void Pass(int card) {
    passed_[table_.mover()] |= Bit(card);
    table_.Discard(card);
    if (++num_passed_ % 3 == 0) table_.TurnOn();
    if (num_passed_ == 3 * kPlayers) BeginPlay();
  }

  void BeginPlay() {
    for (int seat = 0; seat < kPlayers; ++seat) table_.Give(seat, passed_[Giver(seat)]);
    table_.TurnTo(table_.Holder(kTwoOfClubs));
    for (int seat = 0; seat < kPlayers; ++seat) {
      if (seat != table_.mover()) table_.RuleOut(seat, Bit(kTwoOfClubs));
    }
    phase_ = kPlay;
  }

  void Play(int card) {
    const Cards always_allowed = table_.led() ? table_.led() : kQueenOfSpades;
    if (!(always_allowed & Bit(card))) table_.NoteDuty(OtherDuty(), card);
    is_broken_ |= (config_->breakers & Bit(card)) != 0;
    const Cards trick = table_.Play(card, SuitOf(card), /*trumps=*/0, card);
    if (!trick) return;
    points_[table_.mover()] += std::popcount(trick & kHearts) + (trick & kQueenOfSpades ? 13 : 0) -
                               (trick & config_->bonus_cards ? kJackBonus : 0);
    penalized_ |= (trick & kPenalties ? 1 : 0) << table_.mover();
    if (table_.num_played() == kFullDeck) AddLastPoints();
  }

  void AddLastPoints() {
    for (int seat = 0; seat < kPlayers; ++seat) {
      if (std::has_single_bit(penalized_)) {  // That seat has shot the moon.
        points_[seat] += penalized_ >> seat & 1 ? -kAllPoints : kAllPoints;
      } else if (config_->rewards_no_tricks && !table_.won(seat)) {
        points_[seat] -= kNoTricksBonus;
      }
    }
  }

  const Config* config_;
  Phase phase_ = kDirection;
  bool is_broken_;
  uint8_t direction_ = 0, num_passed_ = 0;
  uint8_t penalized_ = 0;  // A bit for each seat that has taken a heart or the queen.
  int8_t points_[kPlayers] = {};
  Cards dealt_[kPlayers] = {}, passed_[kPlayers] = {};
  Table table_{kPlayers, kFullDeck};
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Hearts>("hearts");

}  // namespace osv::hearts
