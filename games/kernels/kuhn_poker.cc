// Kuhn poker for two players.
#include "kernels/kernel.h"

namespace osv::kuhn_poker {

constexpr int kPass = 1, kBet = 2;
constexpr int Betting(int first, int second, int third = 0) {
  return first | second << 2 | third << 4;
}

// For each betting, what player 0 gets by a fold, and what the better card gets.
constexpr auto kFolds = [] {
  std::array<int8_t, 64> gains{};
  gains[Betting(kBet, kPass)] = 1;
  gains[Betting(kPass, kBet, kPass)] = -1;
  return gains;
}();
constexpr auto kShowdowns = [] {
  std::array<int8_t, 64> gains{};
  gains[Betting(kPass, kPass)] = 1;
  gains[Betting(kBet, kBet)] = gains[Betting(kPass, kBet, kBet)] = 2;
  return gains;
}();

class KuhnPoker : public EvenChance<KuhnPoker> {
 public:
  using Move = uint8_t;
  static constexpr bool kHasSecrets = true;
  static constexpr int kPlayers = 2;
  struct Config {
    bool information_state;
  };

  static std::optional<Config> Configure(const Parameters& parameters) {
    if (parameters.at("players") != 2) return std::nullopt;
    return Config{parameters.information_state};
  }

  explicit KuhnPoker(const Config& config) : config_(config) {}
  void Reset() { *this = KuhnPoker(config_); }
  uint64_t EvenOutcomes() const { return deck_; }

  void Apply(int action) {
    const int bets_made = moves_++ - 2;
    if (bets_made < 0) {
      cards_ = cards_ << 2 | action;
      deck_ ^= 1 << action;
      return;
    }
    betting_ |= 1 << (2 * bets_made + action);
    outcome_ = kFolds[betting_] + kShowdowns[betting_] * Select(Card(0) > Card(1), 1, -1);
  }

  int NumActions() const { return 2; }

  int Turn(uint64_t* legal) const {
    if (moves_ < 2) return kChance;
    legal[0] = 0b11;
    return Select(outcome_, kTerminal, moves_ % 2);
  }

  void Rewards(bool, double* out) const { ZeroSum(outcome_, out); }

  template <class Writer>
  void Observe(int player, Writer& out) const {
    const uint64_t own = 1 << player | 4 << Card(player);
    if (config_.information_state) return out.Bits(own | betting_ << 5, 11);
    out.Bits(own, 5);
    out.Small(1 + !!(betting_ & Betting(kBet, 0, kBet)));
    out.Small(1 + !!(betting_ & Betting(0, kBet)));
  }

  void Redeal(int player, std::vector<Move>& history, Random& random) const {
    uint64_t unseen = deck_ | 1 << Card(!player);
    history[!player] = DrawBit(unseen, random);
  }

 private:
  int Card(int player) const { return cards_ >> (2 - 2 * player) & 3; }

  Config config_;
  uint16_t moves_ = 0, deck_ = 0b111;
  uint16_t cards_ = 0;    // Two bits each, and player 0's above player 1's.
  uint16_t betting_ = 0;  // Two bits a move: passed, bet.
  int16_t outcome_ = 0;
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<KuhnPoker>("kuhn_poker");

}  // namespace osv::kuhn_poker
