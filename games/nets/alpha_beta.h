// Alpha-beta with expectation over chance. It knows nothing of a game but the network's scores.
// docs/lookahead.md describes it.
#pragma once

#include <atomic>
#include <chrono>
#include <limits>

#include "nets/judge.h"

namespace osv::nets {

struct Budget {
  using Clock = std::chrono::steady_clock;
  int64_t expansions = 0;  // With none, it looks one move ahead.
  Clock::time_point deadline = Clock::time_point::max();
  const std::atomic<bool>* is_stopped = nullptr;
  float noise = 0;  // Each first move gains up to this many spreads.
  // Once so many are judged, no other is expanded.
  int64_t positions = std::numeric_limits<int64_t>::max();
  // It plays its first turn out, and judges a move that the tensor hides by what chance makes of it.
  // Self-play does neither, since more episodes teach it more.
  bool is_thorough = false;
};

struct Choice {
  int action;
  float score;
  int depth = 0;
  int64_t expansions = 0;
};

class AlphaBeta {
 public:
  static constexpr float kWin = 1000;

  AlphaBeta(const Model& model, Line& line, Judge& judge)
      : model_(model), stakes_(model.stakes), line_(line), judge_(judge) {}

  // Chooses among `actions` for the mover at ply 0. Equal arguments give an equal choice, unless
  // the time runs out.
  Choice Choose(int mover, std::span<const int> actions, const Budget& budget, Random& random);

 private:
  static constexpr int kMostPlies = 96, kMostDepth = 48;
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  // A position, with the move into it. The numbers are for the seat that it was visited for.
  struct Node {
    int action, mover;
    float reward = 0, score = 0;  // The score includes the reward.
    uint64_t key = 0;
    bool has_choice = true;  // Or its one move is to be played before it is judged.
  };
  struct Ply {
    std::vector<int> actions;
    std::vector<Node> children;
    std::vector<ChanceOutcome> outcomes;
    int killer = -1;  // The move that last refuted a position here.
  };
  struct Entry {
    uint64_t key = 0;
    float score = 0;
    uint16_t action = 0;
    int8_t depth = 0;
    bool is_at_least : 1 = false, is_at_most : 1 = false;
  };
  struct OutOfBudget {};

  Node Visit(int ply, int mover, int action, int seat);
  float Search(int ply, const Node& node, int seat, int depth, float alpha, float beta);
  float Maximize(int ply, const Node& node, float stand, bool may_stand, int depth, float alpha,
                 float beta);
  float Probe(int ply, const Node& child, int seat, int depth, int reduction, float alpha,
              float beta);
  float Expect(int ply, const Node& node, int seat, int depth);
  void LookPastChance(Node& node, int seat);
  float FollowGreedily(int ply, const Node& node, int seat, int depth, float alpha, float beta);
  bool IsForced(int ply, const Node& node);
  Ply& Expand(int ply, const Node& node);

  const Model& model_;
  const Stakes stakes_;
  Line& line_;
  Judge& judge_;
  Budget budget_;
  int64_t expansions_ = 0, most_expansions_ = 0, judged_before_ = 0;
  int pass_ = 0;       // The depth at the root.
  int first_mover_ = 0;
  uint64_t salt_ = 0;  // It parts this search's entries from those of earlier ones.
  std::vector<Entry> table_;
  std::vector<int> replies_;
  std::vector<Ply> plies_{kMostPlies + 1};
};

}  // namespace osv::nets
