// Limit and no-limit poker for any table, deck and board. A card's id is rank * suits + suit.
#pragma once

#include "kernels/kept_views.h"
#include "kernels/kernel.h"

namespace osv::universal_poker {

// Orders poker hands of equally many cards. Each suit has 16 bits, from its lowest rank up.
int HandStrength(uint64_t cards);

class UniversalPoker {
 public:
  using Move = int32_t;
  static constexpr bool kHasSecrets = true;
  static constexpr int kMostPlayers = 10, kMostRounds = 4;
  // What a player may do besides folding and calling. Under kAnySize, an action is its raise's
  // total.
  enum Raises { kNone, kPot, kPotOrHalf, kAnySize };
  struct Round {
    int first_player, most_raises, raise_size;
    int cards;  // How many have been dealt in all when its betting starts.
  };
  struct Config {
    int players, suits, deck, hole_cards, num_actions, big_blind;
    bool is_limit, information_state;
    Raises raises;
    std::array<int, kMostPlayers> blinds, stacks;
    std::vector<Round> rounds;
    int longest;  // The moves and deals that an information state has room for.
    KeptViews first_views;
  };
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit UniversalPoker(const Config& config)
      : config_(&config), views_(config.first_views), sizes_(config.longest) {}
  void Reset();
  uint64_t EvenOutcomes() const { return table_.deck; }
  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    Evenly(table_.deck, visit);
  }
  void Apply(int action);
  int NumActions() const { return config_->num_actions; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool over, double* out) const;
  template <class Writer>
  void Observe(int player, Writer& out) const;
  void Redeal(int player, std::vector<Move>& history, Random& random) const;

 private:
  bool IsDealing() const;
  bool IsUncontested() const { return std::has_single_bit(table_.unfolded); }
  bool MayRaise() const;
  int LeastRaise() const { return std::min(table_.least_raise, config_->stacks[table_.mover]); }
  int PotAfterCall() const { return table_.pot + table_.bet - table_.spent[table_.mover]; }
  int RaiseSize(int action) const;
  void Deal(int card);
  void Bet(int action);
  void StartRound(int round);
  void PassTurnTo(int player);
  void Showdown(double* out) const;

  const Config* config_;
  KeptViews views_;           // The seat, the cards and the kinds of moves.
  std::vector<float> sizes_;  // Of each move of an information state.
  struct Table {
    uint64_t deck, board;
    int dealt, length;
    int round, mover, moves, raises;
    int callers;                // Those who have matched the bet and still have chips.
    int pot, bet, least_raise;  // A bet or a raise is the total that a player puts in.
    unsigned unfolded, active;  // Bits of players. The active ones are not all in.
    bool is_betting_over;
    std::array<int, kMostPlayers> spent;
    uint64_t hands[kMostPlayers];
  } table_{};
};

}  // namespace osv::universal_poker
