// Goofspiel with up to 64 cards. A card's bit is its action, and it is worth one more than that.
#include "kernels/kept_views.h"
#include "kernels/kernel.h"

namespace osv::goofspiel {

class Goofspiel : public EvenChance<Goofspiel> {
 public:
  using Move = uint8_t;
  static constexpr bool kHasSecrets = true;
  static constexpr int kMostPlayers = 10;
  enum Order { kRandom, kAscending, kDescending };
  enum Scoring { kWinLoss, kPointDifference, kTotalPoints };
  struct Config {
    int players, cards, turns, point_slots;
    Order order;
    Scoring scoring;
    bool hides_bids, is_egocentric, information_state;
    // Where each part of a view begins. An observation starts with the prize, and those left.
    int points_at, hands_at, winners_at, prizes_at, bids_at;
    KeptViews first_views;
  };

  static std::optional<Config> Configure(const Parameters& parameters) {
    Config config{};
    const int players = config.players = static_cast<int>(parameters.at("players"));
    const int cards = config.cards = static_cast<int>(parameters.at("num_cards"));
    const int given_turns = static_cast<int>(parameters.at("num_turns"));
    const int turns = config.turns = given_turns == -1 ? cards : given_turns;
    if (players < 2 || players > kMostPlayers || cards < 2 || cards > 64) return std::nullopt;
    // With one turn fewer than cards, OpenSpiel plays the last card too and never ends the game.
    if (turns < 1 || turns > cards || turns == cards - 1) return std::nullopt;
    const std::string &order = parameters.text("points_order"),
                      &scoring = parameters.text("returns_type");
    config.order = order == "random" ? kRandom : order == "ascending" ? kAscending : kDescending;
    config.scoring = scoring == "win_loss"       ? kWinLoss
                     : scoring == "total_points" ? kTotalPoints
                                                 : kPointDifference;
    const bool hides_bids = config.hides_bids = parameters.at("imp_info");
    const bool recalls = config.information_state = parameters.information_state;
    config.is_egocentric = parameters.at("egocentric");
    config.point_slots = cards * (cards + 1) / 2 + 1;

    int size = recalls ? 0 : 2 * cards;
    const auto part = [&](int values) { return (size += values) - values; };
    config.points_at = part(players * config.point_slots);
    if (hides_bids) config.hands_at = part(cards), config.winners_at = part(turns * players);
    if (recalls) config.prizes_at = part(turns * cards);
    if (recalls && hides_bids) config.bids_at = part(turns * cards);
    if (!hides_bids) config.hands_at = part(players * cards);

    KeptViews& views = config.first_views = KeptViews(players, size);
    for (int card = 0; !recalls && card < cards; ++card) views.FlipForAll(cards + card);
    for (int seat = 0; seat < players; ++seat)
      views.FlipForAll(config.points_at + seat * config.point_slots);
    for (int at = 0; at < (hides_bids ? 1 : players) * cards; ++at)
      views.FlipForAll(config.hands_at + at);
    return config;
  }

  explicit Goofspiel(const Config& config) : views_(config.first_views), config_(&config) {}

  void Reset() {
    views_ = config_->first_views;
    prizes_ = ~uint64_t{0} >> (64 - config_->cards);
    std::ranges::fill(hands_, prizes_);
    std::ranges::fill(points_, 0);
    shown_ = turn_ = 0;
    if (config_->order != kRandom) ShowNextPrize();
  }

  uint64_t EvenOutcomes() const { return prizes_; }

  void Apply(int prize) {
    if (config_->information_state) {
      views_.FlipForAll(config_->prizes_at + shown_ * config_->cards + prize);
    } else {
      if (shown_) views_.FlipForAll(prize_);
      views_.FlipForAll(prize);
      views_.FlipForAll(config_->cards + prize);
    }
    prizes_ ^= uint64_t{1} << (prize_ = prize);
    ++shown_;
  }

  // The last cards leave no choice, so they are played at once and are no part of the history.
  void ApplyJoint(std::span<const int64_t> given) {
    int64_t forced[kMostPlayers];
    for (const int64_t* bids = given.data();; bids = forced) {
      Bid(bids);
      const bool is_forced = turn_ == config_->cards - 1;
      if (turn_ < config_->turns && (is_forced || config_->order != kRandom)) ShowNextPrize();
      if (!is_forced) return;
      for (int p = 0; p < config_->players; ++p) forced[p] = std::countr_zero(hands_[p]);
    }
  }

  int NumActions() const { return config_->cards; }

  int Turn(uint64_t* legal) const {
    if (turn_ == config_->turns) return kTerminal;
    if (shown_ == turn_) return kChance;
    for (int player = 0; player < config_->players; ++player) legal[player] = hands_[player];
    return kSimultaneous;
  }

  void Rewards(bool over, double* out) const {
    const int players = config_->players;
    if (!over) return Zero(out, players);
    int best = 0, sum = 0, winners = 0;
    for (int p = 0; p < players; ++p) best = std::max<int>(best, points_[p]), sum += points_[p];
    for (int p = 0; p < players; ++p) winners += points_[p] == best;
    for (int p = 0; p < players; ++p) {
      if (config_->scoring != kWinLoss) {
        out[p] = points_[p] - (config_->scoring == kTotalPoints ? 0 : double(sum) / players);
      } else if (winners == players) {
        out[p] = 0;
      } else {
        out[p] = points_[p] == best ? 1.0 / winners : -1.0 / (players - winners);
      }
    }
  }

  template <class Writer>
  void Observe(int player, Writer& out) const {
    views_.Write(player, out);
  }

 private:
  // How many seats after `viewer` the player sits.
  int SeatFrom(int viewer, int player) const {
    return player - viewer + (player < viewer) * config_->players;
  }

  void ShowNextPrize() {
    Apply(config_->order == kDescending ? std::bit_width(prizes_) - 1 : std::countr_zero(prizes_));
  }

  void Bid(const int64_t* bids) {
    const Config& config = *config_;
    int highest = -1, winner = -1;
    for (int player = 0; player < config.players; ++player) {
      const int bid = static_cast<int>(bids[player]);
      winner = bid > highest ? player : bid == highest ? -1 : winner;
      highest = std::max(highest, bid);
      hands_[player] ^= uint64_t{1} << bid;
      if (config.hides_bids) {
        views_.Flip(player, config.hands_at + bid);
        if (config.information_state)
          views_.Flip(player, config.bids_at + turn_ * config.cards + bid);
        continue;
      }
      for (int viewer = 0; viewer < config.players; ++viewer) {
        views_.Flip(viewer, config.hands_at + SeatFrom(viewer, player) * config.cards + bid);
      }
    }
    if (winner >= 0) Award(winner);
    ++turn_;
  }

  void Award(int winner) {
    const Config& config = *config_;
    for (int viewer = 0; viewer < config.players; ++viewer) {
      const int seat = SeatFrom(viewer, winner);
      const int at = config.points_at + seat * config.point_slots + points_[winner];
      views_.Flip(viewer, at);
      views_.Flip(viewer, at + prize_ + 1);
      if (!config.hides_bids) continue;
      views_.Flip(viewer, config.winners_at + turn_ * config.players +
                              (config.is_egocentric ? seat : winner));
    }
    points_[winner] += prize_ + 1;
  }

  KeptViews views_;
  const Config* config_;
  uint64_t prizes_ = 0;  // Those not yet shown.
  int prize_ = 0, shown_ = 0, turn_ = 0;
  int16_t points_[kMostPlayers] = {};
  uint64_t hands_[kMostPlayers] = {};
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Goofspiel>("goofspiel");

}  // namespace osv::goofspiel
