// One hand of oh hell. Chance picks the number of tricks, the dealer, the hands and the upcard.
#include "kernels/cards/table.h"

namespace osv::oh_hell {

using namespace cards;

class OhHell : public CardGame<OhHell> {
 public:
  struct Config {
    int players, deck_size, most_tricks, points_per_trick, view_size;
    bool penalizes_misses;
    uint64_t trick_counts;
    Cards suit_of[kFullDeck];
  };
  static std::optional<Config> Configure(const Parameters& given) {
    Config config{};
    const auto number = [&](const char* name) { return static_cast<int>(given.at(name)); };
    const int players = config.players = number("players"), suits = number("num_suits");
    const int deck_size = config.deck_size = suits * number("num_cards_per_suit");
    const int fixed = number("num_tricks_fixed"), possible = (deck_size - 1) / players;
    if (fixed > possible) return std::nullopt;  // OpenSpiel loads it, and runs out of cards.
    const int tricks = config.most_tricks = fixed > 0 ? fixed : possible;
    config.trick_counts = fixed > 0 ? Bit(fixed) : LowBits(tricks) << 1;
    config.points_per_trick = number("points_per_trick");
    config.penalizes_misses = number("off_bid_penalty");
    config.view_size = tricks + players + 3 * deck_size + players * (2 * tricks + 2) +
                       tricks * (2 * players - 1) * deck_size;
    for (int card = 0; card < deck_size; ++card) {
      for (int other = card % suits; other < deck_size; other += suits) {
        config.suit_of[card] |= Bit(other);
      }
    }
    return config;
  }

  explicit OhHell(const Config& config)
      : config_(&config), table_(config.players, config.deck_size) {}
  void Reset() { *this = OhHell(*config_); }
  int Players() const { return config_->players; }
  int NumActions() const { return config_->deck_size + config_->most_tricks + 1; }
  uint64_t EvenOutcomes() const {
    if (phase_ > kDealer) return table_.aside();
    return phase_ == kDealer ? LowBits(Players()) : config_->trick_counts;
  }

  void Apply(int action) {
    if (phase_ != kDeal) return Act(action);
    table_.Deal(action);
    if (table_.num_dealt() == tricks_ * Players()) phase_ = kUpcard;
  }

  int Turn(uint64_t* legal) const {
    if (phase_ < kBid) return kChance;
    if (IsOver()) return kTerminal;
    if (phase_ == kPlay) {
      *legal = table_.Playable(table_.led());
    } else {  // The dealer bids last, and may not make the bids add up to the tricks.
      const uint64_t barred = table_.mover() == dealer_ ? Bit(tricks_) : 0;
      const uint64_t bids = LowBits(tricks_ + 1) & ~(barred >> bid_total_);
      MarkBits(legal, config_->deck_size, bids);
    }
    return table_.mover();
  }

  [[OSV_NOINLINE]] void Score(double* out) const {
    for (int seat = 0; seat < Players(); ++seat) {
      const int won = table_.won(seat), miss = std::abs(won - (bids_[seat] - 1));
      const int64_t counted = miss && config_->penalizes_misses ? -miss : won;
      out[seat] = static_cast<double>(counted * config_->points_per_trick + (miss ? 0 : 10));
    }
  }

  [[OSV_NOINLINE]] View Show(int player) const {
    const int deck_size = config_->deck_size, most_tricks = config_->most_tricks;
    View view(config_->view_size);
    if (IsOver()) return view;
    view.OneHot(tricks_ - 1, most_tricks);
    view.OneHot(dealer_, Players());
    view.OneHot(upcard_, deck_size);
    view.Bits(dealt_[player], deck_size);
    view.Bits(table_.hand(player), deck_size);
    for (int seat = 0; seat < Players(); ++seat) view.OneHot(bids_[seat], most_tricks + 2);
    for (int seat = 0; seat < Players(); ++seat) view.Bits(LowBits(table_.won(seat)), most_tricks);
    table_.ShowAllTricks(view, deck_size);
    return view;
  }

  void Redeal(int player, std::vector<Move>& history, Random& random) const {
    World world = table_.Redeal(table_.hand(player) | Bit(upcard_), random);
    world.WriteDeal(&history[2], table_.num_dealt(), [&](int i) { return i % Players(); });
  }

 private:
  enum Phase : uint8_t { kTricks, kDealer, kDeal, kUpcard, kBid, kPlay };

  bool IsOver() const { return table_.num_tricks() == tricks_; }

  [[OSV_NOINLINE]] void Act(int action) {
    if (phase_ == kPlay) {
      table_.Play(action, config_->suit_of[action], config_->suit_of[upcard_], action);
    } else if (phase_ == kBid) {
      bid_total_ += action - config_->deck_size;
      bids_[table_.mover()] = 1 + action - config_->deck_size;
      if (table_.mover() == dealer_) phase_ = kPlay;
      table_.TurnOn();
    } else if (phase_ == kUpcard) {
      upcard_ = action;
      for (int seat = 0; seat < Players(); ++seat) dealt_[seat] = table_.hand(seat);
      table_.TurnTo(dealer_);
      table_.TurnOn();
      phase_ = kBid;
    } else if (phase_ == kDealer) {
      dealer_ = action;
      phase_ = kDeal;
    } else {
      tricks_ = action;
      phase_ = kDealer;
    }
  }

  const Config* config_;
  Phase phase_ = kTricks;
  uint8_t tricks_ = 0, dealer_ = 0, upcard_ = 0, bid_total_ = 0;
  uint8_t bids_[kMostSeats] = {};  // One more than each bid, or zero before it.
  Cards dealt_[kMostSeats] = {};
  Table table_;
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<OhHell>("oh_hell");

}  // namespace osv::oh_hell
