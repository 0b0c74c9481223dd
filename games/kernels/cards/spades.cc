// One hand of partnership spades. Its cards go by suit, and by rank within a suit.
#include "kernels/cards/table.h"

namespace osv::spades {

using namespace cards;

constexpr int kTricks = 13, kNumBids = kTricks + 1;
constexpr Cards kSpades = LowBits(kTricks) << 3 * kTricks;

class Spades : public CardGame<Spades> {
 public:
  static constexpr int kPlayers = 4;
  struct Config {
    double mercy_threshold, win_threshold, bonus;
    int tricks_shown;
  };
  // OpenSpiel never reads `use_mercy_rule`. A threshold of zero turns that rule off.
  static std::optional<Config> Configure(const Parameters& given) {
    const int tricks_shown = static_cast<int>(given.at("num_tricks"));
    if (tricks_shown < 1 || tricks_shown > Table::kMostLastTricks) return std::nullopt;
    return Config{given.at("mercy_threshold"), given.at("win_threshold"),
                  given.at("win_or_loss_bonus"), tricks_shown};
  }

  explicit Spades(const Config& config) : config_(&config) {}
  void Reset() { *this = Spades(*config_); }
  int NumActions() const { return kFullDeck + kNumBids; }
  uint64_t EvenOutcomes() const { return table_.aside(); }
  void Apply(int action) { table_.aside() ? table_.Deal(action) : Act(action); }

  int Turn(uint64_t* legal) const {
    if (table_.aside()) return kChance;
    if (table_.num_tricks() == kTricks) return kTerminal;
    if (num_bids_ == kPlayers) {
      *legal = table_.Playable(Duty());
    } else {
      MarkBits(legal, kFullDeck, LowBits(kNumBids - bids_[table_.mover() ^ 2]));
    }
    return table_.mover();
  }

  [[OSV_NOINLINE]] void Score(double* out) const {
    for (int side : {0, 1}) out[side] = Points(side);
    for (int side : {0, 1}) {  // The second side is compared with the first one's bonus included.
      const double own = out[side], other = out[!side];
      if (own >= config_->win_threshold && own > other) {
        out[side] += config_->bonus;
      } else if (config_->mercy_threshold && own <= config_->mercy_threshold && own < other) {
        out[side] -= config_->bonus;
      }
    }
    std::copy_n(out, 2, out + 2);
  }

  [[OSV_NOINLINE]] View Show(int player) const {
    View view(162 + config_->tricks_shown * kPlayers * kFullDeck);
    view.OneHot((num_bids_ == kPlayers) + (table_.num_tricks() == kTricks), 2);
    for (int seat = 0; seat < kPlayers; ++seat) {
      view.Bits(seat < num_bids_ ? Bit(bids_[seat]) : 0, kNumBids);
    }
    view.Bits(table_.hand(player), kFullDeck);
    if (!table_.num_played()) return view;
    table_.ShowLastTricks(view, player, config_->tricks_shown);
    for (int seat = 0; seat < kPlayers; ++seat) view.OneHot(table_.won(seat), kTricks);
    return view;
  }

  void Redeal(int player, std::vector<Move>& history, Random& random) const {
    World world = table_.Redeal(table_.hand(player), random);
    world.WriteDeal(history.data(), kFullDeck, [](int i) { return i % kPlayers; });
  }

 private:
  // In OpenSpiel spades are never broken: only a hand of nothing else may lead one.
  Cards Duty() const { return table_.led() ? table_.led() : ~kSpades; }

  [[OSV_NOINLINE]] void Act(int action) {
    if (action >= kFullDeck) {
      bids_[num_bids_++] = action - kFullDeck;
      return table_.TurnOn();
    }
    table_.NoteDuty(Duty(), action);
    table_.Play(action, LowBits(kTricks) << action / kTricks * kTricks, kSpades, action);
  }

  int Points(int side) const {
    const int bid = bids_[side] + bids_[side + 2];
    const int bags = table_.won(side) + table_.won(side + 2) - bid;
    int points = bags < 0 ? -10 * bid : 10 * bid + bags - bags / 10 * 100;
    for (int seat : {side, side + 2}) {
      if (!bids_[seat]) points += table_.won(seat) ? -100 : 100;
    }
    return points;
  }

  const Config* config_;
  uint8_t bids_[kPlayers] = {}, num_bids_ = 0;
  Table table_{kPlayers, kFullDeck};
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Spades>("spades");

}  // namespace osv::spades
