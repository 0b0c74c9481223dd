// Hanabi. A card's id is its colour times the number of ranks, plus its rank.
#pragma once

#include <array>

#include "kernels/kernel.h"

namespace osv::hanabi {

class Hanabi {
 public:
  using Move = uint8_t;
  static constexpr bool kHasSecrets = true;
  static constexpr int kMaxPlayers = 5, kMaxHand = 8, kMaxCards = 25, kMaxCopies = 3;

  // Traits are bits in the order that a view shows what is known of a card: one for each id, then
  // one for each colour, then one for each rank.
  struct Hint {
    int seats_ahead;
    bool is_rank;
    uint64_t trait, cards;  // What it names, and the ids that have that.
  };
  struct Config {
    int players, colors, ranks, hand_size, max_tokens, max_lives;
    int cards, deck_size;  // Without and with the copies.
    uint32_t all_cards, lowest_cards, highest_cards;
    std::array<uint8_t, kMaxCards> copies;
    std::array<uint64_t, kMaxCards> traits, first_discard_bit;
    std::vector<Hint> hints;  // In the order of their actions.
  };
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit Hanabi(const Config& config);
  void Reset() { *this = Hanabi(*config_); }
  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    const double size = deck_size_, shares[kMaxCopies + 1] = {0, 1 / size, 2 / size, 3 / size};
    ForEachBit(in_deck_, [&](int card) { visit(card, shares[copies_left_[card]]); });
  }
  void Apply(int action);
  int NumActions() const { return 2 * config_->hand_size + std::ssize(config_->hints); }
  int Turn(uint64_t* legal) const;
  void Rewards(bool, double* out) const { std::fill_n(out, config_->players, reward_); }
  template <class Writer>
  void Observe(int player, Writer& out) const;
  void Redeal(int player, std::vector<Move>& history, Random& random) const;

 private:
  enum Kind { kPlay, kDiscard, kColorHint, kRankHint, kKinds };
  // All zeros once its card has gone and none is left to draw.
  struct Slot {
    uint64_t traits;
    uint64_t knowledge;  // The ids that it may have, and the colour and rank if a hint named them.
  };
  using Hand = std::array<Slot, kMaxHand>;
  // All zeros before the first move.
  struct LastMove {
    uint8_t mover, kind, target;  // One bit in each; no target unless it was a hint.
    uint64_t details;             // As a view shows them.
  };

  bool IsDealing() const { return cards_due_ && deck_size_; }
  int Score() const { return lives_ ? std::popcount(played_) : 0; }
  int SeatAfter(int player, int seats) const;
  void Deal(int card);
  void UseCard(int slot, bool plays);
  void GiveHint(const Hint& hint);

  const Config* config_;
  int tokens_, lives_;
  int deck_size_, cards_due_, last_turns_;
  int mover_ = 0, reward_ = 0;
  uint8_t drawer_ = 0, next_slot_ = 0;  // Where the next card goes.
  uint8_t short_hands_ = 0;             // The players who have a card missing.
  uint32_t in_deck_, played_ = 0;
  uint64_t discards_ = 0;  // As a view shows them: a bit for each copy, filled from the lowest.
  LastMove last_ = {};
  std::array<uint8_t, kMaxCards> copies_left_;
  std::array<Hand, kMaxPlayers> hands_ = {};
};

}  // namespace osv::hanabi
