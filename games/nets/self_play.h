// Plays whole episodes by search, and turns them into rows to learn from.
#pragma once

#include "nets/alpha_beta.h"

namespace osv::nets {

struct Manner {
  Budget budget;
  size_t breadth;      // A move is the best of at most so many, which are drawn at random.
  int random_moves;    // An episode opens with up to this many.
  float random_share;  // Of the later moves.
  float td_lambda;
  int64_t max_episode_steps;
};

struct Played {
  // For each row: the bits of its features, its viewer, the search's move or else -1, which of
  // how many equally likely outcomes came next, the values from that seat on, and its freedom.
  std::vector<uint64_t> features;
  std::vector<int64_t> viewers, actions, draws;
  std::vector<float> targets, freedoms;
  int64_t steps = 0, judged = 0;
  double first_seat_return = 0;
  double surprise = 0, surprises = 0;  // What the search changed in the scores, and in how many.
  double busy_seconds = 0;
  bool is_whole = false;
};

class SelfPlay {
 public:
  SelfPlay(const Model& model, const Manner& manner, Line& line)
      : model_(model),
        manner_(manner),
        line_(line),
        judge_(model, line),
        search_(model, line, judge_) {}

  // The seed alone decides the episode. If the budget is stopped, so is the episode.
  Played Play(uint64_t seed);

 private:
  // One decision. Its numbers are in `numbers_`.
  struct Step {
    bool was_explored, was_narrowed;
    int mover, choices;
    int64_t row_before = kNoRow, row_after = kNoRow;  // The second is at a chance node.
  };
  enum Number { kFound, kBaseline, kReward, kNumbers };
  static constexpr int64_t kNoRow = -1;

  int Decide(int mover, bool explores, bool records);
  int Roll(int mover, int64_t row);
  int64_t AddRow(int viewer, int action = -1);
  void SetTargets(int64_t row, const float* by_seat, const float* freedoms);
  void LookBack(bool has_ended);
  float* Numbers(size_t step, Number which) {
    return &numbers_[(step * kNumbers + which) * model_.stakes.players];
  }

  const Model& model_;
  const Manner manner_;
  Line& line_;
  Judge judge_;
  AlphaBeta search_;
  Random random_;
  Played played_;
  std::vector<Step> steps_;
  std::vector<float> numbers_;
  std::vector<int> actions_;
  std::vector<ChanceOutcome> outcomes_;
};

}  // namespace osv::nets
