#include "kernels/kuhn_poker.h"

namespace osv::kuhn_poker {

std::optional<KuhnPoker::Config> KuhnPoker::Configure(const Parameters& parameters) {
  if (parameters.at("players") != 2) return std::nullopt;
  return Config{parameters.information_state};
}

void KuhnPoker::Apply(int action) {
  const int player = moves_ % 2, bets_made = moves_++ - 2;
  if (bets_made < 0) {
    cards_[player] = action;
    deck_ ^= 1 << action;
    return;
  }
  betting_ |= 1 << (2 * bets_made + action);
  stakes_[player] += action;
  if (stakes_[player] < stakes_[!player]) {
    outcome_ = 2 * player - 1;
  } else if (bets_made && stakes_[0] == stakes_[1]) {
    outcome_ = cards_[0] > cards_[1] ? stakes_[0] : -stakes_[0];
  }
}

int KuhnPoker::Turn(uint64_t* legal) const {
  if (moves_ < 2) return kChance;
  legal[0] = 0b11;
  return outcome_ ? kTerminal : moves_ % 2;
}

template <class Writer>
void KuhnPoker::Observe(int player, Writer& out) const {
  const uint64_t own = 1 << player | 4 << cards_[player];
  if (config_.information_state) return out.Bits(own | betting_ << 5, 11);
  out.Bits(own, 5);
  for (int stake : stakes_) out.Small(stake);
}

[[maybe_unused]] static const bool kRegistered = RegisterKernel<KuhnPoker>("kuhn_poker");

}  // namespace osv::kuhn_poker
