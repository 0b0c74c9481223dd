// Hanabi. A card's id is its colour times the number of ranks, plus its rank.
#include "kernels/kernel.h"

namespace osv::hanabi {

// `width` values, of which the first `count` are ones.
template <class Writer>
void WriteTally(Writer& out, int count, int width) {
  for (; width > 0; width -= 63, count -= 63) {
    out.Bits(LowBits(std::clamp(count, 0, 63)), std::min(width, 63));
  }
}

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

  static std::optional<Config> Configure(const Parameters& parameters) {
    const auto number = [&](const std::string& name, int usual) {
      return parameters.given.contains(name) ? static_cast<int>(parameters.at(name)) : usual;
    };
    if (parameters.information_state || number("random_start_player", false)) return std::nullopt;
    if (parameters.given.contains("observation_type") &&
        parameters.text("observation_type") != "card_knowledge") {
      return std::nullopt;
    }
    Config config{};
    const int players = config.players = number("players", 2);
    const int colors = config.colors = number("colors", 5),
              ranks = config.ranks = number("ranks", 5);
    config.hand_size = number("hand_size", players < 4 ? 5 : 4);
    config.max_tokens = number("max_information_tokens", 8);
    config.max_lives = number("max_life_tokens", 3);
    const auto within = [](int value, int low, int high) { return low <= value && value <= high; };
    if (!within(players, 2, kMaxPlayers) || !within(colors, 1, 5) || !within(ranks, 1, 5)) {
      return std::nullopt;
    }
    // OpenSpiel loses track of hints in longer hands. With no lives the game ends before the deal,
    // and the deck spills over its part of the view.
    if (!within(config.hand_size, 1, kMaxHand) || config.max_lives < 1 || config.max_tokens < 0) {
      return std::nullopt;
    }

    const int cards = config.cards = colors * ranks;
    config.all_cards = LowBits(cards);
    for (int card = 0; card < cards; ++card) {
      const int color = card / ranks, rank = card % ranks;
      config.lowest_cards |= (rank == 0) << card;
      config.highest_cards |= (rank == ranks - 1) << card;
      config.traits[card] = Bit(card) | Bit(cards + color) | Bit(cards + colors + rank);
      config.first_discard_bit[card] = Bit(config.deck_size);
      config.deck_size += config.copies[card] = rank == 0 ? kMaxCopies : rank == ranks - 1 ? 1 : 2;
    }
    for (int seats = 1; seats < players; ++seats) {
      for (int color = 0; color < colors; ++color) {
        config.hints.push_back({seats, false, Bit(cards + color), LowBits(ranks) << color * ranks});
      }
    }
    for (int seats = 1; seats < players; ++seats) {
      for (int rank = 0; rank < ranks; ++rank) {
        const uint64_t trait = Bit(cards + colors + rank);
        config.hints.push_back({seats, true, trait, config.lowest_cards << rank});
      }
    }
    return config;
  }

  explicit Hanabi(const Config& config)
      : config_(&config),
        tokens_(config.max_tokens),
        lives_(config.max_lives),
        deck_size_(config.deck_size),
        cards_due_(config.players * config.hand_size),
        last_turns_(config.players),
        in_deck_(config.all_cards),
        copies_left_(config.copies) {}

  void Reset() { *this = Hanabi(*config_); }
  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    const double size = deck_size_, shares[kMaxCopies + 1] = {0, 1 / size, 2 / size, 3 / size};
    ForEachBit(in_deck_, [&](int card) { visit(card, shares[copies_left_[card]]); });
  }

  void Apply(int action) {
    if (IsDealing()) return Deal(action);
    const int hand_size = config_->hand_size, score = Score();
    last_turns_ -= !deck_size_;
    if (action < 2 * hand_size) {
      const bool plays = action >= hand_size;
      UseCard(action - plays * hand_size, plays);
    } else {
      GiveHint(config_->hints[action - 2 * hand_size]);
    }
    last_.mover = Bit(mover_);
    reward_ = Score() - score;
    mover_ = SeatAfter(mover_, 1);
  }

  int NumActions() const { return 2 * config_->hand_size + std::ssize(config_->hints); }

  int Turn(uint64_t* legal) const {
    const Config& config = *config_;
    if (!lives_ || played_ == config.all_cards || !last_turns_) return kTerminal;
    if (IsDealing()) return kChance;
    uint64_t color_hints = 0, rank_hints = 0;
    for (int seats = config.players - 1; seats > 0; --seats) {
      const Hand& hand = hands_[SeatAfter(mover_, seats)];
      uint64_t held = 0;
      for (const Slot& slot : hand) held |= slot.traits;
      color_hints = color_hints << config.colors | (held >> config.cards & LowBits(config.colors));
      rank_hints = rank_hints << config.ranks | held >> (config.cards + config.colors);
    }
    const uint64_t hints = color_hints | rank_hints << (config.players - 1) * config.colors;
    // No one moves again after failing to draw, so the mover's hand is full.
    const uint64_t slots = LowBits(config.hand_size);
    legal[0] = (tokens_ < config.max_tokens) * slots | slots << config.hand_size |
               (tokens_ > 0) * hints << 2 * config.hand_size;
    return mover_;
  }

  void Rewards(bool, double* out) const { std::fill_n(out, config_->players, reward_); }

  template <class Writer>
  void Observe(int player, Writer& out) const {
    const Config& config = *config_;
    const int players = config.players, hand_size = config.hand_size, cards = config.cards;
    const int traits = cards + config.colors + config.ranks;
    // A set of players, counted from the one who looks.
    const auto seen = [&](uint64_t seats) {
      return (seats | seats << players) >> player & LowBits(players);
    };

    for (int seats = 1; seats < players; ++seats) {
      const Hand& hand = hands_[SeatAfter(player, seats)];
      for (int i = 0; i < hand_size; ++i) out.Bits(hand[i].traits, cards);
    }
    out.Bits(seen(short_hands_) | LowBits(deck_size_) << players,
             players + config.deck_size - players * hand_size);
    const uint32_t covered = (played_ & ~config.lowest_cards) >> 1;
    out.Bits(played_ & ~covered, cards);
    WriteTally(out, tokens_, config.max_tokens);
    WriteTally(out, lives_, config.max_lives);
    out.Bits(discards_, config.deck_size);
    out.Bits(seen(last_.mover) | (last_.kind | seen(last_.target) << kKinds) << players,
             2 * players + kKinds);
    out.Bits(last_.details, traits + 2 * hand_size + 2);
    for (int seats = 0; seats < players; ++seats) {
      const Hand& hand = hands_[SeatAfter(player, seats)];
      for (int i = 0; i < hand_size; ++i) out.Bits(hand[i].knowledge, traits);
    }
  }

  void Redeal(int player, std::vector<Move>& history, Random& random) const {
    const Config& config = *config_;
    std::vector<Move*> draws;  // Of the cards in its hand.
    Hanabi past(config);
    for (Move& move : history) {
      if (past.IsDealing()) {
        if (past.drawer_ == player) draws.push_back(&move);
      } else if (past.mover_ == player && move < 2 * config.hand_size) {
        draws.erase(draws.begin() + move % config.hand_size);
      }
      past.Apply(move);
    }
    auto unseen = copies_left_;
    for (const Move* card : draws) ++unseen[*card];
    // Each unseen copy gets a bit. A slot draws one that its hints allow, until no two draw the
    // same.
    std::array<Move, 64> card_of;
    std::array<uint64_t, kMaxHand> allowed = {};
    for (int card = 0, copy = 0; card < config.cards; copy += unseen[card++]) {
      std::fill_n(card_of.begin() + copy, unseen[card], card);
      for (size_t slot = 0; slot < draws.size(); ++slot) {
        if (hands_[player][slot].knowledge >> card & 1)
          allowed[slot] |= LowBits(unseen[card]) << copy;
      }
    }
    for (uint64_t drawn = 0; std::popcount(drawn) < std::ssize(draws);) {
      drawn = 0;
      for (size_t slot = 0; slot < draws.size(); ++slot) {
        uint64_t copies = allowed[slot];
        const int copy = DrawBit(copies, random);
        drawn |= Bit(copy);
        *draws[slot] = card_of[copy];
      }
    }
  }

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

  int SeatAfter(int player, int seats) const {
    return player + seats - (player + seats >= config_->players) * config_->players;
  }

  void Deal(int card) {
    hands_[drawer_][next_slot_] = {config_->traits[card], config_->all_cards};
    in_deck_ ^= (--copies_left_[card] == 0) << card;
    --deck_size_;
    --cards_due_;
    short_hands_ = 0;
    // The opening deal fills one hand after another.
    const bool is_full = ++next_slot_ == config_->hand_size;
    drawer_ += is_full;
    next_slot_ *= !is_full;
  }

  void UseCard(int slot, bool plays) {
    const Config& config = *config_;
    Hand& hand = hands_[mover_];
    const int card = std::countr_zero(hand[slot].traits), last_slot = config.hand_size - 1;
    for (int i = 0; i < last_slot; ++i) hand[i] = hand[i + (i >= slot)];
    hand[last_slot] = {};
    short_hands_ |= Bit(mover_);
    drawer_ = mover_;
    next_slot_ = last_slot;
    cards_due_ = 1;

    const uint32_t playable = (config.lowest_cards | played_ << 1) & ~played_;
    const bool scores = plays & playable >> card;
    const bool wins_token = scores & config.highest_cards >> card & (tokens_ < config.max_tokens);
    played_ |= scores << card;
    lives_ -= plays & !scores;
    tokens_ += wins_token | !plays;
    // The carry runs up to this card's first clear bit.
    discards_ |= discards_ + !scores * config.first_discard_bit[card];

    const uint64_t outcome = Bit(card) | (scores | wins_token << 1) << config.cards;
    last_.kind = Bit(plays ? kPlay : kDiscard);
    last_.target = 0;
    last_.details = (Bit(slot) | outcome << config.hand_size)
                    << (config.colors + config.ranks + config.hand_size);
  }

  void GiveHint(const Hint& hint) {
    const Config& config = *config_;
    const int target = SeatAfter(mover_, hint.seats_ahead);
    uint64_t touched = 0;
    for (int i = 0; i < config.hand_size; ++i) {
      Slot& slot = hands_[target][i];
      const uint64_t named = slot.traits & hint.trait;
      const uint64_t ruled_out = hint.cards ^ (named != 0) * config.all_cards;
      slot.knowledge = (slot.knowledge & ~ruled_out) | named;
      touched |= (named != 0) << i;
    }
    --tokens_;
    last_.kind = Bit(hint.is_rank ? kRankHint : kColorHint);
    last_.target = Bit(target);
    last_.details = hint.trait >> config.cards | touched << (config.colors + config.ranks);
  }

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

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Hanabi>("hanabi");

}  // namespace osv::hanabi
