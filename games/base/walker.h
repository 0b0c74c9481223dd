// A position behind virtual calls, so that one compiled search serves every kind of Rules.
#pragma once

#include <vector>

#include "base/bits.h"
#include "base/random.h"
#include "base/rules.h"

namespace osv {

// What a walker has read off its position. A thread needs only one.
struct Reading {
  Reading(int num_players, int num_actions)
      : legal((num_actions + 63) / 64), rewards(num_players), totals(legal.size()) {}

  std::vector<uint64_t> legal;
  std::vector<double> rewards;
  std::vector<int32_t> totals;  // Room for `Pick`.
};

struct Playout {
  static constexpr int kMostMoves = 10'000;  // Random play may never end a game.
  bool has_rewards_on_the_way = true;
  double discount = 1;
};

// Walks from a root, which must outlive it, along moves that are known to be legal.
class Walker {
 public:
  virtual ~Walker() = default;

  virtual void Follow(bool from_root, std::span<const int> moves) = 0;
  // The mover. Unless that is chance, it reads the legal actions and the rewards too.
  virtual int Read(Reading& reading) const = 0;
  // The chance outcome that lies `fraction` of the way through their probabilities.
  virtual int Outcome(double fraction) const = 0;
  virtual void Observe(int player, float* out) const = 0;
  // Plays on at random from the decision that was just read, and adds the rewards to `returns`.
  virtual void PlayOut(const Playout& how, Random& random, Reading& reading, float* returns) = 0;
  // Goes to a world that the root's mover, `player`, cannot tell from the root.
  virtual void Redeal(int player, Random& random) = 0;
  // After `Redeal`: goes back to the game's start, and returns the moves that lead to that world.
  // If the Rules cannot say, it returns none and stays.
  virtual std::vector<int> Rewind() = 0;
};

template <Rules R>
class WalkerOf final : public Walker {
 public:
  explicit WalkerOf(const R& root, std::span<const typename R::Move> history = {})
      : root_(root), position_(root), history_(history) {}

  void Follow(bool from_root, std::span<const int> moves) override {
    if (from_root) position_ = root_;
    for (int move : moves) position_.Apply(move);
  }

  int Read(Reading& reading) const override {
    int player;
    WithBestSimd([&](auto) { player = Turn(reading); });
    if (player != kChance) position_.Rewards(player == kTerminal, reading.rewards.data());
    return player;
  }

  int Outcome(double fraction) const override {
    if constexpr (HasChance<R>) return OutcomeAt(position_, fraction);
    throw std::runtime_error("a game without chance reached a chance node");
  }

  void Observe(int player, float* out) const override {
    WithBestSimd([&]<class Simd>(Simd) {
      FloatWriter<Simd> writer(out);
      position_.Observe(player, writer);
    });
  }

  void PlayOut(const Playout& how, Random& stream, Reading& reading, float* returns) override {
    WithBestSimd([&]<class Simd>(Simd) {
      Random random{stream.Next()};
      int action = Pick<Simd>(reading.legal, random.Uniform(), reading.totals.data());
      double weight = 1;
      for (int moves = 0; moves < Playout::kMostMoves; ++moves) {
        position_.Apply(action);
        const int player = RandomTurn<Simd>(random.Uniform(), reading, action);
        if (player == kChance || (player != kTerminal && !how.has_rewards_on_the_way)) {
          if (player != kChance) weight *= how.discount;
          continue;
        }
        position_.Rewards(player == kTerminal, reading.rewards.data());
        for (size_t p = 0; p < reading.rewards.size(); ++p) {
          returns[p] += static_cast<float>(weight * reading.rewards[p]);
        }
        if (player == kTerminal) return;
        weight *= how.discount;
      }
    });
  }

  void Redeal([[maybe_unused]] int player, [[maybe_unused]] Random& random) override {
    if constexpr (RedealsHistory<R>) {
      redealt_.assign(history_.begin(), history_.end());
      root_.Redeal(player, redealt_, random);
      position_.Reset();
      for (int move : redealt_) position_.Apply(move);
    } else if constexpr (RedealsInPlace<R>) {
      position_ = root_;
      position_.Redeal(player, random);
    } else {
      throw std::runtime_error("these rules cannot deal anew what a seat does not know");
    }
  }

  std::vector<int> Rewind() override {
    if constexpr (RedealsHistory<R>) position_.Reset();
    return {redealt_.begin(), redealt_.end()};
  }

 private:
  int Turn(Reading& reading) const {
    Zero(reading.legal.data(), reading.legal.size());
    return position_.Turn(reading.legal.data());
  }

  template <class Simd>
  int RandomTurn(double fraction, Reading& reading, int& action) const {
    int player;
    if constexpr (PicksMoves<R>) {
      player = position_.PickMove(fraction, action);
    } else if ((player = Turn(reading)) >= 0) {
      action = Pick<Simd>(reading.legal, fraction, reading.totals.data());
    }
    if (HasChance<R> && player == kChance) action = Outcome(fraction);
    return player;
  }

  const R& root_;
  R position_;
  std::span<const typename R::Move> history_;  // The moves that led to the root.
  std::vector<typename R::Move> redealt_;
};

}  // namespace osv
