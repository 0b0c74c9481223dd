// Leduc poker for two players. A card's rank is half of its id.
#include "kernels/kernel.h"

namespace osv::leduc_poker {

enum Action { kFold, kCall, kRaise };

class LeducPoker : public EvenChance<LeducPoker> {
 public:
  using Move = uint8_t;
  static constexpr bool kHasSecrets = true;
  static constexpr int kPlayers = 2;
  struct Config {
    bool information_state;
  };

  static std::optional<Config> Configure(const Parameters& parameters) {
    if (parameters.at("players") != 2 || parameters.at("starting_player")) return std::nullopt;
    if (parameters.at("action_mapping") || parameters.at("suit_isomorphism")) return std::nullopt;
    return Config{parameters.information_state};
  }

  explicit LeducPoker(const Config& config) : config_(config) {}
  void Reset() { *this = LeducPoker(config_); }
  uint64_t EvenOutcomes() const { return deck_; }

  void Apply(int action) {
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

  int NumActions() const { return 3; }

  int Turn(uint64_t* legal) const {
    if (IsDealing()) return kChance;
    legal[0] = (raises_ > 0) << kFold | 1 << kCall | (raises_ < 2) << kRaise;
    return Select(over_, kTerminal, moves_ % 2);
  }

  void Rewards(bool, double* out) const { ZeroSum(outcome_, out); }

  template <class Writer>
  void Observe(int player, Writer& out) const {
    const uint64_t cards =
        1 << player | 1 << (2 + cards_[player]) | (dealt_ > 2) << (8 + cards_[2]);
    if (config_.information_state) return out.Bits(cards | uint64_t{betting_} << 14, 30);
    out.Bits(cards, 14);
    for (int stake : stakes_) out.Small(stake);
  }

  void Redeal(int player, std::vector<Move>& history, Random& random) const {
    uint64_t unseen = deck_ | 1 << cards_[!player];
    history[!player] = DrawBit(unseen, random);
  }

 private:
  bool IsDealing() const { return dealt_ < 2 + round_; }

  int Strength(int player) const {
    const int rank = cards_[player] / 2;
    return rank == cards_[2] / 2 ? 3 : rank;
  }

  Config config_;
  uint8_t dealt_ = 0, deck_ = 0b111111;
  uint8_t cards_[3] = {};  // Each player's, then the public one.
  uint8_t round_ = 0, moves_ = 0, raises_ = 0;
  uint8_t stakes_[2] = {1, 1};
  bool over_ = false;
  int8_t outcome_ = 0;
  uint16_t betting_ = 0;  // Eight bits a round, and two a move: called, raised.
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<LeducPoker>("leduc_poker");

}  // namespace osv::leduc_poker
