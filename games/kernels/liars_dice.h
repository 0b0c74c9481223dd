// Liar's dice with up to 63 bids. The last action calls the bid a lie.
#pragma once

#include "kernels/kernel.h"

namespace osv::liars_dice {

class LiarsDice {
 public:
  using Move = uint8_t;
  static constexpr bool kHasSecrets = true;
  static constexpr int kPlayers = 2;
  struct Config {
    int dice, sides;  // Of one player.
    int call;
    bool information_state;
    uint64_t first_faces;  // The lowest bit of each die in a hand.
    struct {
      uint8_t quantity;
      uint32_t faces;  // The bits of a hand that count towards it.
    } bids[63];
  };
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit LiarsDice(const Config& config) : config_(&config) {}
  void Reset() { *this = LiarsDice(*config_); }
  uint64_t EvenOutcomes() const { return (uint64_t{1} << config_->sides) - 1; }
  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    Evenly(EvenOutcomes(), visit);
  }
  void Apply(int action);
  int NumActions() const { return config_->call + 1; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool, double* out) const { ZeroSum(outcome_, out); }
  template <class Writer>
  void Observe(int player, Writer& out) const;
  void Redeal(int player, std::vector<Move>& history, Random& random) const;

 private:
  bool IsRolling() const { return rolled_ < 2 * config_->dice; }
  void Roll(int face);

  const Config* config_;
  uint64_t shown_ = 0;      // The bids that a view shows: all, or the last two.
  uint32_t hands_[2] = {};  // One-hot dice, from the lowest face up.
  int16_t rolled_ = 0, mover_ = 0, outcome_ = 0;
};

}  // namespace osv::liars_dice
