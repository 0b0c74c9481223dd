// A block of envs of one game, whatever its Rules.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/line.h"
#include "base/walker.h"
#include "block/columns.h"

namespace osv {

enum class Autoreset { kSameStep, kNextStep, kDisabled };

// What is the same for every env of a block.
struct Setup {
  size_t num_envs = 0;
  int num_players = 0;
  int num_actions = 0;
  size_t tensor_size = 0;
  bool simultaneous = false;
  bool all_views = false;
  bool record = false;
  Autoreset autoreset = Autoreset::kSameStep;
  int64_t max_episode_steps = 0;
  // For games that hide a generator: turns a random draw into an episode's first position.
  std::function<Root(int env, uint64_t draw)> deal;
  // The rows are too many to stay in the caches, so they are written past them.
  bool streams = false;

  size_t seats() const { return simultaneous ? num_players : 1; }
  size_t views() const { return all_views ? num_players : 1; }
  size_t words() const { return (num_actions + 63) / 64; }
};

// How far an env has come. Somebody can move only where it exists and has not ended.
struct Progress {
  int32_t length = 0;
  bool exists = false;  // False before the first reset, and if the position died with a worker.
  bool ended = true;    // The ending was reported, and the env waits for a reset.
  bool has_root = false;
};

// An env, in a form that any Rules of its game can take up.
struct Episode : Progress {
  std::vector<double> returns;
  std::vector<int64_t> history;
};

// Copies of envs, which only Rules of the same type can take up, but at once.
class Saved {
 public:
  virtual ~Saved() = default;
  virtual size_t size() const = 0;
  virtual Episode GetEpisode(size_t index) const = 0;
  virtual const Dice& GetDice(size_t index) const = 0;
  // Null if nobody is to move there. It must not outlive these copies.
  virtual std::unique_ptr<Walker> MakeWalker(size_t index) const = 0;
  virtual std::unique_ptr<Line> MakeLine(size_t index) const = 0;  // Likewise.
  virtual bool CanRedeal() const = 0;
};

struct EnvFailure : std::runtime_error {
  EnvFailure(int env_id, const std::string& what) : std::runtime_error(what), env(env_id) {}
  int env;
};

// Calls on different envs may run at the same time.
class Block {
 public:
  using Ids = std::span<const int32_t>;

  explicit Block(Setup setup) : setup_(std::move(setup)) {}
  virtual ~Block() = default;
  const Setup& setup() const { return setup_; }
  void SetAutoreset(Autoreset autoreset) { setup_.autoreset = autoreset; }
  void SetStreaming(bool streams) { setup_.streams = streams; }
  // Makes it write packed rows. True if the Rules write them with no floats between.
  virtual bool SetPacking(Packing packing) = 0;

  virtual void Reset(const Columns& columns, Ids ids) = 0;
  // `actions` has `seats()` entries for each id. The caller has checked that they are legal.
  virtual void Step(const Columns& columns, Ids ids, const int64_t* actions) = 0;
  // Plays the episode's history from `root`, and then any chance. False if the Rules cannot.
  virtual bool Load(int env, const Root* root, const Episode& episode) = 0;
  // Writes the rows of envs as they stand, with no reward and no ending.
  virtual void Show(const Columns& columns, Ids ids) = 0;

  virtual std::unique_ptr<Saved> Save(const Columns& columns, Ids ids) const = 0;
  // Env `ids[i]` becomes `saved[picks[i]]`, and is shown. False if those are of other Rules.
  virtual bool Restore(const Columns& columns, Ids ids, const Saved& saved, Ids picks) = 0;

  virtual Dice& GetDice(int env) = 0;
  virtual Episode GetEpisode(int env) const = 0;
  // The history of the last episode that ended, if `record` is set.
  virtual std::vector<int64_t> FinalHistory(int env) const = 0;
  virtual void Observe(int env, int player, float* out) const = 0;

 protected:
  Setup setup_;
};

}  // namespace osv
