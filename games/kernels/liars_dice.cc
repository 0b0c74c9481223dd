#include "kernels/liars_dice.h"

namespace osv::liars_dice {

std::optional<LiarsDice::Config> LiarsDice::Configure(const Parameters& parameters) {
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

void LiarsDice::Roll(int face) {
  uint32_t& hand = hands_[rolled_++ >= config_->dice];
  const uint64_t lower = hand & ((config_->first_faces << face) - config_->first_faces);
  const int place = std::popcount(lower) * config_->sides;
  hand = lower | uint64_t{1} << (place + face) | (hand ^ lower) << config_->sides;
}

void LiarsDice::Apply(int action) {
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

int LiarsDice::Turn(uint64_t* legal) const {
  if (IsRolling()) return kChance;
  const uint64_t call = uint64_t{1} << config_->call;
  legal[0] = shown_ ? 2 * (call - std::bit_floor(shown_)) : call - 1;
  return Select(outcome_, kTerminal, mover_);
}

template <class Writer>
void LiarsDice::Observe(int player, Writer& out) const {
  out.Bits(1 << player | uint64_t{hands_[player]} << 2, 2 + config_->call / 2);
  out.Bits(shown_, NumActions());
}

void LiarsDice::Redeal(int player, std::vector<Move>& history, Random& random) const {
  for (Move& die : std::span(history).subspan(!player * config_->dice, config_->dice)) {
    die = random.Below(config_->sides);
  }
}

[[maybe_unused]] static const bool kRegistered = RegisterKernel<LiarsDice>("liars_dice");

}  // namespace osv::liars_dice
