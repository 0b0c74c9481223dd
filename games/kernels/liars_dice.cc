// Liar's dice with up to 63 bids. The last action calls the bid a lie.
#include "kernels/kernel.h"

namespace osv::liars_dice {

class LiarsDice : public EvenChance<LiarsDice> {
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

  static std::optional<Config> Configure(const Parameters& parameters) {
    const double dice = parameters.at("numdice"), sides = parameters.at("dice_sides");
    if (dice < 1 || 2 * dice * sides > 63) return std::nullopt;
    Config config{};
    config.dice = static_cast<int>(dice);
    config.sides = static_cast<int>(sides);
    config.call = 2 * config.dice * config.sides;
    config.information_state = parameters.information_state;
    for (int die = 0; die < config.dice; ++die) config.first_faces |= 1u << die * config.sides;
    const bool by_quantity = parameters.text("bidding_rule") == "reset-face";
    for (int bid = 0; bid < config.call; ++bid) {
      const int face = by_quantity ? bid % config.sides : bid / (2 * config.dice);
      const int wild = config.sides - 1;
      config.bids[bid].quantity = 1 + (by_quantity ? bid / config.sides : bid % (2 * config.dice));
      config.bids[bid].faces = config.first_faces << face | config.first_faces << wild;
    }
    return config;
  }

  explicit LiarsDice(const Config& config) : config_(&config) {}
  void Reset() { *this = LiarsDice(*config_); }
  uint64_t EvenOutcomes() const { return (uint64_t{1} << config_->sides) - 1; }

  void Apply(int action) {
    if (IsRolling()) return Roll(action);
    const int last = std::bit_width(shown_ | 1) - 1;
    const auto [quantity, faces] = config_->bids[last];
    const bool holds =
        std::popcount(uint64_t{hands_[0] & faces} << 32 | (hands_[1] & faces)) >= quantity;
    outcome_ = (action == config_->call) * (2 * (holds == mover_) - 1);
    if (!config_->information_state) shown_ &= uint64_t{1} << last;
    shown_ |= uint64_t{1} << action;
    mover_ = !mover_;
  }

  int NumActions() const { return config_->call + 1; }

  int Turn(uint64_t* legal) const {
    if (IsRolling()) return kChance;
    const uint64_t call = uint64_t{1} << config_->call;
    legal[0] = shown_ ? 2 * (call - std::bit_floor(shown_)) : call - 1;
    return Select(outcome_, kTerminal, mover_);
  }

  void Rewards(bool, double* out) const { ZeroSum(outcome_, out); }

  template <class Writer>
  void Observe(int player, Writer& out) const {
    out.Bits(1 << player | uint64_t{hands_[player]} << 2, 2 + config_->call / 2);
    out.Bits(shown_, NumActions());
  }

  void Redeal(int player, std::vector<Move>& history, Random& random) const {
    for (Move& die : std::span(history).subspan(!player * config_->dice, config_->dice)) {
      die = random.Below(config_->sides);
    }
  }

 private:
  bool IsRolling() const { return rolled_ < 2 * config_->dice; }

  void Roll(int face) {
    uint32_t& hand = hands_[rolled_++ >= config_->dice];
    const uint64_t lower = hand & ((config_->first_faces << face) - config_->first_faces);
    const int place = std::popcount(lower) * config_->sides;
    hand = lower | uint64_t{1} << (place + face) | (hand ^ lower) << config_->sides;
  }

  const Config* config_;
  uint64_t shown_ = 0;      // The bids that a view shows: all, or the last two.
  uint32_t hands_[2] = {};  // One-hot dice, from the lowest face up.
  int16_t rolled_ = 0, mover_ = 0, outcome_ = 0;
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<LiarsDice>("liars_dice");

}  // namespace osv::liars_dice
