#include "kernels/leduc_poker.h"

namespace osv::leduc_poker {
namespace {

enum Action { kFold, kCall, kRaise };

}  // namespace

std::optional<LeducPoker::Config> LeducPoker::Configure(const Parameters& parameters) {
  if (parameters.at("players") != 2 || parameters.at("starting_player")) return std::nullopt;
  if (parameters.at("action_mapping") || parameters.at("suit_isomorphism")) return std::nullopt;
  return Config{parameters.information_state};
}

int LeducPoker::Strength(int player) const {
  const int rank = cards_[player] / 2;
  return rank == cards_[2] / 2 ? 3 : rank;
}

void LeducPoker::Apply(int action) {
  if (IsDealing()) {
    cards_[dealt_++] = action;
    deck_ ^= 1 << action;
    return;
  }
  const int player = moves_ % 2;
  if (action == kFold) {
    over_ = true;
    outcome_ = (2 * player - 1) * stakes_[player];
    return;
  }
  const bool raised = action == kRaise;
  betting_ |= 1 << (8 * round_ + 2 * moves_++ + raised);
  stakes_[player] = stakes_[!player] + raised * (2 + 2 * round_);
  raises_ += raised;
  if (raised || moves_ == 1) return;
  if (round_ == 0) {
    round_ = 1;
    moves_ = raises_ = 0;
  } else {
    over_ = true;
    outcome_ = ((Strength(0) > Strength(1)) - (Strength(0) < Strength(1))) * stakes_[0];
  }
}

int LeducPoker::Turn(uint64_t* legal) const {
  if (IsDealing()) return kChance;
  legal[0] = (raises_ > 0) << kFold | 1 << kCall | (raises_ < 2) << kRaise;
  return Select(over_, kTerminal, moves_ % 2);
}

template <class Writer>
void LeducPoker::Observe(int player, Writer& out) const {
  const uint64_t cards = 1 << player | 1 << (2 + cards_[player]) | (dealt_ > 2) << (8 + cards_[2]);
  if (config_.information_state) return out.Bits(cards | uint64_t{betting_} << 14, 30);
  out.Bits(cards, 14);
  for (int stake : stakes_) out.Small(stake);
}

void LeducPoker::Redeal(int player, std::vector<Move>& history, Random& random) const {
  uint64_t unseen = deck_ | 1 << cards_[!player];
  history[!player] = DrawBit(unseen, random);
}

[[maybe_unused]] static const bool kRegistered = RegisterKernel<LeducPoker>("leduc_poker");

}  // namespace osv::leduc_poker
