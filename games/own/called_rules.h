// Rules behind C function pointers, which open_spiel_vec/rules/_compiling.py makes with Numba.
// open_spiel_vec/rules/_plain.py makes the same checks, and has the words for each.
#pragma once

#include <cmath>
#include <functional>
#include <optional>

#include "base/memory.h"
#include "block/block.h"

namespace osv {

class CalledRules {
 public:
  using Move = int32_t;
  using Trail = std::vector<Move>;
  struct Config {
    // Plays the move of `last`, or resets if that is kTerminal. It then writes what the rules say
    // of the new position, and returns its mover, or no valid one if the rules raised.
    // For kRedeal, `actions` holds the player, and `chances` the draws.
    int64_t (*advance)(int64_t last, void* position, const int64_t* actions, void* legal,
                       void* chances, void* returns);
    // Zero if the rules raised, or if a binary tensor is none. The rules see a `copy`, since callers
    // observe more or less often and no change may last. `bits` gets a binary tensor packed.
    int64_t (*observe)(int64_t player, const void* position, void* copy, float* out, void* bits);
    // Says what goes wrong after these moves, with a redeal after so many by these draws, if any.
    std::function<std::string(const Trail&, size_t, const std::vector<double>&)> explain;
    int players, actions, draws, chance_outcomes, max_moves, max_chance_events;
    size_t tensor_size, position_bytes;
    bool simultaneous, zero_sum, binary;
    double min_utility, max_utility, tolerance;

    size_t seats = simultaneous ? players : 1;
    size_t words = (actions + 63) / 64;
    // Where each part of `data_` begins. The returns come first.
    size_t chances_at = players;
    size_t legal_at = chances_at + chance_outcomes;
    size_t paid_at = legal_at + (seats * actions + 7) / 8;
    size_t position_at = paid_at + players;
    size_t size = position_at + (position_bytes + 7) / 8;
    // Likewise in the room for a view, which begins with the bits.
    size_t copy_at = (tensor_size + 63) / 64;
    size_t floats_at = copy_at + size - position_at;
    size_t room = floats_at + (tensor_size + 1) / 2;
  };

  explicit CalledRules(const Config& config) : config_(&config), data_(config.size) {}
  int NumActions() const { return config_->actions; }

  void Reset() {
    std::ranges::fill(data_, 0.0);
    trail_.clear();
    redeal_.reset();
    mover_ = kTerminal;
    moves_ = chance_events_ = 0;
    Advance(nullptr);
  }

  void Prefetch(int) const {
    osv::Prefetch(data_.data(), std::min<size_t>(8 * data_.size(), 8 * kCacheLine));
    osv::Prefetch(trail_.data() + trail_.size());
  }

  void Apply(int action) {
    const int64_t wide = action;
    trail_.push_back(action);
    Advance(&wide);
  }

  [[OSV_NOINLINE]] void ApplyJoint(std::span<const int64_t> given) {
    auto& actions = PerThread<std::vector<int64_t>, CalledRules>();
    actions.assign(given.begin(), given.end());
    for (size_t seat = 0; seat < actions.size(); ++seat) {
      if (!CanMove(seat)) actions[seat] = 0;
    }
    trail_.insert(trail_.end(), actions.begin(), actions.end());
    Advance(actions.data());
  }

  int Turn(uint64_t* legal) const {
    const Config& config = *config_;
    if (mover_ >= 0) {
      MarkSeat(config.simultaneous ? mover_ : 0, legal);
    } else if (mover_ == kSimultaneous) {
      for (size_t seat = 0; seat < config.seats; ++seat) MarkSeat(seat, legal);
    }
    return mover_;
  }

  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    for (int outcome = 0; outcome < config_->chance_outcomes; ++outcome) {
      if (const double chance = data_[config_->chances_at + outcome]) visit(outcome, chance);
    }
  }

  void Rewards(bool, double* out) const {
    const bool counts = moves_ || mover_ == kTerminal;
    const double *now = data_.data(), *paid = counts ? now + config_->paid_at : now;
    if (config_->players == 2) {  // The loop reads both at once, and would wait for two stores.
      const double both[] = {now[0] - paid[0], now[1] - paid[1]};
      return void(std::memcpy(out, both, sizeof both));
    }
    for (int p = 0; p < config_->players; ++p) out[p] = now[p] - paid[p];
  }

  template <class Simd>
  void Observe(int player, FloatWriter<Simd>& writer) const {
    View(player, writer.Floats(config_->tensor_size), Room());
  }

  void Observe(int, LayoutWriter& writer) const {
    for (size_t i = 0; i < config_->tensor_size; ++i) {
      config_->binary ? writer.Bits(0, 1) : writer.Float(0);
    }
  }

  void Observe(int player, PackedWriter& writer) const {
    const Config& config = *config_;
    uint64_t* const room = Room();
    auto* const floats = reinterpret_cast<float*>(room + config.floats_at);
    View(player, floats, room);
    if (config.binary) return writer.Plane(room, static_cast<int>(config.tensor_size));
    for (size_t i = 0; i < config.tensor_size; ++i) writer.Float(floats[i]);
  }

 protected:
  // The mover must keep its turn, its legal actions and its view.
  [[OSV_NOINLINE]] void DealAnew(int player, uint64_t seed) {
    const Config& config = *config_;
    double* const data = data_.data();
    const auto look = [&] {
      std::pair seen{std::vector<uint64_t>(config.seats * config.words),
                     std::vector<float>(config.tensor_size)};
      Turn(seen.first.data());
      View(player, seen.second.data(), Room());
      return seen;
    };
    const auto before = look();
    redeal_ = {trail_.size(), seed};
    const int64_t seat = player;
    const int64_t mover = config.advance(kRedeal, data + config.position_at, &seat,
                                         data + config.legal_at, Draws().data(), data);
    if (mover != mover_ || !IsSound(mover) || look() != before) Fail();
  }

 private:
  static constexpr int kRedeal = -5;
  struct Redealing {
    size_t moves_before;
    uint64_t seed;
  };

  uint64_t* Room() const {
    auto& room = PerThread<std::vector<uint64_t>, CalledRules>();
    if (room.size() < config_->room) room.resize(config_->room);
    return room.data();
  }

  void View(int player, float* out, uint64_t* room) const {
    const Config& config = *config_;
    const double* position = data_.data() + config.position_at;
    if (!config.observe(player, position, room + config.copy_at, out, room)) Fail();
  }

  std::vector<double> Draws() const {
    std::vector<double> draws(redeal_ ? config_->draws : 0);
    Random random{redeal_ ? redeal_->seed : 0};
    for (double& draw : draws) draw = random.Uniform();
    return draws;
  }

  [[noreturn, OSV_NOINLINE]] void Fail() const {
    const size_t redealt_at = redeal_ ? redeal_->moves_before : 0;
    throw std::runtime_error(config_->explain(trail_, redealt_at, Draws()));
  }

  void Advance(const int64_t* actions) {
    const Config& config = *config_;
    double* const data = data_.data();
    if (mover_ == kChance) {
      ++chance_events_;
    } else if (mover_ != kTerminal && moves_++) {  // The first move also earns what came before it.
      for (int p = 0; p < config.players; ++p) data[config.paid_at + p] = data[p];
    }
    const int64_t mover = config.advance(mover_, data + config.position_at, actions,
                                         data + config.legal_at, data + config.chances_at, data);
    if (!IsSound(mover)) Fail();
    mover_ = static_cast<int>(mover);
  }

  bool IsSound(int64_t mover) const {
    const Config& config = *config_;
    double sum = 0;
    for (int p = 0; p < config.players; ++p) sum += data_[p];
    if (!std::isfinite(sum)) return false;
    if (mover >= 0 && mover < config.players) {
      return moves_ < config.max_moves && CanMove(config.simultaneous ? mover : 0);
    }
    if (mover == kTerminal) {
      const double low = config.min_utility, high = config.max_utility;
      const double slack = config.tolerance * std::max({1., -low, high});
      const auto is_within = [&](double own) { return own >= low - slack && own <= high + slack; };
      return std::all_of(&data_[0], &data_[config.players], is_within) &&
             (!config.zero_sum || std::abs(sum) <= slack);
    }
    if (mover == kChance) {
      double whole = 0, least = 0;
      ForEachOutcome([&](int, double chance) { whole += chance, least = std::min(least, chance); });
      return chance_events_ < config.max_chance_events && least >= 0 &&
             std::abs(whole - 1) <= config.tolerance;
    }
    bool can_move = false;
    for (size_t seat = 0; seat < config.seats; ++seat) can_move |= CanMove(seat);
    return mover == kSimultaneous && config.simultaneous && moves_ < config.max_moves && can_move;
  }

  // The bools of eight actions from `first` on, as bits. More data follows the last of them, so the
  // read stays inside `data_`.
  uint64_t EightActions(size_t seat, int first) const {
    const auto* bools = reinterpret_cast<const char*>(&data_[config_->legal_at]);
    uint64_t bytes;
    std::memcpy(&bytes, bools + seat * config_->actions + first, 8);
    const uint64_t bits = (bytes & 0x0101010101010101) * 0x0102040810204080 >> 56;
    return bits & ((1u << std::min(8, config_->actions - first)) - 1);
  }

  void MarkSeat(size_t seat, uint64_t* legal) const {
    for (int first = 0; first < config_->actions; first += 8) {
      legal[seat * config_->words + first / 64] |= EightActions(seat, first) << first % 64;
    }
  }

  bool CanMove(size_t seat) const {
    for (int first = 0; first < config_->actions; first += 8) {
      if (EightActions(seat, first)) return true;
    }
    return false;
  }

  const Config* config_;
  std::vector<double> data_;
  Trail trail_;  // The search keeps no history, and an error needs one.
  std::optional<Redealing> redeal_;
  int mover_ = kTerminal, moves_ = 0, chance_events_ = 0;
};

// Those of a game with the method `redeal`.
struct RedealtRules : CalledRules {
  using CalledRules::CalledRules;
  void Redeal(int player, Random& random) { DealAnew(player, random.Next()); }
};

std::shared_ptr<Block> MakeCalledBlock(const Setup& setup, CalledRules::Config config);

}  // namespace osv
