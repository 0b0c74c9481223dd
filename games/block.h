// A block of envs, as the bindings and the thread pool see it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace open_spiel {
class Game;
class State;
}  // namespace open_spiel

namespace osv {

inline constexpr int kChance = -1;
inline constexpr int kSimultaneous = -2;
inline constexpr int kTerminal = -4;

enum class Autoreset { kSameStep, kNextStep, kDisabled };

using GamePtr = std::shared_ptr<const open_spiel::Game>;

// What stays the same for every env of a block.
struct Setup {
  size_t num_envs = 0;
  int num_players = 0;
  int num_actions = 0;
  size_t tensor_size = 0;
  bool simultaneous = false;
  bool all_views = false;
  bool information_state = false;
  Autoreset autoreset = Autoreset::kSameStep;
  int64_t max_episode_steps = 0;
  GamePtr game;
  // Set for games that hide a generator: turns a random draw into an episode's own Game.
  std::function<GamePtr(int env, uint64_t draw)> load_seeded;

  size_t seats() const { return simultaneous ? num_players : 1; }
  size_t views() const { return all_views ? num_players : 1; }
  size_t words() const { return (num_actions + 63) / 64; }
};

// Borrowed output arrays, indexed by env. Their shapes are in open_spiel_vec/_table.py.
struct Rows {
  float* info_state;
  uint8_t* legal_mask;
  float* final_info_state;
  uint64_t* legal_bits;
  double* rewards;
  double* episode_returns;
  int32_t* current_player;
  int32_t* episode_lengths;
  uint8_t* terminated;
  uint8_t* truncated;
};

// A position to start from, both as OpenSpiel's state and as the moves from a root.
struct Start {
  const open_spiel::State* state;
  std::string root;  // Empty for the game's usual first position.
  std::vector<int64_t> history;
};

// Enough to replay an env's episode in pyspiel.
struct Episode {
  bool exists;
  bool from_start;
  uint64_t game_draw;
  std::vector<int64_t> moves;
};

struct EnvFailure : std::runtime_error {
  EnvFailure(int env_id, const std::string& what) : std::runtime_error(what), env(env_id) {}
  int env;
};

// Calls on different envs may run at the same time.
class Block {
 public:
  explicit Block(Setup setup) : setup_(std::move(setup)) {}
  virtual ~Block() = default;
  const Setup& setup() const { return setup_; }

  // Restarts the env's random stream.
  virtual void Seed(int env, uint64_t key) = 0;
  virtual void Reset(const Rows& rows, int env, const Start* start) = 0;
  // `actions` has `seats()` entries for each id. The caller has checked that they are legal.
  virtual void Step(const Rows& rows, std::span<const int32_t> ids, const int64_t* actions) = 0;
  // Takes over an episode whose state died with another worker.
  virtual void Inherit(int env, bool ended, int32_t length, const double* returns) = 0;
  virtual Episode GetEpisode(int env) const = 0;

 protected:
  const Setup setup_;
};

}  // namespace osv
