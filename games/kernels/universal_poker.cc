// Limit and no-limit poker for any table, deck and board. A card's id is rank * suits + suit.
#include "kernels/kept_views.h"
#include "kernels/kernel.h"

namespace osv::universal_poker {

enum Choice { kFoldHand, kCallBet, kRaisePot, kAllIn, kRaiseHalfPot };
constexpr int kMostMovesInRound = 64, kMostChips = 1'000'000;

// Whole numbers up to `most`, with `usual` for those left out. Empty if the text holds anything
// else.
std::vector<int> WholeNumbers(const Parameters& parameters, std::string_view name, size_t count,
                              int usual, int most) {
  if (parameters.text(name).find_first_not_of("0123456789 ") != std::string::npos) return {};
  std::vector<int> numbers;
  for (double number : parameters.numbers(name).value_or(std::vector{most + 1.0})) {
    if (number > most) return {};
    numbers.push_back(static_cast<int>(number));
  }
  numbers.resize(std::max(count, numbers.size()), usual);
  return numbers;
}

unsigned HighestRanks(unsigned ranks, int count) {
  while (std::popcount(ranks) > count) ranks &= ranks - 1;
  return ranks;
}

// The bit of the best straight's highest card, or none. The ace also lies below the two.
unsigned StraightIn(unsigned ranks) {
  ranks = ranks << 1 | ranks >> 12;
  return std::bit_floor(ranks & ranks << 1 & ranks << 2 & ranks << 3 & ranks << 4) >> 1;
}

[[noreturn, OSV_NOINLINE]] void Refuse(const char* why) { throw std::runtime_error(why); }

// Orders poker hands of equally many cards. Each suit has 16 bits, from its lowest rank up.
[[OSV_NOINLINE]] int HandStrength(uint64_t cards) {
  enum Kind {
    kHigh,
    kPair,
    kTwoPairs,
    kThree,
    kStraight,
    kFlush,
    kFullHouse,
    kFour,
    kStraightFlush
  };
  unsigned once = 0, twice = 0, thrice = 0, four_times = 0;  // The ranks held at least so often.
  const auto hand = [&](Kind kind, unsigned ranks, int kickers = 0) {
    return static_cast<int>(kind << 26 | ranks << 13 | HighestRanks(once & ~ranks, kickers));
  };
  int best = 0;
  for (; cards; cards >>= 16) {
    const unsigned suit = cards & 0xffff;
    four_times |= thrice & suit;
    thrice |= twice & suit;
    twice |= once & suit;
    once |= suit;
    if (std::popcount(suit) < 5) continue;
    const unsigned straight = StraightIn(suit);
    best = std::max(
        best, straight ? hand(kStraightFlush, straight) : hand(kFlush, HighestRanks(suit, 5)));
  }
  const unsigned three = std::bit_floor(thrice);
  if (four_times) return std::max(best, hand(kFour, std::bit_floor(four_times), 1));
  if (three && twice != three) {
    return std::max(best,
                    hand(kFullHouse, three) | static_cast<int>(std::bit_floor(twice ^ three)));
  }
  if (best) return best;
  if (const unsigned straight = StraightIn(once)) return hand(kStraight, straight);
  if (three) return hand(kThree, three, 2);
  if (std::popcount(twice) > 1) return hand(kTwoPairs, HighestRanks(twice, 2), 1);
  return twice ? hand(kPair, twice, 3) : hand(kHigh, 0, 5);
}

class UniversalPoker : public EvenChance<UniversalPoker> {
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

  static std::optional<Config> Configure(const Parameters& parameters) {
    const auto whole = [&](std::string_view name) { return static_cast<int>(parameters.at(name)); };
    const bool is_subgame = whole("potSize") > 0 || !parameters.text("boardCards").empty() ||
                            !parameters.text("handReaches").empty();
    const int players = whole("numPlayers"), rounds = whole("numRounds");
    if (is_subgame || players > kMostPlayers || rounds > kMostRounds) return std::nullopt;
    Config config{};
    config.players = players;
    config.suits = whole("numSuits");
    config.deck = config.suits * whole("numRanks");
    config.hole_cards = whole("numHoleCards");
    config.is_limit = parameters.text("betting") == "limit";
    config.information_state = parameters.information_state;
    const std::string& raises = parameters.text("bettingAbstraction");
    config.raises = raises == "fc"      ? kNone
                    : raises == "fcpa"  ? kPot
                    : raises == "fchpa" ? kPotOrHalf
                                        : kAnySize;
    // OpenSpiel would list every limit raise as a second fold.
    if (config.is_limit && config.raises == kAnySize) return std::nullopt;

    const auto blinds = WholeNumbers(parameters, "blind", players, 0, kMostChips);
    const auto stacks = config.is_limit ? std::vector(players, INT32_MAX)
                                        : WholeNumbers(parameters, "stack", players, 0, kMostChips);
    const auto sizes = config.is_limit
                           ? WholeNumbers(parameters, "raiseSize", rounds, 0, kMostChips)
                           : std::vector(rounds, 1);
    const auto firsts = WholeNumbers(parameters, "firstPlayer", rounds, 1, players);
    const auto limits = WholeNumbers(parameters, "maxRaises", rounds, 255, 255);
    const auto boards = WholeNumbers(parameters, "numBoardCards", rounds, 0, 7);
    for (const auto* list : {&blinds, &stacks, &sizes, &firsts, &limits, &boards}) {
      if (list->empty()) return std::nullopt;
    }
    for (int player = 0; player < players; ++player) {
      config.blinds[player] = blinds[player];
      config.stacks[player] = stacks[player];
      if (blinds[player] >= stacks[player]) return std::nullopt;
    }
    if (!(config.big_blind = std::ranges::max(config.blinds))) return std::nullopt;
    for (int round = 0, cards = players * config.hole_cards; round < rounds; ++round) {
      if (!sizes[round]) return std::nullopt;
      config.rounds.push_back(
          {firsts[round] - 1, limits[round], sizes[round], cards += boards[round]});
    }
    config.num_actions = config.raises == kAnySize     ? std::ranges::max(stacks) + 1
                         : config.raises == kPotOrHalf ? 5
                         : config.is_limit             ? 3
                                                       : 4;
    config.longest = config.information_state ? LongestGame(config) : 0;
    config.first_views = KeptViews(players, players + 2 * config.deck + 2 * config.longest);
    for (int player = 0; player < players; ++player) config.first_views.Flip(player, player);
    return config;
  }

  explicit UniversalPoker(const Config& config)
      : config_(&config), views_(config.first_views), sizes_(config.longest) {}

  void Reset() {
    const Config& config = *config_;
    views_ = config.first_views;
    std::fill_n(sizes_.begin(), std::min(table_.length, config.longest), 0.f);
    table_ = {};
    table_.deck = (uint64_t{1} << config.deck) - 1;
    table_.unfolded = table_.active = (1u << config.players) - 1;
    table_.spent = config.blinds;
    for (int blind : config.blinds) table_.pot += blind;
    table_.bet = config.big_blind;
    StartRound(0);
  }

  uint64_t EvenOutcomes() const { return table_.deck; }

  void Apply(int action) {
    IsDealing() ? Deal(action) : Bet(action);
    ++table_.length;
  }

  int NumActions() const { return config_->num_actions; }

  int Turn(uint64_t* legal) const {
    if (IsDealing()) return kChance;
    if (table_.is_betting_over) return kTerminal;
    const Config& config = *config_;
    const int mover = table_.mover, least = LeastRaise(), stack = config.stacks[mover];
    legal[0] = (table_.spent[mover] < table_.bet) << kFoldHand | 1 << kCallBet;
    if (!MayRaise()) return mover;
    if (config.raises == kAnySize) {
      std::fill(legal + least / 64 + 1, legal + stack / 64 + 1, ~uint64_t{0});
      legal[least / 64] |= ~uint64_t{0} << least % 64;
      legal[stack / 64] &= ~uint64_t{0} >> (63 - stack % 64);
      return mover;
    }
    const int pot = RaiseSize(kRaisePot);
    if (config.is_limit || (least <= pot && pot <= stack)) {
      legal[0] |= 1 << kRaisePot | (config.raises == kPotOrHalf) << kRaiseHalfPot;
    }
    if (!config.is_limit && pot != stack) legal[0] |= 1 << kAllIn;
    return mover;
  }

  void Rewards(bool over, double* out) const {
    if (!over) return Zero(out, config_->players);
    if (!IsUncontested()) return Showdown(out);
    for (int player = 0; player < config_->players; ++player) {
      out[player] = (table_.unfolded >> player & 1 ? table_.pot : 0) - table_.spent[player];
    }
  }

  template <class Writer>
  void Observe(int player, Writer& out) const {
    if (config_->information_state && table_.length >= config_->longest) {
      Refuse("this hand has more moves than OpenSpiel's information state has room for");
    }
    views_.Write(player, out);
    for (float size : sizes_) out.Float(size);
    if (config_->information_state) return;
    for (int p = 0; p < config_->players; ++p) out.Float(static_cast<float>(table_.spent[p]));
  }

  void Redeal(int player, std::vector<Move>& history, Random& random) const {
    const int each = config_->hole_cards;
    const auto for_hidden_cards = [&](auto visit) {
      for (int i = 0; i < config_->players * each; ++i) {
        if (i / each != player) visit(history[i]);
      }
    };
    uint64_t unseen = table_.deck;
    for_hidden_cards([&](Move card) { unseen |= uint64_t{1} << card; });
    for_hidden_cards([&](Move& card) { card = DrawBit(unseen, random); });
  }

 private:
  // OpenSpiel's estimate, which sets the size of an information state.
  static int LongestGame(const Config& config) {
    const int players = config.players, rounds = static_cast<int>(config.rounds.size());
    const double stack = std::ranges::max(config.stacks), blind = config.big_blind;
    int raises = 0;
    if (config.raises == kAnySize) {
      raises = static_cast<int>((stack + blind - 1) / blind);
    } else if (config.raises != kNone) {
      const double growth = config.raises == kPot ? players : players / 2.0;
      for (double pot = blind * players; pot / players < stack; pot += pot * growth) ++raises;
    }
    return 1 + config.rounds.back().cards + players * rounds + raises * (players - 1);
  }

  bool IsDealing() const { return table_.dealt < config_->rounds[table_.round].cards; }

  bool IsUncontested() const { return std::has_single_bit(table_.unfolded); }

  bool MayRaise() const {
    return config_->raises != kNone && table_.raises < config_->rounds[table_.round].most_raises &&
           table_.moves + config_->players <= kMostMovesInRound &&
           !std::has_single_bit(table_.active) && table_.bet < config_->stacks[table_.mover];
  }

  int LeastRaise() const { return std::min(table_.least_raise, config_->stacks[table_.mover]); }
  int PotAfterCall() const { return table_.pot + table_.bet - table_.spent[table_.mover]; }

  // As an information state shows it. A limit raise has its fixed size whatever this says.
  int RaiseSize(int action) const {
    if (config_->raises == kAnySize) return action;
    if (action == kRaiseHalfPot) return table_.bet + (PotAfterCall() + 1) / 2;
    if (action == kAllIn) return config_->stacks[table_.mover];
    return config_->is_limit ? 0 : table_.bet + PotAfterCall();
  }

  void Deal(int card) {
    const Config& config = *config_;
    const uint64_t bit = uint64_t{1} << (card % config.suits * 16 + card / config.suits);
    table_.deck ^= uint64_t{1} << card;
    if (const int player = table_.dealt++ / config.hole_cards; player < config.players) {
      table_.hands[player] |= bit;
      views_.Flip(player, config.players + card);
    } else {
      table_.board |= bit;
      views_.FlipForAll(config.players + config.deck + card);
    }
  }

  void Bet(int action) {
    const Config& config = *config_;
    Table& table = table_;
    const int player = table.mover, size = action >= kRaisePot ? RaiseSize(action) : 0;
    if (table.length < config.longest) {
      const int at = config.players + 2 * config.deck + 2 * table.length;
      if (action == kCallBet || (action == kAllIn && config.raises != kAnySize))
        views_.FlipForAll(at);
      if (action >= kRaisePot) views_.FlipForAll(at + 1);
      sizes_[table.length] = static_cast<float>(size);
    }
    if (action >= kRaisePot) {
      if (config.is_limit) {
        table.bet += config.rounds[table.round].raise_size;
      } else {
        if (size < LeastRaise())
          Refuse("OpenSpiel offers half the pot here, but fails on so small a raise");
        table.least_raise = std::max(table.least_raise, 2 * size - table.bet);
        table.bet = size;
      }
      ++table.raises;
      table.callers = 0;
    }
    if (action == kFoldHand) {
      table.unfolded ^= 1u << player;
      table.active ^= 1u << player;
    } else {
      const int total = std::min(table.bet, config.stacks[player]);
      table.pot += total - std::exchange(table.spent[player], total);
      const bool is_all_in = total == config.stacks[player];
      table.callers += !is_all_in;
      table.active ^= unsigned{is_all_in} << player;
    }
    ++table.moves;
    const int active = std::popcount(table.active), last_round = int(config.rounds.size()) - 1;
    if (IsUncontested()) {
      table.is_betting_over = true;
    } else if (table.callers < active) {
      PassTurnTo(player + 1);
    } else if (active > 1 && table.round < last_round) {
      StartRound(table.round + 1);
    } else {
      table.is_betting_over = true;
      table.round = last_round;
    }
  }

  void StartRound(int round) {
    table_.round = round;
    table_.moves = table_.raises = table_.callers = 0;
    table_.least_raise = table_.bet + config_->big_blind;
    PassTurnTo(config_->rounds[round].first_player);
  }

  // Or to the next one who is active.
  void PassTurnTo(int player) {
    const unsigned later = table_.active >> player << player;
    table_.mover = std::countr_zero(later ? later : table_.active);
  }

  // Each level of what the players have spent is a pot of its own.
  [[OSV_NOINLINE]] void Showdown(double* out) const {
    const int players = config_->players;
    const auto& spent = table_.spent;
    int strengths[kMostPlayers];
    for (int p = 0; p < players; ++p) {
      strengths[p] = table_.unfolded >> p & 1 ? HandStrength(table_.hands[p] | table_.board) : -1;
      out[p] = strengths[p] < 0 ? -spent[p] : 0;
    }
    for (int paid = 0, level; paid < table_.bet; paid = level) {
      int best = 0, payers = 0, winners = 0;
      level = table_.bet;
      for (int p = 0; p < players; ++p) {
        if (spent[p] > paid)
          level = std::min(level, spent[p]), best = std::max(best, strengths[p]), ++payers;
      }
      for (int p = 0; p < players; ++p) winners += spent[p] > paid && strengths[p] == best;
      for (int p = 0; p < players; ++p) {
        if (spent[p] <= paid || strengths[p] < 0) continue;
        out[p] += strengths[p] == best ? double(level - paid) * (payers - winners) / winners
                                       : paid - level;
      }
    }
  }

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

[[maybe_unused]] static const bool kRegistered = RegisterKernel<UniversalPoker>("universal_poker");

}  // namespace osv::universal_poker
