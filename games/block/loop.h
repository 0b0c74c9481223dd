// The rules of an episode, for any Rules.
// open_spiel_vec/_engines/python/engine.py has the same rules in Python.
#pragma once

#include "base/memory.h"
#include "block/env.h"

namespace osv {

// The fields that the loop writes, each indexed by env.
struct Rows {
  const Columns& columns;
  const Setup& setup;
  size_t view_bytes, mask_bytes;

  uint8_t* info_state = columns.Get<uint8_t>("info_state", setup.views() * view_bytes);
  uint8_t* legal_mask = columns.Get<uint8_t>("legal_mask", setup.seats() * mask_bytes);
  uint8_t* final_views = columns.Get<uint8_t>("final_info_state", setup.num_players* view_bytes);
  uint64_t* legal_bits = columns.Get<uint64_t>("legal_bits", setup.seats() * setup.words());
  double* rewards = columns.Get<double>("rewards", setup.num_players);
  double* episode_returns = columns.Get<double>("episode_returns", setup.num_players);
  int32_t* current_player = columns.Get<int32_t>("current_player");
  int32_t* episode_lengths = columns.Get<int32_t>("episode_lengths");
  uint8_t* terminated = columns.Get<uint8_t>("terminated");
  uint8_t* truncated = columns.Get<uint8_t>("truncated");
  uint8_t* is_first = columns.Get<uint8_t>("is_first");
};

[[OSV_NOINLINE]] inline Rows BindRows(const Columns& columns, const Setup& setup,
                                      const std::optional<Packing>& packing) {
  const size_t actions = setup.num_actions;
  if (packing) return {columns, setup, packing->size, (actions + 7) / 8};
  return {columns, setup, setup.tensor_size * sizeof(float), actions};
}

[[noreturn, OSV_COLD]] inline void Blame(int env, const std::exception& error) {
  throw EnvFailure(env, error.what());
}

[[OSV_NOINLINE]] inline float* ScratchFloats(size_t size) {
  auto& floats = PerThread<std::vector<float>, Rows>();
  floats.resize(size);
  return floats.data();
}

template <Rules R>
class Loop final : public Block {
 public:
  using Config = typename R::Config;

  [[OSV_COLD]] Loop(Setup setup, Config config)
      : Block(std::move(setup)),
        configs_{std::make_shared<const Config>(std::move(config))},
        envs_(setup_.num_envs, Env<R>(*configs_[0])),
        returns_(setup_.num_envs * setup_.num_players),
        final_histories_(setup_.record ? setup_.num_envs : 0) {
    // Another release of OpenSpiel could give a game other sizes than these Rules would write.
    bool fits = envs_[0].position.NumActions() == setup_.num_actions;
    fits &= Players() == static_cast<size_t>(setup_.num_players) && Seats() == setup_.seats();
    if constexpr (WritesPacked<R>) fits &= OwnLayout().size == setup_.tensor_size;
    if (!fits)
      throw std::invalid_argument("the rules do not have the sizes that the game declares");
  }

  [[OSV_COLD]] ~Loop() override = default;

  [[OSV_COLD]] bool SetPacking(Packing packing) override {
    if constexpr (WritesPacked<R>) packs_directly_ = OwnLayout().runs == packing.runs;
    packing_ = std::move(packing);
    return packs_directly_;
  }

  void Step(const Columns& columns, Ids ids, const int64_t* actions) override {
    const Rows bound = Bind(columns);
    WithBestSimd([&]<class Simd>(Simd) {
      const Rows rows = bound;  // A local, so that byte stores cannot be thought to change it.
      size_t at = 0;
      ForEach(ids, [&](int id) {
        if (++at + 1 < ids.size()) LookAhead(rows, ids[at], actions[Seats()], ids[at + 1]);
        StepOne<Simd>(rows, id, actions);
        actions += Seats();
      });
    });
    if (setup_.streams) FinishStreaming();
  }

  void Reset(const Columns& columns, Ids ids) override {
    const Rows rows = Bind(columns);
    ForEach(ids, [&](int id) {
      Begin(rows, id);
      ShowAtRest(rows, id);
    });
  }

  bool Load(int id, const Root* root, const Episode& episode) override {
    Env<R>& env = envs_[id];
    env.player = kTerminal;
    env.history.clear();
    if (episode.exists) {
      const auto moves = std::span(episode.history).subspan(root ? root->moves_played : 0);
      if (!env.Begin(root)) return false;
      Narrow(std::span(episode.history).first(episode.history.size() - moves.size()), env.history);
      if (!env.Replay(setup_, moves)) return false;
      SettleAtRest(env, std::vector<uint64_t>(LegalWords()).data());
    }
    env.exists = episode.exists;
    env.length = episode.length;
    if ((env.ended = episode.ended)) env.player = kTerminal;
    std::copy_n(episode.returns.begin(), Players(), Returns(id));
    return true;
  }

  void Show(const Columns& columns, Ids ids) override {
    const Rows rows = Bind(columns);
    ForEach(ids, [&](int id) {
      if (envs_[id].player != kTerminal) SettleAtRest(envs_[id], Legal(rows, id));
      ShowAtRest(rows, id);
    });
  }

  std::unique_ptr<Saved> Save(const Columns& columns, Ids ids) const override {
    const Rows rows = Bind(columns);
    auto saved = std::make_unique<SavedEnvs<R>>();
    saved->configs = configs_;
    saved->envs.reserve(ids.size());
    saved->legal.reserve(ids.size() * LegalWords());
    ForEach(ids, [&](int id) {
      saved->envs.push_back(envs_[id]);
      saved->returns.insert(saved->returns.end(), Returns(id), Returns(id) + Players());
      saved->legal.insert(saved->legal.end(), Legal(rows, id), Legal(rows, id + 1));
    });
    return saved;
  }

  bool Restore(const Columns& columns, Ids ids, const Saved& any, Ids picks) override {
    const auto* saved = dynamic_cast<const SavedEnvs<R>*>(&any);
    if (!saved) return false;
    for (const auto& config : saved->configs) {
      if (!std::count(configs_.begin(), configs_.end(), config)) configs_.push_back(config);
    }
    const Rows rows = Bind(columns);
    auto next_pick = picks.begin();
    ForEach(ids, [&](int id) {
      const size_t pick = *next_pick++;
      envs_[id] = saved->envs.at(pick);
      std::copy_n(&saved->returns[pick * Players()], Players(), Returns(id));
      std::copy_n(&saved->legal[pick * LegalWords()], LegalWords(), Legal(rows, id));
      ShowAtRest(rows, id);
    });
    return true;
  }

  Dice& GetDice(int id) override { return envs_[id].dice; }
  Episode GetEpisode(int id) const override {
    return envs_[id].AsEpisode({Returns(id), Players()});
  }
  std::vector<int64_t> FinalHistory(int id) const override {
    return Widened(final_histories_.at(id));
  }
  void Observe(int id, int player, float* out) const override {
    FloatWriter<Portable> writer(out);
    envs_[id].position.Observe(player, writer);
  }

 private:
  size_t Players() const {
    if constexpr (HasFixedPlayers<R>) return R::kPlayers;
    return setup_.num_players;
  }
  size_t Seats() const { return MovesJointly<R> ? setup_.seats() : 1; }
  // In a short row, too many bytes lie in cache lines that it shares with its neighbours.
  bool Streams(size_t row_bytes) const { return setup_.streams && row_bytes >= 16 * kCacheLine; }
  size_t LegalWords() const { return Seats() * words_; }
  uint64_t* Legal(const Rows& rows, int id) const { return rows.legal_bits + id * LegalWords(); }
  double* Returns(int id) { return &returns_[id * Players()]; }
  const double* Returns(int id) const { return &returns_[id * Players()]; }

  Rows Bind(const Columns& columns) const { return BindRows(columns, setup_, packing_); }

  [[OSV_NOINLINE]] void SettleAtRest(Env<R>& env, uint64_t* legal) const {
    env.Settle(legal, LegalWords());
  }

  [[OSV_COLD]] LayoutWriter OwnLayout() const {
    Env<R> env(*configs_[0]);
    env.Begin(nullptr);
    SettleAtRest(env, std::vector<uint64_t>(LegalWords()).data());
    LayoutWriter layout;
    env.position.Observe(0, layout);
    return layout;
  }

  // Names the env in whatever `body` throws.
  template <class Body>
  static void ForEach(Ids ids, Body body) {
    for (int id : ids) {
      try {
        body(id);
      } catch (const std::exception& error) {
        Blame(id, error);
      }
    }
  }

  // An env's turn comes round only after all the others have pushed it out of the cache.
  void LookAhead(const Rows& rows, int next, int64_t action, int after_next) const {
    if constexpr (Prefetches<R>) {
      Prefetch(&envs_[after_next], 5 * kCacheLine);
      const Env<R>& env = envs_[next];
      env.position.Prefetch(action);
      Prefetch(env.history.data() + env.history.size());
      Prefetch(Legal(rows, next), LegalWords() * sizeof(uint64_t));
      if (packing_) Prefetch(rows.legal_mask + next * rows.mask_bytes, rows.mask_bytes);
    }
  }

  template <class Simd>
  void StepOne(const Rows& rows, int id, const int64_t* actions) {
    Env<R>& env = envs_[id];
    const bool plays = !env.ended;
    if (plays && env.player != kTerminal) {
      env.Play(setup_, actions);
      ++env.length;
      env.Settle(Legal(rows, id), LegalWords());
    } else if (!plays && setup_.autoreset != Autoreset::kDisabled) {
      Begin(rows, id);
    }
    Report(rows, id, plays);
    if (plays && env.ended) End<Simd>(rows, id);
    ShowPosition<Simd>(rows, id);
  }

  // Only a tiny game's episodes are short enough to gain from having their start and end inside
  // the step, and it would double the time that a large one takes to compile.
  static constexpr bool kIsTiny = sizeof(R) <= 32 && WritesPacked<R>;

  void Begin(const Rows& rows, int id) {
    const auto begin = [this, &rows, id](auto) {
      Zero(Returns(id), Players());
      setup_.deal ? Deal(id) : void(envs_[id].Begin(nullptr));
      envs_[id].Settle(Legal(rows, id), LegalWords());
    };
    if constexpr (kIsTiny) {
      begin(Portable{});
    } else {
      WithBestSimd(begin);
    }
  }

  [[OSV_NOINLINE]] void Deal(int id) {
    const Root root = setup_.deal(id, envs_[id].dice.Next());
    if (!envs_[id].Begin(&root)) throw std::runtime_error("these rules cannot take a deal");
  }

  template <class Simd>
  void End(const Rows& rows, int id) {
    const auto show = [this, &rows, id]<class Chosen>(Chosen) {
      uint8_t* out = rows.final_views + id * Players() * rows.view_bytes;
      Views<Chosen>(rows, envs_[id], 0, Players(), out);
    };
    if constexpr (kIsTiny) {
      show(Simd{});
    } else {
      RunApart(Simd{}, show);
    }
    if (setup_.record) final_histories_[id] = envs_[id].history;
    if (setup_.autoreset == Autoreset::kSameStep) Begin(rows, id);
  }

  // Writes rewards, totals and flags, and notes whether the episode ends here.
  void Report(const Rows& rows, int id, bool played) {
    Env<R>& env = envs_[id];
    const size_t players = Players();
    double* rewards = rows.rewards + id * players;
    if (played && env.exists) {
      env.position.Rewards(env.player == kTerminal, rewards);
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

  [[OSV_NOINLINE]] void ShowAtRest(const Rows& rows, int id) {
    Report(rows, id, /*played=*/false);
    WithBestSimd([this, &rows, id]<class Simd>(Simd) { ShowPosition<Simd>(rows, id); });
    if (setup_.streams) FinishStreaming();
  }

  template <class Simd>
  void ShowPosition(const Rows& rows, int id) {
    const Env<R>& env = envs_[id];
    uint64_t* legal = Legal(rows, id);
    if (env.player == kTerminal) Zero(legal, LegalWords());
    rows.current_player[id] = env.player;
    rows.is_first[id] = env.exists && !env.ended && !env.length;
    const size_t count = setup_.all_views ? Players() : 1;
    uint8_t* views = rows.info_state + id * count * rows.view_bytes;
    Views<Simd>(rows, env, setup_.all_views ? 0 : env.player, count, views);
    for (size_t seat = 0; seat < Seats(); ++seat, legal += words_) {
      uint8_t* mask = rows.legal_mask + (id * Seats() + seat) * rows.mask_bytes;
      if (packing_) {
        std::memcpy(mask, legal, rows.mask_bytes);
      } else if (Streams(rows.mask_bytes)) {
        StreamMask(Simd{}, mask, legal, rows.mask_bytes);
      } else {
        WriteMask<Simd>(mask, legal, setup_.num_actions);
      }
    }
  }

  // The views of `count` players from `first` on, or zeros if there is nothing to see.
  template <class Simd>
  void Views(const Rows& rows, const Env<R>& env, int first, int count, uint8_t* out) const {
    if (first < 0 || !env.exists) return void(std::memset(out, 0, count * rows.view_bytes));
    for (int player = first; player < first + count; ++player, out += rows.view_bytes) {
      if constexpr (WritesPacked<R>) {
        if (packs_directly_) {
          PackedWriter writer(*packing_, out);
          env.position.Observe(player, writer);
          continue;
        }
      }
      const bool is_staged = packing_ || Streams(rows.view_bytes);
      float* floats = is_staged ? ScratchFloats(setup_.tensor_size) : reinterpret_cast<float*>(out);
      FloatWriter<Simd> writer(floats);
      env.position.Observe(player, writer);
      if (packing_) {
        Pack(*packing_, floats, out);
      } else if (is_staged) {
        Stream(Simd{}, out, reinterpret_cast<uint8_t*>(floats), rows.view_bytes);
      }
    }
  }

  // The first is this block's. Positions restored from other blocks may point into the others.
  std::vector<std::shared_ptr<const Config>> configs_;
  const size_t words_ = setup_.words();
  std::optional<Packing> packing_;
  bool packs_directly_ = false;
  std::vector<Env<R>, HugePages<Env<R>>> envs_;
  std::vector<double> returns_;
  std::vector<std::vector<typename R::Move>> final_histories_;
};

}  // namespace osv
