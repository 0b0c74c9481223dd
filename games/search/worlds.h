// The search of one position in a game with secrets. It deals worlds that the mover cannot tell
// from the true one, weighs them by the others' past moves, and tries its moves in each.
// Of the true position it reads only the mover. Nothing else but `Walker::Redeal` sees it.
#pragma once

#include "search/tree.h"

namespace osv::search {

// A Forest drives it as it does a Tree. Its leaves are the places of walks that are under way.
class Worlds {
 public:
  explicit Worlds(const Settings& settings) : settings_(&settings) {}

  void Begin(uint64_t seed, int64_t origin, Start start);
  void Forget() { walks_ = std::vector<Walk>(), worlds_ = std::vector<World>(); }
  bool is_growing() const { return stage_ != Stage::kDone; }
  int Descend(Walker& dealer, Workspace& room);
  int PlayerAt(int leaf) const { return walks_[leaf].player; }
  const Walker& WalkerAt(int leaf, const Walker&) const { return *walks_[leaf].walker; }
  std::span<float> MemoryAt(int leaf) {
    const size_t size = settings_->memory_size;
    return std::span(walks_[leaf].memory).subspan(walks_[leaf].player * size, size);
  }
  void Expand(int leaf, const float* logits, const float* values, Workspace& room);
  void Simulate(Walker& dealer, Workspace& room) { Descend(dealer, room); }
  void Write(const Answer& answer, Workspace& room);
  std::vector<int> Explain(int action, float* values, float* priors) const;
  bool is_proven() const { return false; }
  void PrefetchEnds() const {}
  void PrefetchRest() const {}

 private:
  enum class Stage { kRoot, kWeighing, kTrying, kDone };
  struct World {
    uint64_t seed;
    std::vector<int> past;  // Empty if the Rules cannot say which moves lead there.
    double weight = 0;      // First the log of its likelihood, and then a running total.
    std::vector<float> memory = {};  // Every seat's, at the end of that past.
  };
  struct Choice {
    int action;
    double log_prior, score = 0;
    std::vector<float> returns = {};  // The mover's. Each choice meets the same worlds in turn.
    std::vector<double> totals = {};  // Every seat's.
  };
  // A way through one world: along its past to weigh it, or onwards from a choice to try that.
  struct Walk {
    std::unique_ptr<Walker> walker;
    int player = 0, choice = 0;
    size_t index = 0;  // Of its world, or of its trial.
    size_t moves = 0;
    double weight = 1;
    Random dice = {}, luck = {};
    std::vector<int> turns = {};
    std::vector<float> returns = {}, memory = {};
  };

  World Deal(Walker& dealer, uint64_t index) const;
  void Enter(Walker& walker, const World& world) const;
  void ListChoices(const float* logits, const Reading& reading);
  void BeginWeighing(Walker& dealer);
  void EndWeighing();
  void BeginRound();
  void EndRound();
  void BeginJob(Walk& walk, Walker& dealer);
  // A seat with memory must also see the turns at which it has no choice.
  bool NeedsEvaluator(const Reading& reading) const {
    return settings_->memory_size || Count(reading.legal) > 1;
  }
  // These are true where the walk needs the evaluator, and false at its end.
  bool Retrace(Walk& walk, Reading& reading);
  bool PlayOn(Walk& walk, Workspace& room);
  void Credit(Walk& walk, const float* values, double share) const;
  double Mean(const Choice& choice, int seat) const {
    return choice.totals[seat] / choice.returns.size();
  }

  const Settings* settings_;
  std::function<std::unique_ptr<Walker>()> make_walker_;
  Stage stage_ = Stage::kDone;
  int mover_ = 0, simulations_left_ = 0;
  Random deals_, trials_, random_;
  double first_fraction_ = 0;
  std::vector<float> root_values_, root_memory_;  // Only the mover remembers anything in that.
  std::vector<World> worlds_;  // Without an evaluator, only the latest.
  size_t shared_moves_ = 0;    // All worlds begin with these, which so cannot tell them apart.
  double effective_worlds_ = 0;
  std::vector<Choice> choices_;  // The leader is first, and the others that are still in follow.
  size_t num_in_ = 0, first_trial_ = 0;
  size_t next_job_ = 0, num_jobs_ = 0;
  std::vector<Walk> walks_;
  std::vector<int> ready_, idle_;
};

}  // namespace osv::search
