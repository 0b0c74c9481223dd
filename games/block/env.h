// One env: a position, the moves that led to it, and its random stream.
#pragma once

#include <algorithm>

#include "base/bits.h"
#include "block/block.h"

namespace osv {

// These are apart from Env, so that the games with one type of move share them.
template <class Move>
[[OSV_NOINLINE]] std::vector<int64_t> Widened(const std::vector<Move>& moves) {
  return {moves.begin(), moves.end()};
}

template <class Move>
[[OSV_NOINLINE]] void Narrow(std::span<const int64_t> moves, std::vector<Move>& history) {
  history.assign(moves.begin(), moves.end());
}

template <Rules R>
struct Env : Progress {
  explicit Env(const typename R::Config& config) : position(config) {}

  // `actions` has one entry for each seat.
  void Play(const Setup& setup, const int64_t* actions) {
    if constexpr (MovesJointly<R>) {
      if (player == kSimultaneous) {
        history.insert(history.end(), actions, actions + setup.num_players);
        return position.ApplyJoint({actions, setup.seats()});
      }
      if (setup.simultaneous) actions += player;
    }
    Apply(static_cast<int>(*actions));
  }

  // Runs on to the next decision or the end, and writes the legal actions there.
  template <class Simd>
  void Settle([[maybe_unused]] Simd simd, uint64_t* legal, size_t words) {
    Zero(legal, words);
    while ((player = position.Turn(legal)) == kChance && HasChance<R>) {
      if constexpr (DealsEvenly<R>) {
        Apply(dice.DrawEvenly(simd, position));
      } else if constexpr (HasChance<R>) {
        Apply(dice.Draw(position));
      }
    }
  }

  bool Begin(const Root* root) {
    static_cast<Progress&>(*this) = {0, true, false, root != nullptr};
    history.clear();
    if (!root) return position.Reset(), true;
    if constexpr (LoadsRoots<R>) return position.Load(*root);
    return false;
  }

  // OpenSpiel accepts many illegal moves, so a history proves nothing until it has been checked.
  bool Replay(const Setup& setup, std::span<const int64_t> moves) {
    std::vector<uint64_t> legal(setup.seats() * setup.words());
    while (!moves.empty()) {
      Zero(legal.data(), legal.size());
      player = position.Turn(legal.data());
      const size_t count = player == kSimultaneous ? setup.seats() : 1;
      if (player == kTerminal || moves.size() < count) return false;
      for (size_t i = 0; i < count; ++i) {
        const size_t seat = setup.simultaneous && player >= 0 ? player : i;
        if (!Allows({&legal[seat * setup.words()], setup.words()}, moves[i])) return false;
      }
      player == kSimultaneous ? Play(setup, moves.data()) : Apply(static_cast<int>(moves[0]));
      moves = moves.subspan(count);
    }
    return true;
  }

  Episode AsEpisode(std::span<const double> returns) const {
    return {*this, {returns.begin(), returns.end()}, Widened(history)};
  }

  int32_t player = kTerminal;
  std::vector<typename R::Move> history;
  Dice dice;
  R position;

 private:
  void Apply(int action) {
    history.push_back(static_cast<typename R::Move>(action));
    position.Apply(action);
  }

  bool Allows(LegalSet legal, int64_t action) const {
    if constexpr (HasChance<R>) {
      if (player == kChance) {
        bool found = false;
        position.ForEachOutcome([&](int outcome, double) { found |= outcome == action; });
        return found;
      }
    }
    return Contains(legal, action) || (player == kSimultaneous && !Count(legal));
  }
};

template <Rules R>
struct SavedEnvs final : Saved {
  size_t size() const override { return envs.size(); }
  const Dice& GetDice(size_t index) const override { return envs.at(index).dice; }
  Episode GetEpisode(size_t index) const override {
    const size_t players = returns.size() / envs.size();
    return envs.at(index).AsEpisode({&returns[index * players], players});
  }
  std::unique_ptr<Walker> MakeWalker([[maybe_unused]] size_t index) const override {
    if constexpr (HasSecrets<R> && !Redeals<R>) {
      throw std::invalid_argument("a search would see what this game hides");
    } else {
      const Env<R>& env = envs.at(index);
      return env.player < 0 ? nullptr : std::make_unique<WalkerOf<R>>(env.position, env.history);
    }
  }
  std::unique_ptr<Line> MakeLine([[maybe_unused]] size_t index) const override {
    if constexpr (HasSecrets<R>) {
      throw std::invalid_argument("a search would see what this game hides");
    } else {
      const Env<R>& env = envs.at(index);
      return env.player < 0 ? nullptr : std::make_unique<LineOf<R>>(env.position);
    }
  }
  bool CanRedeal() const override { return Redeals<R>; }

  // The positions may point into these.
  std::vector<std::shared_ptr<const typename R::Config>> configs;
  std::vector<Env<R>> envs;
  std::vector<double> returns;
  std::vector<uint64_t> legal;  // In many games, finding these again costs many copies.
};

}  // namespace osv
