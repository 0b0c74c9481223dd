// Backgammon. Each player counts places for itself: 0 is the point next to bearing off, 23 the
// furthest, and 24 the bar. An action moves two checkers, so a double takes two actions.
#include "kernels/kernel.h"

namespace osv::backgammon {

using Places = uint32_t;

constexpr int kPoints = 24, kBar = 24, kNoMove = 25;
constexpr int kCheckers = 15, kHomePoints = 6;

constexpr Places At(int place) { return Places{1} << place; }
int Opposite(int point) { return kPoints - 1 - point; }

// Between a player's own count and OpenSpiel's, which is player 1's. It works both ways.
int Renumber(int player, int place) { return player || place >= kBar ? place : Opposite(place); }

// The low and the high die of each chance outcome. Unequal dice come twice in a row.
constexpr auto kRolls = [] {
  std::array<std::array<uint8_t, 2>, 36> rolls{};
  auto next = rolls.begin();
  for (uint8_t low = 1; low <= 6; ++low) {
    for (uint8_t high = low + 1; high <= 6; ++high, next += 2) next[0] = next[1] = {low, high};
  }
  for (uint8_t die = 1; die <= 6; ++die) *next++ = {die, die};
  return rolls;
}();

// The places from which a checker can play `die`.
Places Starts(Places held, Places closed, int die) {
  const Places free_to_move = held & At(kBar) ? At(kBar) : held;
  const Places starts = free_to_move & ~closed << die;
  if (held >= At(kHomePoints)) return starts;
  // A die that is higher than every checker bears off the furthest.
  return starts | (held < At(die) ? std::bit_floor(held) : held & At(die - 1));
}

void Allow(uint64_t* legal, unsigned action) { legal[action / 64] |= uint64_t{1} << action % 64; }

// How a point shows its checkers: whether it has one, two or three, and how many more than three.
template <class Value>
constexpr auto kShown = [] {
  std::array<std::array<Value, 4>, kCheckers + 1> shown{};
  for (int count = 1; count <= kCheckers; ++count) {
    shown[count][std::min(count - 1, 3)] = static_cast<Value>(std::max(count - 3, 1));
  }
  return shown;
}();

// Each branch makes one store of all four values.
template <class Writer>
void ShowPoint(int count, Writer& out) {
  if constexpr (requires { out.Floats(4); }) {
    std::memcpy(out.Floats(4), &kShown<float>[count], 4 * sizeof(float));
  } else {
    const auto bytes = std::bit_cast<uint32_t>(kShown<uint8_t>[count]);
    for (int i = 0; i < 4; ++i) out.Small(bytes >> 8 * i & 255);
  }
}

class Backgammon {
 public:
  using Move = uint16_t;
  static constexpr int kPlayers = 2;
  // An action's digits are the two starting places, and then whether the low die goes first.
  static constexpr int kBase = 26, kLowFirst = kBase * kBase;
  struct Config {
    int highest_stake, max_turns;
  };

  static std::optional<Config> Configure(const Parameters& parameters) {
    static const std::map<std::string, int> kHighestStakes = {
        {"winloss_scoring", 1}, {"enable_gammons", 2}, {"full_scoring", 3}};
    const auto scoring = kHighestStakes.find(parameters.text("scoring_type"));
    if (scoring == kHighestStakes.end() || parameters.at("hyper_backgammon")) return std::nullopt;
    return Config{scoring->second, static_cast<int>(parameters.at("max_player_turns"))};
  }

  explicit Backgammon(const Config& config) : config_(config) {}

  void Reset() {
    *this = Backgammon(config_);
    for (int player : {0, 1}) {
      for (auto [point, checkers] : {std::pair{23, 2}, {12, 5}, {7, 3}, {5, 5}}) {
        Add(player, point, checkers);
      }
    }
  }

  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    const int rolls = turns_ < 0 ? 30 : 36;  // The doubles come last, and cannot open a game.
    const double probability = 1.0 / rolls;
    for (int roll = 0; roll < rolls; ++roll) visit(roll, probability);
  }

  void Apply(int action) {
    if (!low_) return Roll(action);
    const bool low_first = action >= kLowFirst;
    const int first = action % kBase, second = action / kBase % kBase;
    MoveChecker(Renumber(mover_, first), low_first ? low_ : high_);
    MoveChecker(Renumber(mover_, second), low_first ? high_ : low_);
    turns_ += !second_half_;
    second_half_ = !second_half_ && low_ == high_ && second != kNoMove;
    if (second_half_) return;
    low_ = high_ = 0;
    mover_ = !mover_;
  }

  int NumActions() const { return 2 * kLowFirst; }

  int Turn(uint64_t* legal) const {
    if (turns_ > config_.max_turns || !sides_[0].held || !sides_[1].held) return kTerminal;
    if (!low_) return kChance;
    bool plays_both = ListPairs(high_, low_, 0, legal);
    if (low_ != high_) plays_both |= ListPairs(low_, high_, kLowFirst, legal);
    if (plays_both) return mover_;

    // The high die alone, or else the low die alone, or else a pass.
    const Side& side = sides_[mover_];
    const Places by_high = Starts(side.held, side.closed, high_);
    const Places starts = by_high ? by_high : Starts(side.held, side.closed, low_);
    ForEachBit(starts ? starts : At(kNoMove), [&](int first) {
      Allow(legal, (by_high ? 0 : kLowFirst) + Renumber(mover_, first) + kBase * kNoMove);
    });
    return mover_;
  }

  void Rewards(bool over, double* out) const { ZeroSum(over ? Stake(0) - Stake(1) : 0, out); }

  template <class Writer>
  void Observe(int player, Writer& out) const {
    for (int owner : {player, 1 - player}) {
      const uint8_t* counts = sides_[owner].counts;
      const int first = Renumber(owner, 0), step = owner ? 1 : -1;
      for (int point = 0; point < kPoints; ++point) ShowPoint(counts[first + step * point], out);
    }
    for (int owner : {player, 1 - player}) {
      out.Small(sides_[owner].counts[kBar]);
      out.Small(sides_[owner].borne_off);
      out.Small(low_ && mover_ == owner);
    }
    out.Small(low_);
    out.Small(high_);
  }

 private:
  struct Side {
    Places held = 0;
    Places closed = 0;  // Where the opponent has two checkers or more.
    uint8_t counts[kPoints + 1] = {};
    uint8_t borne_off = 0;
  };

  void Add(int player, int place, int checkers) {
    Side &ours = sides_[player], &theirs = sides_[!player];
    const int count = ours.counts[place] += checkers;
    ours.held = (ours.held & ~At(place)) | (count > 0) << place;
    const Places opposite = At(kPoints - 1) >> place;  // Nothing, for the bar.
    theirs.closed = (theirs.closed & ~opposite) | (count > 1) * opposite;
  }

  void Roll(int outcome) {
    if (turns_ < 0) {
      turns_ = 0;
      mover_ = outcome % 2;
    }
    low_ = kRolls[outcome][0];
    high_ = kRolls[outcome][1];
  }

  void MoveChecker(int from, int die) {
    if (from == kNoMove) return;
    Add(mover_, from, -1);
    const int to = from - die;
    if (to < 0) return void(++sides_[mover_].borne_off);
    Add(mover_, to, 1);
    if (sides_[!mover_].counts[Opposite(to)]) {
      Add(!mover_, Opposite(to), -1);
      Add(!mover_, kBar, 1);
    }
  }

  // Allows each way to play both dice in this order, and says whether there is one. A hit opens and
  // closes no point, so only the mover's own checkers need to be followed.
  bool ListPairs(int first_die, int second_die, int offset, uint64_t* legal) const {
    const Side& side = sides_[mover_];
    Places any = 0;
    ForEachBit(Starts(side.held, side.closed, first_die), [&](int first) {
      const Places emptied = (side.counts[first] == 1) << first;
      const Places held = (side.held ^ emptied) | At(first) >> first_die;
      const Places seconds = Starts(held, side.closed, second_die);
      any |= seconds;
      ForEachBit(seconds, [&](int second) {
        Allow(legal, offset + Renumber(mover_, first) + kBase * Renumber(mover_, second));
      });
    });
    return any;
  }

  // What the player has won: nothing, a game, a gammon or a backgammon.
  int Stake(int player) const {
    if (sides_[player].held) return 0;
    const Side& loser = sides_[!player];
    const int stake = loser.borne_off ? 1 : loser.held < At(kPoints - kHomePoints) ? 2 : 3;
    return std::min(stake, config_.highest_stake);
  }

  Config config_;
  Side sides_[2];
  int turns_ = -1;  // The opening roll makes it zero.
  uint8_t mover_ = 0;
  uint8_t low_ = 0, high_ = 0;  // Zeros until the dice are rolled.
  bool second_half_ = false;    // Of a double.
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Backgammon>("backgammon");

}  // namespace osv::backgammon
