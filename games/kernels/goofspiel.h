// Goofspiel with up to 64 cards. A card's bit is its action, and it is worth one more than that.
#pragma once

#include "kernels/kept_views.h"
#include "kernels/kernel.h"

namespace osv::goofspiel {

class Goofspiel {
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
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit Goofspiel(const Config& config) : views_(config.first_views), config_(&config) {}
  void Reset();
  uint64_t EvenOutcomes() const { return prizes_; }
  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    Evenly(prizes_, visit);
  }
  void Apply(int prize);
  void ApplyJoint(std::span<const int64_t> bids);
  int NumActions() const { return config_->cards; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool over, double* out) const;
  template <class Writer>
  void Observe(int player, Writer& out) const {
    views_.Write(player, out);
  }

 private:
  // How many seats after `viewer` the player sits.
  int SeatFrom(int viewer, int player) const {
    return player - viewer + (player < viewer) * config_->players;
  }
  void ShowNextPrize();
  void Bid(const int64_t* bids);
  void Award(int winner);

  KeptViews views_;
  const Config* config_;
  uint64_t prizes_ = 0;  // Those not yet shown.
  int prize_ = 0, shown_ = 0, turn_ = 0;
  int16_t points_[kMostPlayers] = {};
  uint64_t hands_[kMostPlayers] = {};
};

}  // namespace osv::goofspiel
