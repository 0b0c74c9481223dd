// One deal of contract bridge, with its cards played out. The declarer moves for the dummy.
#include "kernels/cards/table.h"

namespace osv::contract_bridge {

using namespace cards;

constexpr int kTricks = 13, kNumBids = 35, kStrains = 5, kNoTrump = 4;
constexpr int kPass = kFullDeck, kDouble = kPass + 1, kFirstBid = kPass + 3;
// Four for the passes before any bid, and for each bid four each for its maker and its doublers.
constexpr int kAuctionSize = 4 + 12 * kNumBids;

class Bridge : public CardGame<Bridge> {
 public:
  static constexpr int kPlayers = 4;
  struct Config {
    int dealer, tricks_shown, view_size;
    bool is_vulnerable[2];
  };
  static std::optional<Config> Configure(const Parameters& given) {
    const int dealer = static_cast<int>(given.at("dealer"));
    const int shown = static_cast<int>(given.at("num_tricks_in_observation"));
    const bool fits = dealer >= 0 && dealer < 4 && shown >= 1 && shown <= Table::kMostLastTricks;
    if (!fits || given.at("use_double_dummy_result")) return std::nullopt;
    Config config{dealer, shown, std::max(484, 155 + shown * kPlayers * kFullDeck), {}};
    config.is_vulnerable[dealer % 2] = given.at("dealer_vul");
    config.is_vulnerable[1 - dealer % 2] = given.at("non_dealer_vul");
    return config;
  }

  explicit Bridge(const Config& config) : config_(&config) {}
  void Reset() { *this = Bridge(*config_); }
  int NumActions() const { return kFirstBid + kNumBids; }
  uint64_t EvenOutcomes() const { return table_.aside(); }

  void Apply(int action) {
    if (!table_.aside()) return Act(action);
    table_.Deal(action);
    if (!table_.aside()) table_.TurnTo(config_->dealer);
  }

  int Turn(uint64_t* legal) const {
    if (table_.aside()) return kChance;
    if (passes_ == kPlayers || table_.num_tricks() == kTricks) return kTerminal;
    const int mover = table_.mover();
    if (IsInPlay()) {
      *legal = table_.Playable(table_.led());
      return Defends(mover) ? mover : declarer_;
    }
    const bool may_double = bid_ >= 0 && doublings_ == !Defends(mover);
    const uint64_t bids = LowBits(kNumBids) & ~LowBits(bid_ + 1);
    MarkBits(legal, kPass, 1 | uint64_t{may_double} << (1 + doublings_) | bids << 3);
    return mover;
  }

  [[OSV_NOINLINE]] void Score(double* out) const {
    if (bid_ < 0) return;
    const int surplus = DeclarerTricks() - 7 - bid_ / kStrains;
    const int points = surplus < 0 ? -Penalty(-surplus) : Reward(surplus);
    for (int seat = 0; seat < kPlayers; ++seat) out[seat] = Defends(seat) ? -points : points;
  }

  [[OSV_NOINLINE]] View Show(int player) const {
    View view(config_->view_size);
    table_.num_played() ? ShowPlay(view, player) : ShowAuction(view, player);
    return view;
  }

  void Redeal(int player, std::vector<Move>& history, Random& random) const {
    const Cards dummy = table_.num_played() ? table_.hand(declarer_ ^ 2) : 0;
    World world = table_.Redeal(table_.hand(player) | dummy, random);
    world.WriteDeal(history.data(), kFullDeck, [](int i) { return i % kPlayers; });
  }

 private:
  bool IsInPlay() const { return passes_ == 3 && bid_ >= 0; }
  bool Defends(int seat) const { return (seat ^ declarer_) & 1; }
  bool IsVulnerable() const { return config_->is_vulnerable[declarer_ % 2]; }
  int DeclarerTricks() const { return table_.won(declarer_) + table_.won(declarer_ ^ 2); }

  [[OSV_NOINLINE]] void Act(int action) {
    if (action >= kPass) return Call(action);
    const int strain = bid_ % kStrains;
    table_.Play(action, SuitOf(action), strain == kNoTrump ? 0 : SuitOf(strain), action);
  }

  void Call(int action) {
    const int mover = table_.mover();
    passes_ = action == kPass ? passes_ + 1 : 0;
    if (action >= kFirstBid) {
      bid_ = action - kFirstBid;
      doublings_ = 0;
      uint8_t& first = first_to_name_[mover % 2][bid_ % kStrains];
      if (!first) first = 1 + mover;
      declarer_ = first - 1;
    } else if (action != kPass) {
      doublings_ = action == kDouble ? 1 : 2;
    }
    if (action != kPass || bid_ < 0) {  // OpenSpiel shows the auction as if seat 0 had dealt.
      const int row = bid_ < 0 ? 0 : 1 + 3 * bid_ + doublings_;
      auction_[row / 8] |= uint32_t{1} << (row % 8 * 4 + ((mover - config_->dealer) & 3));
    }
    if (IsInPlay()) table_.TurnTo(declarer_);
    table_.TurnOn();
  }

  int Penalty(int missing) const {
    if (!doublings_) return missing * (IsVulnerable() ? 100 : 50);
    const int not_vulnerable = 200 * missing - 100 + 100 * std::max(0, missing - 3);
    return doublings_ * (IsVulnerable() ? 300 * missing - 100 : not_vulnerable);
  }

  int Reward(int overtricks) const {
    const int level = 1 + bid_ / kStrains, strain = bid_ % kStrains, each = strain < 2 ? 20 : 30;
    const int contract = (level * each + (strain == kNoTrump ? 10 : 0)) << doublings_;
    const int game = contract >= 100 ? (IsVulnerable() ? 500 : 300) : 50;
    const int slam = std::max(0, level - 5) * (IsVulnerable() ? 750 : 500);
    const int overtrick = doublings_ ? doublings_ * (IsVulnerable() ? 200 : 100) : each;
    return contract + game + slam + 50 * doublings_ + overtricks * overtrick;
  }

  void ShowAuction(View& view, int player) const {
    view.OneHot(IsInPlay(), 4);
    for (int side : {player % 2, 1 - player % 2}) view.OneHot(config_->is_vulnerable[side], 2);
    const uint32_t later_seats = 0x11111111u * (15 >> player);  // Each row turns to the viewer.
    for (int at = 0; at < kAuctionSize; at += 32) {
      const uint32_t rows = auction_[at / 32];
      view.Bits((rows >> player & later_seats) | (rows << (4 - player) & ~later_seats),
                std::min(32, kAuctionSize - at));
    }
    view.Bits(table_.hand(player), kFullDeck);
  }

  void ShowPlay(View& view, int player) const {
    view.Bits(table_.num_tricks() < kTricks ? Bit(2 + Defends(player)) : 0, 4);
    view.OneHot(bid_ / kStrains, kNumBids / kStrains);
    view.OneHot(bid_ % kStrains, kStrains);
    view.OneHot(doublings_, 3);
    view.OneHot((declarer_ - player) & 3, kPlayers);
    view.OneHot(IsVulnerable(), 2);
    view.Bits(table_.hand(player), kFullDeck);
    view.Bits(table_.hand(declarer_ ^ 2), kFullDeck);
    table_.ShowLastTricks(view, player, config_->tricks_shown);
    view.OneHot(DeclarerTricks(), kTricks);
    view.OneHot(table_.num_tricks() - DeclarerTricks(), kTricks);
  }

  const Config* config_;
  int8_t bid_ = -1;
  uint8_t doublings_ = 0, passes_ = 0, declarer_ = 0;
  uint8_t first_to_name_[2][kStrains] = {};  // One more than that seat of each side, or zero.
  uint32_t auction_[(kAuctionSize + 31) / 32] = {};
  Table table_{kPlayers, kFullDeck};
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Bridge>("bridge");

}  // namespace osv::contract_bridge
