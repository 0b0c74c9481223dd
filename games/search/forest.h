// One tree for each env, grown together on a ParallelFor. It never touches Python.
#pragma once

#include "base/parallel_for.h"
#include "search/tree.h"

namespace osv::search {

// What one run is asked. Each array has a row for each of `envs`, and outlives the run.
struct Request {
  std::span<const int32_t> envs;
  const uint64_t* seeds;
  const int64_t* origins;
  std::function<Start(size_t row)> start;
  bool may_use_threads;
  Answer answers;
};

// The rows for the evaluator, with room for `Forest::MostLeaves`.
struct Leaves {
  uint8_t *info_state, *legal_mask;
  int32_t *current_player, *env_ids;
  float* memory;
};

// The game raised, or the evaluator's numbers cannot be used.
struct TreeFailure : std::runtime_error {
  TreeFailure(int env_id, const std::exception& cause)
      : std::runtime_error(cause.what()),
        env(env_id),
        is_evaluators(dynamic_cast<const BadEvaluation*>(&cause)) {}
  int env;
  bool is_evaluators;
};

// `Search` is Tree, or in a game with secrets, Worlds.
template <class Search>
class Forest {
 public:
  Forest(Settings settings, size_t num_envs, int num_workers);

  const Settings& settings() const { return settings_; }
  size_t num_envs() const { return trees_.size(); }
  const Search& tree(size_t env) const { return trees_[env]; }
  size_t view_bytes() const { return view_bytes_; }
  size_t mask_bytes() const { return mask_bytes_; }

  void Begin(Request request);
  // Zero once every tree has written its answer.
  size_t MostLeaves() const { return NumGrowing() * settings_.leaves_per_call; }
  size_t NumWaiting() const { return num_waiting_; }
  // Takes the evaluator's rows for the waiting leaves, and writes the next ones.
  void Advance(const float* logits, const float* values, const float* memory, const Leaves& leaves);
  // Without an evaluator: simulates for about that long.
  void PlayOut(Seconds time);
  // Forgets the trees that did not finish.
  void End();

 private:
  struct Waiting {
    int node;
    size_t row;
  };
  struct Growing {
    Search* tree;
    std::unique_ptr<Walker> walker;
    std::vector<Waiting> waiting;
  };
  // All that the caller's thread reads between two rounds. It is small, since it crosses cores.
  struct Progress {
    int32_t env;
    uint32_t row, num_waiting : 31, is_done : 1;
  };

  size_t NumGrowing() const { return std::min(unfinished_.size(), settings_.most_growing); }
  template <class Body>
  void ForEachGrowing(Body body);
  void Gather(Growing& growing, int env, size_t first_row, const Leaves& leaves,
              Workspace& room) const;
  void WriteLeaf(const Walker& walker, int player, size_t row, const Leaves& leaves,
                 Workspace& room) const;
  void CloseGaps(const Leaves& leaves);
  void DropFinished();

  const Settings settings_;
  const size_t view_bytes_, mask_bytes_;
  std::vector<Search> trees_;
  ParallelFor threads_;
  Request request_;
  std::vector<Growing> growing_;  // By the request's rows.
  std::vector<Progress> unfinished_;
  size_t num_waiting_ = 0;
};

}  // namespace osv::search
