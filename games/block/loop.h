// The rules of an episode, for any Rules.
// open_spiel_vec/_engines/python/engine.py has the same rules in Python.
#pragma once

#include "base/memory.h"
#include "block/env.h"
#include "block/rows.h"

namespace osv {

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
    bool fits = blank_.NumActions() == setup_.num_actions;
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

  // A few envs at a time go through each pass, while they are in the nearest cache. Each pass is a
  // short loop that is compiled once, and none has to guess which episodes end.
  void Step(const Columns& columns, Ids ids, const int64_t* actions) override {
    const Rows rows = Bind(columns);
    for (size_t at = 0; at < ids.size(); at += kTile) {
      const Ids tile = ids.subspan(at, std::min(kTile, ids.size() - at));
      Play(rows, ids.subspan(at), actions + at * Seats());
      int32_t room[kTile];
      if (const Ids ended = Ended(rows, tile, room); !ended.empty()) End(rows, ended);
      ShowPositions(rows, tile);
    }
    if (setup_.streams) FinishStreaming();
  }

  void Reset(const Columns& columns, Ids ids) override {
    const Rows rows = Bind(columns);
    ForEachEnv(ids, [&](int id) {
      Begin(rows, {&id, 1});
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
    ForEachEnv(ids, [&](int id) {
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
    ForEachEnv(ids, [&](int id) {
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
    ForEachEnv(ids, [&](int id) {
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
  // Rules that cannot write packed rows keep their position on the heap, and it may be large.
  static constexpr size_t kTile = WritesPacked<R> && sizeof(R) <= 256 ? 64 : 8;

  size_t Players() const {
    if constexpr (HasFixedPlayers<R>) return R::kPlayers;
    return setup_.num_players;
  }
  size_t Seats() const { return MovesJointly<R> ? setup_.seats() : 1; }
  // Where the Rules give a small constant, the loops over actions and words fall away.
  bool HasFewActions() const { return blank_.NumActions() <= 64; }
  size_t Words() const { return HasFewActions() ? 1 : words_; }
  size_t LegalWords() const { return Seats() * Words(); }
  // In a short row, too many bytes lie in cache lines that it shares with its neighbours.
  bool Streams(size_t row_bytes) const { return setup_.streams && row_bytes >= 16 * kCacheLine; }
  uint64_t* Legal(const Rows& rows, int id) const { return rows.legal_bits + id * LegalWords(); }
  double* Returns(int id) { return &returns_[id * Players()]; }
  const double* Returns(int id) const { return &returns_[id * Players()]; }

  Rows Bind(const Columns& columns) const { return BindRows(columns, setup_, packing_); }

  [[OSV_NOINLINE]] void SettleAtRest(Env<R>& env, uint64_t* legal) const {
    env.Settle(Portable{}, legal, LegalWords());
  }

  [[OSV_COLD]] LayoutWriter OwnLayout() const {
    Env<R> env(*configs_[0]);
    env.Begin(nullptr);
    SettleAtRest(env, std::vector<uint64_t>(LegalWords()).data());
    LayoutWriter layout;
    env.position.Observe(0, layout);
    return layout;
  }

  // An env's turn comes round only after all the others have pushed it out of the cache.
  void LookAhead(Ids ids, const int64_t* actions, size_t at) const {
    if (at + 4 < ids.size()) Prefetch(&envs_[ids[at + 4]], 6 * kCacheLine);
    if (at + 2 >= ids.size()) return;
    const Env<R>& env = envs_[ids[at + 2]];
    env.position.Prefetch(actions[(at + 2) * Seats()]);
    Prefetch(env.history.data() + env.history.size());
  }

  // Moves the envs of the first tile of `ids`. The others are only looked ahead to.
  void Play(const Rows& bound, Ids ids, const int64_t* actions) {
    WithBestSimd([=, this, &bound](auto simd) {
      const Rows rows = bound;
      const size_t words = LegalWords();
      const Ids tile = ids.first(std::min(kTile, ids.size()));
      Env<R>* const envs = envs_.data();
      const auto move = [&](Env<R>& env, size_t at) {
        ++env.length;
        env.Play(setup_, actions + at * Seats());
      };
      if constexpr (Prefetches<R>) {  // A large position is read sooner once its writes are done.
        ForEachEnv(tile, [&, next = size_t{0}](int id) mutable {
          const size_t at = next++;
          LookAhead(ids, actions, at);
          if (envs[id].player != kTerminal) move(envs[id], at);
        });
      }
      ForEachEnv(tile, [&, next = size_t{0}](int id) mutable {
        const size_t at = next++;
        Env<R>& env = envs[id];
        if constexpr (Prefetches<R>) {
          if (next < ids.size()) Prefetch(rows.legal_bits + ids[next] * words, 8 * words);
          if (packing_) Prefetch(rows.legal_mask + id * rows.mask_bytes, rows.mask_bytes);
        }
        if (env.player == kTerminal) [[unlikely]]
          return Rest(bound, id);
        if (!Prefetches<R>) move(env, at);
        env.Settle(simd, rows.legal_bits + id * words, words);
        Report(rows, id, env, /*played=*/true, /*exists=*/true);
      });
    });
  }

  // The step of an env in which nobody can move. Its ending may still have to be reported.
  [[OSV_NOINLINE]] void Rest(const Rows& rows, int id) {
    Env<R>& env = envs_[id];
    const bool played = !env.ended;
    if (!played && setup_.autoreset != Autoreset::kDisabled) Begin(rows, {&id, 1});
    Report(rows, id, env, played, env.exists);
  }

  void Begin(const Rows& rows, Ids ids) {
    WithBestSimd([this, &rows, ids](auto simd) {
      const bool deals = setup_.deal != nullptr;
      const size_t words = LegalWords();
      ForEachEnv(ids, [=, this, envs = envs_.data(), legal = rows.legal_bits](int id) {
        Zero(Returns(id), Players());
        deals ? Deal(id) : void(envs[id].Begin(nullptr));
        envs[id].Settle(simd, legal + id * words, words);
      });
    });
  }

  [[OSV_NOINLINE]] void Deal(int id) {
    const Root root = setup_.deal(id, envs_[id].dice.Next());
    if (!envs_[id].Begin(&root)) throw std::runtime_error("these rules cannot take a deal");
  }

  void End(const Rows& rows, Ids ids) {
    WriteViews(ids, /*for_all=*/true, rows.final_views, rows.view_bytes);
    for (int id : setup_.record ? ids : Ids{}) final_histories_[id] = envs_[id].history;
    if (setup_.autoreset == Autoreset::kSameStep) Begin(rows, ids);
  }

  // Writes rewards, totals and flags, and notes whether the episode ends here.
  void Report(const Rows& rows, int id, Env<R>& env, bool played, bool exists) {
    const int32_t length = env.length;
    const bool is_over = env.player == kTerminal;
    const size_t players = Players();
    const auto earn = [&](double* rewards, double* totals) {
      (played && exists) ? env.position.Rewards(is_over, rewards) : Zero(rewards, players);
      for (size_t p = 0; p < players; ++p) totals[p] = Returns(id)[p] + rewards[p];
      for (size_t p = 0; p < players; ++p) Returns(id)[p] = totals[p];
    };
    if constexpr (HasFixedPlayers<R>) {  // These stay in registers.
      double rewards[R::kPlayers], totals[R::kPlayers];
      earn(rewards, totals);
      std::memcpy(rows.rewards + id * players, rewards, sizeof rewards);
      std::memcpy(rows.episode_returns + id * players, totals, sizeof totals);
    } else {
      earn(rows.rewards + id * players, rows.episode_returns + id * players);
    }
    bool terminated = played & is_over, truncated = false;
    if (played && (!exists || length >= setup_.max_episode_steps)) [[unlikely]] {
      terminated &= exists;
      truncated = !terminated;
      env.player = kTerminal;
    }
    if (played) env.ended = terminated | truncated;
    rows.episode_lengths[id] = length;
    rows.terminated[id] = terminated;
    rows.truncated[id] = truncated;
  }

  [[OSV_NOINLINE]] void ShowAtRest(const Rows& rows, int id) {
    Report(rows, id, envs_[id], /*played=*/false, envs_[id].exists);
    ShowPositions(rows, {&id, 1});
    if (setup_.streams) FinishStreaming();
  }

  void ShowPositions(const Rows& bound, Ids ids) const {
    WithBestSimd([this, &bound, ids]<class Simd>(Simd) {
      const Rows rows = bound;
      const Env<R>* const envs = envs_.data();
      const size_t seats = Seats(), words = Words();
      const int actions = HasFewActions() ? blank_.NumActions() : setup_.num_actions;
      const bool packs = packing_.has_value(), streams = words > 1 && Streams(rows.mask_bytes);
      for (size_t id : ids) {
        const Env<R>& env = envs[id];
        uint64_t* legal = rows.legal_bits + id * seats * words;
        const int player = env.player;
        bool is_first = !env.length;
        if (player == kTerminal) [[unlikely]] {
          Zero(legal, seats * words);
          is_first &= env.exists && !env.ended;
        }
        rows.current_player[id] = player;
        rows.is_first[id] = is_first;
        for (size_t seat = id * seats; seat < (id + 1) * seats; ++seat, legal += words) {
          uint8_t* mask = rows.legal_mask + seat * rows.mask_bytes;
          if (packs) {
            std::memcpy(mask, legal, (actions + 7) / 8);
          } else if (streams) {
            StreamMask(Simd{}, mask, legal, actions);
          } else {
            WriteMask<Simd>(mask, legal, actions);
          }
        }
      }
    });
    WriteViews(ids, setup_.all_views, bound.info_state, bound.view_bytes);
  }

  // Each env's row of `field` gets every player's view or the mover's, or zeros if there is none.
  void WriteViews(Ids ids, bool for_all, uint8_t* field, size_t view_bytes) const {
    const size_t count = for_all ? Players() : 1, row_bytes = count * view_bytes;
    if constexpr (WritesPacked<R>) {
      if (packs_directly_) return Write</*kPacks=*/true>(ids, for_all, field, row_bytes);
    }
    if (!packing_ && !Streams(view_bytes)) return Write<false>(ids, for_all, field, row_bytes);
    const size_t size = setup_.tensor_size;
    float* const floats = ScratchFloats(count * size);
    ForEachEnv(ids, [&](int id) {
      uint8_t *staged = reinterpret_cast<uint8_t*>(floats), *row = field + id * row_bytes;
      Write<false>({&id, 1}, for_all, staged, /*row_bytes=*/0);
      if (!packing_) return StreamBytes(row, staged, row_bytes);
      for (size_t i = 0; i < count; ++i) Pack(*packing_, floats + i * size, row + i * view_bytes);
    });
  }

  // The same, as floats or in the Rules' own packing.
  template <bool kPacks>
  void Write(Ids ids, bool for_all, uint8_t* field, size_t row_bytes) const {
    WithBestSimd([=, this]<class Simd>(Simd) {
      const size_t size = kPacks ? packing_->size : setup_.tensor_size * sizeof(float);
      const int last = for_all ? static_cast<int>(Players()) - 1 : -1;
      ForEachEnv(ids, [=, this, envs = envs_.data()](int id) {
        [[maybe_unused]] const auto& packing = packing_;  // So that both forms use `this`.
        const Env<R>& env = envs[id];
        int player = last < 0 ? env.player : 0;
        uint8_t* out = field + id * row_bytes;
        if (player < 0 || !env.exists) [[unlikely]]
          return void(std::memset(out, 0, std::max(last + 1, 1) * size));
        for (;; out += size) {
          if constexpr (kPacks) {
            PackedWriter writer(*packing, out);
            env.position.Observe(player, writer);
          } else {
            FloatWriter<Simd> writer(reinterpret_cast<float*>(out));
            env.position.Observe(player, writer);
          }
          if (++player > last) return;
        }
      });
    });
  }

  // The first is this block's. Positions restored from other blocks may point into the others.
  std::vector<std::shared_ptr<const Config>> configs_;
  const R blank_{*configs_[0]};  // Asked for sizes, since another thread may be moving any env.
  const size_t words_ = setup_.words();
  std::optional<Packing> packing_;
  bool packs_directly_ = false;
  std::vector<Env<R>, HugePages<Env<R>>> envs_;
  std::vector<double> returns_;
  std::vector<std::vector<typename R::Move>> final_histories_;
};

}  // namespace osv
