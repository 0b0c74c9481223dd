// One search tree. A simulation descends to a leaf, expands it, and backs its value up.
// It holds no positions: a walker replays the path from the root.
#pragma once

#include <cmath>
#include <functional>
#include <stdexcept>
#include <utility>

#include "search/buffer.h"
#include "search/settings.h"

namespace osv::search {

struct BadEvaluation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

[[noreturn, OSV_COLD]] void RefuseLogit(float logit, int action);
[[noreturn, OSV_COLD]] void RefuseValue(float value);
inline constexpr float kLargestValue = 1e18f;  // So that no score overflows.
// Steps of this size cover [0, 1) more evenly than random draws do, for any number of them.
inline constexpr double kGoldenRatio = 0.6180339887498949;

// A position to search from.
struct Start {
  std::function<std::unique_ptr<Walker>()> make_walker;  // It gives null if the episode is over.
  std::vector<int64_t> history;
  bool has_paid;  // Some return is not zero.
};

// Node 0 is the root, so 0 also means no child or no sibling.
struct Node {
  enum Stage : uint8_t {
    kUnread,   // Its position has not been read, or its edges were dropped.
    kWaiting,  // For the evaluator.
    kLogits,   // Most leaves are never passed through, so their softmax can wait.
    kReady,
  };

  int32_t action = -1;  // The move or outcome that leads here.
  float prior = 0;
  float q = 0;          // Its mean return to whoever chose it.
  int32_t visits = 0;   // With those that still wait for a value.
  int32_t results = 0;  // Without them.
  int32_t parent = 0, first_child = 0, next_sibling = 0;
  // The legal actions that have no child yet. Once it is ready, the likeliest of them is last.
  uint32_t first_edge = 0, num_edges = 0;
  float edges_prior = 0;  // Their total. Until it is ready, their highest logit.
  float first_value = 0;  // The evaluator's, for the mover. At chance, where the draws begin.
  int16_t player = kTerminal;
  Stage stage = kUnread;
  uint8_t proof = 0;  // If its value is exact: one more than the moves to the end.
};

// Where a tree writes its answer: one row of each array of a SearchResult, all zeros.
struct Answer {
  int64_t* action;
  float* policy;
  int32_t* visits;
  float* values;
};

// The room that a thread works in.
struct Workspace {
  explicit Workspace(const Settings& settings)
      : reading(settings.num_players, settings.num_actions),
        values(settings.num_players),
        weights(settings.num_actions),
        rivals(settings.num_actions) {}

  Reading reading;
  std::vector<float> values, view;
  Buffer<double> weights;
  Buffer<int> rivals, moves;
};

class Tree {
 public:
  static constexpr int kNoLeaf = -1, kBlocked = -2;

  explicit Tree(const Settings& settings) : settings_(&settings) {}

  // `origin` tells apart the positions from which histories count. PUCT keeps what lies below.
  void Begin(uint64_t seed, int64_t origin, Start start);
  void Forget() { nodes_.clear(); }
  bool is_growing() const { return simulations_left_; }

  // Returns the leaf at which the walker now stands, to be expanded. Or kNoLeaf, if the game's end
  // gave the value. Or kBlocked, with nothing changed, if the way led to a leaf that is waiting.
  int Descend(Walker& walker, Workspace& room);
  int PlayerAt(int node) const { return nodes_[node].player; }
  std::span<float> MemoryAt(int) { return {}; }
  const Walker& WalkerAt(int, const Walker& walker) const { return walker; }
  // `logits` has one entry for each action of the game, and `values` one for each player.
  void Expand(int leaf, const float* logits, const float* values, Workspace& room);
  void Simulate(Walker& walker, Workspace& room);  // Without an evaluator.
  void Write(const Answer& answer, Workspace& room);
  // After `Write`. Fills in the root's moves, and returns the best line that starts with `action`.
  std::vector<int> Explain(int action, float* values, float* priors) const;
  bool is_proven() const { return nodes_[0].proof; }
  // A tree's turn comes round only after all the others have pushed it out of the cache. The first
  // of these is for the tree that comes next, and the second for one that is about to descend.
  void PrefetchEnds() const;
  void PrefetchRest() const;

 private:
  // A move of Gumbel's root. They are sorted by `key`, which is the logit with its noise.
  struct Candidate {
    int32_t action;
    float logit, key;
    int32_t node = 0;
  };
  struct Completion;
  // Where sequential halving stands: each of `moves` gets one more visit in each of `rounds`.
  struct Halving {
    int phases, moves, rounds, visits, done;
    void BeginPhase(int with_moves, int simulations);
    void Advance(int simulations);
  };

  // tree.cc
  int AddChild(int parent, int action, float prior);
  int AddLikeliestChild(int parent);
  int ChildBy(int parent, int64_t action) const;
  int ChanceChild(int parent, int outcome);
  void Read(int at, const Walker& walker, Reading& reading);
  int AddBestEnding(Walker& walker, Workspace& room);
  void BackUp(int leaf, std::span<float> values);
  template <size_t kPlayers>
  void BackUpFor(int leaf, std::span<float, kPlayers> values);
  void KeepOthersValues(int leaf, std::span<float> values);
  void Evaluated(int leaf, std::span<float> values);
  void MakeReady(Node& node);
  void PutLikeliestLast(Node& node);
  int Find(std::span<const int64_t> moves) const;
  void KeepOnly(int root);

  // gumbel.cc
  void PrepareGumbelRoot();
  Completion Complete(const Node& node) const;
  int BestCandidate(int visits, int* rivals) const;
  int SelectAtGumbelRoot(Workspace& room);
  int SelectByGumbel(int at, double* weights);
  int SelectByUct(int at);
  void WriteGumbel(const Answer& answer, Workspace& room) const;

  // puct.cc
  void PreparePuctRoot();
  int SelectByPuct(int at);
  void WritePuct(const Answer& answer, double* weights);

  // solver.cc
  int BestProven(const Node& node) const;
  int SolvedChoice(int chosen) const;
  bool ProveParent(int child);
  bool IsWon(const Node& child) const {
    return child.proof && !has_paid_ && child.q >= settings_->best_return;
  }
  bool IsLost(const Node& child) const {
    return child.proof && !has_paid_ && child.q <= settings_->worst_return;
  }

  // The child with the highest `score(child)`, or a new one if `untried` is higher. Of equal
  // scores, the lower action's wins.
  template <class Score>
  int BestChild(int at, double untried, Score score) {
    const Node& node = nodes_[at];
    int best = 0, action = node.num_edges ? actions_[LastEdge(node)] : INT32_MAX;
    double highest = node.num_edges ? untried : -INFINITY;
    ForChildren(node, [&](int index, const Node& child) {
      const double own = score(child) - (IsLost(child) ? 1e300 : 0);
      if (own < highest || (own == highest && child.action > action)) return;
      best = index, highest = own, action = child.action;
    });
    return best ? best : AddLikeliestChild(at);
  }
  static size_t LastEdge(const Node& node) { return node.first_edge + node.num_edges - 1; }
  float UntriedPrior(const Node& node) const {
    return node.num_edges ? priors_[LastEdge(node)] : 0;
  }
  template <class Visit>
  void ForChildren(const Node& node, Visit visit) const {
    for (int at = node.first_child; at; at = nodes_[at].next_sibling) visit(at, nodes_[at]);
  }
  // For each player: the reward on arriving at a node, and the mean return from there on.
  float* Rewards(int at) { return &values_[2 * size_t(at) * settings_->num_players]; }
  float* Means(int at) { return Rewards(at) + settings_->num_players; }
  // The exponential, of a number that is often the highest less itself.
  static float Exp(float power) { return power ? std::exp(power) : 1; }
  float Discount(const Node& node) const {
    return node.player == kChance ? 1 : settings_->discount;
  }
  std::span<float> Priors(const Node& node) {
    return {priors_.data() + node.first_edge, node.num_edges};
  }

  const Settings* settings_;
  Random random_;
  int simulations_left_ = 0;
  // Once a reward has come before the end, the game's bounds say nothing of what is still to come.
  bool has_paid_ = false;
  float largest_return_ = 0;  // Of any simulation so far, in size.
  std::vector<Node> nodes_;
  Buffer<float> values_;
  Buffer<uint16_t> actions_;  // With `priors_`, the edges.
  Buffer<float> priors_;
  std::vector<Candidate> candidates_;
  int num_tried_ = 0;  // The first of them, which have a node.
  Halving halving_{};
  int halved_ = 0;  // The simulations that `halving_` has counted.
  int64_t origin_ = 0;
  std::vector<int64_t> history_;
};

}  // namespace osv::search
