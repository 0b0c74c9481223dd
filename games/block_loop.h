// The rules of an episode, for the bridge and for every kernel.
// open_spiel_vec/engines/python.py has the same rules in Python.
#pragma once

#include <algorithm>
#include <type_traits>

#include "block.h"
#include "bridge.h"
#include "legal.h"
#include "random.h"
#include "simd.h"

namespace osv {

template <class Rules>
class BlockLoop final : public Block {
 public:
  BlockLoop(Setup setup, typename Rules::Config config)
      : Block(std::move(setup)),
        config_(std::move(config)),
        returns_(setup_.num_envs * setup_.num_players) {
    envs_.reserve(setup_.num_envs);
    for (size_t i = 0; i < setup_.num_envs; ++i) envs_.emplace_back(config_);
  }

  void Seed(int id, uint64_t key) override { envs_[id].random.state = key; }

  void Reset(const Rows& rows, int id, const Start* start) override {
    WithBestSimd([&]<class Simd>(Simd) {
      Blame(id, [&] {
        Begin(rows, id, start);
        Report(rows, id, /*played=*/false);
        Show<Simd>(rows, id);
      });
    });
  }

  void Step(const Rows& lent, std::span<const int32_t> ids, const int64_t* actions) override {
    WithBestSimd([&]<class Simd>(Simd) {
      const Rows rows = lent;  // A local, so that byte stores cannot be thought to change it.
      for (int id : ids) {
        Blame(id, [&] { StepOne<Simd>(rows, id, actions); });
        actions += Seats();
      }
    });
  }

  void Inherit(int id, bool ended, int32_t length, const double* returns) override {
    envs_[id].ended = ended;
    envs_[id].length = length;
    std::copy_n(returns, setup_.num_players, Returns(id));
  }

  Episode GetEpisode(int id) const override {
    const Env& env = envs_[id];
    Episode episode{env.exists, env.from_start, env.game_draw, {}};
    if (env.guest) {
      episode.moves.assign(env.guest->moves.begin(), env.guest->moves.end());
    } else {
      episode.moves.assign(env.own.moves.begin(), env.own.moves.end());
    }
    return episode;
  }

 private:
  static constexpr bool kIsBridge = std::is_same_v<Rules, Bridge>;

  template <class R>
  struct Playing {
    explicit Playing(const typename R::Config& config) : rules(config) {}
    std::vector<typename R::Move> moves;
    R rules;
  };

  struct Env {
    explicit Env(const typename Rules::Config& config) : own(config) {}
    Random random;
    int32_t length = 0;
    int32_t player = kTerminal;
    bool exists = false;  // False before the first reset, and after an inherited episode.
    bool ended = true;    // The ending was reported, and the env waits for a reset.
    bool from_start = false;
    uint64_t game_draw = 0;
    // Plays an episode whose start position the kernel cannot represent.
    std::unique_ptr<Playing<Bridge>> guest;
    Playing<Rules> own;
  };

  // Known at compile time for a kernel, which unrolls the loops over players.
  size_t Players() const { return kIsBridge ? setup_.num_players : 2; }
  size_t Seats() const { return kIsBridge ? setup_.seats() : 1; }

  // For one or two values, a call to memset would cost as much as a small game's move.
  template <class T>
  static void Zero(T* values, size_t count) {
    if (count > 2) return void(std::fill_n(values, count, T{}));
    values[0] = values[count - 1] = T{};
  }

  template <class Body>
  static void Blame(int id, Body body) {
    try {
      body();
    } catch (const std::exception& error) {
      throw EnvFailure(id, error.what());
    }
  }

  template <class Body>
  static void Visit(Env& env, Body body) {
    if constexpr (!kIsBridge) {
      if (env.guest) [[unlikely]] return body(*env.guest);
    }
    body(env.own);
  }

  double* Returns(int id) { return &returns_[id * Players()]; }
  size_t LegalWords() const { return Seats() * words_; }
  void ClearLegal(uint64_t* legal) const { Zero(legal, LegalWords()); }
  uint64_t* Legal(const Rows& rows, int id) const { return rows.legal_bits + id * LegalWords(); }

  template <class Simd>
  void StepOne(const Rows& rows, int id, const int64_t* actions) {
    Env& env = envs_[id];
    if (env.ended) {
      if (setup_.autoreset != Autoreset::kDisabled) Begin(rows, id, nullptr);
      Report(rows, id, /*played=*/false);
    } else {
      if (env.player != kTerminal) Play(rows, id, actions);
      Report(rows, id, /*played=*/true);
      if (env.ended) {
        ShowAll<Simd>(env, rows.final_info_state + id * Players() * setup_.tensor_size);
        if (setup_.autoreset == Autoreset::kSameStep) Begin(rows, id, nullptr);
      }
    }
    Show<Simd>(rows, id);
  }

  void Begin(const Rows& rows, int id, const Start* start) {
    Env& env = envs_[id];
    env.exists = true;
    env.ended = false;
    env.from_start = start != nullptr;
    env.length = 0;
    env.own.moves.clear();
    env.guest.reset();
    Zero(Returns(id), Players());
    if (start) {
      Load(env, *start, Legal(rows, id));
    } else if constexpr (kIsBridge) {
      if (setup_.load_seeded) {
        env.own.rules.Reset(*setup_.load_seeded(id, env.game_draw = env.random.Next()));
      } else {
        env.own.rules.Reset(*setup_.game);
      }
    } else {
      env.own.rules.Reset();
    }
    Settle(rows, id);
  }

  [[gnu::noinline]] void Load(Env& env, const Start& start, [[maybe_unused]] uint64_t* scratch) {
    if constexpr (kIsBridge) {
      env.own.rules.Load(*start.state);
    } else if (!Replay(env.own.rules, start, scratch)) {
      env.guest = std::make_unique<Playing<Bridge>>(setup_);
      env.guest->rules.Load(*start.state);
    }
  }

  static uint64_t ChanceOutcomes([[maybe_unused]] const Rules& rules) {
    if constexpr (requires { rules.ChanceOutcomes(); }) return rules.ChanceOutcomes();
    return 0;
  }

  bool Replay(Rules& rules, const Start& start, uint64_t* legal) const {
    rules.Reset();
    if (!start.root.empty()) {
      if constexpr (requires { rules.Load(start.root); }) {
        if (!rules.Load(start.root)) return false;
      } else {
        return false;
      }
    }
    // OpenSpiel accepts many illegal moves, so a history proves nothing by itself.
    for (int64_t action : start.history) {
      if (const uint64_t outcomes = ChanceOutcomes(rules)) {
        if (!Contains({&outcomes, 1}, action)) return false;
      } else {
        ClearLegal(legal);
        if (rules.Turn(legal) == kTerminal) return false;
        if (!Contains({legal, LegalWords()}, action)) return false;
      }
      rules.Apply(static_cast<int>(action));
    }
    return true;
  }

  void Play(const Rows& rows, int id, const int64_t* actions) {
    Env& env = envs_[id];
    Visit(env, [&]<class R>(Playing<R>& game) {
      if constexpr (std::is_same_v<R, Bridge>) {
        game.rules.Apply(actions, game.moves);
      } else {
        game.moves.push_back(static_cast<typename R::Move>(*actions));
        game.rules.Apply(static_cast<int>(*actions));
      }
    });
    ++env.length;
    Settle(rows, id);
  }

  // Runs on to the next decision or the end, and writes the legal actions there.
  void Settle(const Rows& rows, int id) {
    Env& env = envs_[id];
    uint64_t* legal = Legal(rows, id);
    ClearLegal(legal);
    Visit(env, [&]<class R>(Playing<R>& game) {
      if constexpr (std::is_same_v<R, Bridge>) {
        game.rules.ResolveChance(env.random, game.moves);
      } else {
        while (const uint64_t outcomes = ChanceOutcomes(game.rules)) {
          game.moves.push_back(static_cast<typename R::Move>(env.random.PickEvenly(outcomes)));
          game.rules.Apply(game.moves.back());
        }
      }
      env.player = game.rules.Turn(legal);
    });
  }

  // Writes rewards, totals and flags, and notes whether the episode ends here.
  void Report(const Rows& rows, int id, bool played) {
    Env& env = envs_[id];
    const size_t players = Players();
    double* rewards = rows.rewards + id * players;
    if (played && env.exists) {
      Visit(env, [&](auto& game) { game.rules.Rewards(rewards); });
    } else {
      Zero(rewards, players);
    }
    for (size_t p = 0; p < players; ++p) {
      rows.episode_returns[id * players + p] = Returns(id)[p] += rewards[p];
    }
    const bool at_limit = env.length >= setup_.max_episode_steps;
    const bool terminated = played && env.exists && env.player == kTerminal;
    const bool truncated = played && !terminated && (at_limit || !env.exists);
    rows.episode_lengths[id] = env.length;
    rows.terminated[id] = terminated;
    rows.truncated[id] = truncated;
    if (terminated || truncated) {
      env.ended = true;
      env.player = kTerminal;
    }
  }

  template <class Simd>
  void ShowAll(Env& env, float* out) {
    for (int p = 0; p < static_cast<int>(Players()); ++p) {
      View<Simd>(env, env.exists ? p : kTerminal, out + p * setup_.tensor_size);
    }
  }

  template <class Simd>
  void View(Env& env, int player, float* out) {
    if (player < 0) return void(std::fill_n(out, setup_.tensor_size, 0.f));
    Visit(env, [&](auto& game) { game.rules.template Observe<Simd>(player, out); });
  }

  template <class Simd>
  void Show(const Rows& rows, int id) {
    Env& env = envs_[id];
    uint64_t* legal = Legal(rows, id);
    if (env.player == kTerminal) ClearLegal(legal);
    rows.current_player[id] = env.player;
    float* view = rows.info_state + id * setup_.views() * setup_.tensor_size;
    if (setup_.all_views) {
      ShowAll<Simd>(env, view);
    } else {
      View<Simd>(env, env.player, view);
    }
    for (size_t seat = 0; seat < Seats(); ++seat) {
      WriteMask<Simd>(rows.legal_mask + (id * Seats() + seat) * setup_.num_actions,
                      legal + seat * words_, setup_.num_actions);
    }
  }

  const typename Rules::Config config_;
  const size_t words_ = setup_.words();
  std::vector<Env> envs_;
  std::vector<double> returns_;
};

}  // namespace osv
