#include "nets/alpha_beta.h"

namespace osv::nets {
namespace {

// These are in spreads. A move is loud if it raises the score by this much, as a capture does. The
// bar rises with each ply past the depth.
constexpr float kLoud = 1.5, kLoudGrowth = 0.25;
// A position that is better than needed by this much for each ply is not searched.
constexpr float kSafeLead = 2.5;
// The rest of a turn is searched only if it comes this near the best.
constexpr float kNearBest = 2;

constexpr float kReduction = 0.4;
constexpr int kMostLoudMoves = 6, kForcedShare = 4;
constexpr int kMostTurnMoves = 3, kDraws = 64;
constexpr int64_t kFirstPassExpansions = 100, kThoroughExpansions = 400;
// The table is sized for the search, since a large one takes long to clear.
constexpr double kMostEntries = 1 << 20, kExpansionsASecond = 2e5;
constexpr size_t kScoresAnEntry = 4, kMostScores = 1 << 17;

float JustAbove(float score) { return score + 1e-5f * (1 + std::abs(score)); }

}  // namespace

Choice AlphaBeta::Choose(int mover, std::span<const int> actions, const Budget& budget,
                         Random& random) {
  budget_ = budget, expansions_ = 1, salt_ = random.Next(), judged_before_ = judge_.count();
  first_mover_ = mover;
  const std::chrono::duration<double> time = budget.deadline - Budget::Clock::now();
  const double expected = std::min<double>(budget.expansions, time.count() * kExpansionsASecond);
  table_.resize(std::bit_ceil(size_t(std::clamp(2 * expected, 256., kMostEntries))));
  judge_.Remember(std::min(kScoresAnEntry * table_.size(), kMostScores));
  for (Ply& ply : plies_) ply.killer = -1, ply.actions.clear();

  std::vector<Node>& children = plies_[0].children;
  children.clear(), plies_[0].actions.assign(actions.begin(), actions.end());
  for (int action : actions) children.push_back(Visit(0, mover, action, mover));
  for (Node& child : children) {
    if (budget.is_thorough && model_.hides_actions && child.mover == kChance) {
      LookPastChance(child, mover);
    }
  }
  const auto bonus = [&](const Node& child) {
    if (!budget.noise || child.mover == kTerminal) return 0.f;
    return budget.noise * model_.spread * float(Random{salt_ + child.action}.Uniform());
  };
  std::ranges::sort(children, std::greater{}, [](const Node& child) {
    return std::pair(child.score, -child.action);
  });

  Choice choice{children[0].action, children[0].score};
  try {
    for (int depth = 1; depth <= kMostDepth; ++depth) {
      const int64_t least = budget.is_thorough ? kThoroughExpansions : kFirstPassExpansions;
      most_expansions_ = std::max(budget.expansions, depth == 1 ? least : 0);
      pass_ = depth;
      float best = -kInfinity;
      for (auto child = children.begin(); child != children.end(); ++child) {
        const float gain = bonus(*child);
        const int reduction = depth > 2 && child - children.begin() > 3;
        const float score = Probe(1, *child, mover, depth - 1, reduction, best - gain, kInfinity);
        if (score <= best - gain) continue;
        // Noise must not choose a slower win.
        best = score + (std::abs(score) < kWin / 2 ? gain : 0);
        choice.action = child->action, choice.score = score, choice.depth = depth;
        std::rotate(children.begin(), child, child + 1);
      }
      const bool is_settled = stakes_.is_squashed && std::abs(choice.score) > kWin / 2;
      if (is_settled || children.size() == 1 || 2 * expansions_ > budget.expansions) break;
    }
  } catch (const OutOfBudget&) {
    // The last best move is searched first, so any that has beaten it since is sound.
  }
  choice.expansions = expansions_;
  return choice;
}

// Plays the move of `mover`, who may be chance, and scores the position after it for `seat`.
AlphaBeta::Node AlphaBeta::Visit(int ply, int mover, int action, int seat) {
  Node node{action, line_.Play(ply, action)};
  if (mover == kChance && node.mover == kChance) return node;
  node.score = node.reward = judge_.Reward(ply + 1, node.mover, seat);
  if (node.mover == kTerminal) {
    const bool is_whole = stakes_.is_squashed && std::abs(node.reward) >= 1;
    node.score = is_whole ? std::copysign(kWin - ply, node.reward) : stakes_.Score(node.reward);
    return node;
  }
  const int viewer = node.mover == kChance ? mover : node.mover;
  const float score = judge_.Score(ply + 1, viewer, node.mover == kChance ? action : -1, seat);
  node.score += stakes_.is_squashed ? score : stakes_.discount * score;
  if (model_.follows_forced_moves && node.mover != kChance) {
    line_.Legal(ply + 1, replies_);
    node.has_choice = replies_.size() > 1;
  }
  // A tensor may not show how much of a turn has been played.
  node.key = judge_.Key(viewer) + salt_ + (mover == node.mover);
  return node;
}

// The score of `node`, at `ply`, for the `seat` that it was visited for. Like any alpha-beta, it is
// only a bound if it lies outside the window.
float AlphaBeta::Search(int ply, const Node& node, int seat, int depth, float alpha, float beta) {
  if (node.mover == kTerminal || ply >= kMostPlies) return node.score;
  if (node.mover == kChance) return depth > 0 ? Expect(ply, node, seat, depth) : node.score;
  if (stakes_.kind == Stakes::kEachAlone && node.mover != seat) {
    return depth > 0 ? FollowGreedily(ply, node, seat, depth, alpha, beta) : node.score;
  }
  // The network judges a turn that is half played far worse than a whole one.
  const bool is_first_turn = budget_.is_thorough && ply < kMostTurnMoves && seat == first_mover_;
  const bool ends_turn =
      (depth == 0 || (depth < 0 && is_first_turn)) && node.mover == seat && stakes_.players > 1;
  const bool is_leaf = ends_turn ? !is_first_turn && node.score + kNearBest * model_.spread <= alpha
                                 : depth < (budget_.expansions ? -kMostLoudMoves : 1);
  if (is_leaf && node.has_choice) return node.score;
  const bool may_stand = !ends_turn && node.has_choice;
  const float discount = stakes_.is_squashed ? 1 : stakes_.discount;
  const float factor = stakes_.AreRivals(node.mover, seat) ? -discount : discount;
  const auto for_mover = [&](float score) { return (score - node.reward) / factor; };
  const auto [low, high] = std::minmax({for_mover(alpha), for_mover(beta)});
  return node.reward +
         factor * Maximize(ply, node, for_mover(node.score), may_stand, depth, low, high);
}

// The mover's best score. Past the depth, it may `stand` on the network's, or try loud moves.
float AlphaBeta::Maximize(int ply, const Node& node, float stand, bool may_stand, int depth,
                          float alpha, float beta) {
  const float spread = model_.spread, given_alpha = alpha;
  if (depth >= 0 && ply < 2 * pass_ - 1 && IsForced(ply, node)) ++depth, may_stand = false;
  if (may_stand && stand - kSafeLead * spread * std::max(depth, 0) >= beta) return stand;
  Entry& entry = table_[node.key & (table_.size() - 1)];
  int hint = -1;
  if (entry.key == node.key) {
    const bool is_enough = (entry.is_at_least && (entry.score >= beta || entry.is_at_most)) ||
                           (entry.is_at_most && entry.score <= alpha);
    // The score of a win counts its plies from the root, so it does not carry over.
    if (is_enough && entry.depth >= depth && std::abs(entry.score) < kWin / 2) return entry.score;
    if (entry.is_at_least) hint = entry.action;
  }

  Ply& here = Expand(ply, node);
  const bool stands = may_stand && depth <= 0;
  const float loud = stand + spread * (kLoud - kLoudGrowth * std::min(depth, 0));
  float best = stands ? stand : -kInfinity;
  int best_action = here.actions[0], quiet_moves = 0;
  const auto is_worth_it = [&](const Node& child) {
    return !stands || child.mover == kTerminal || child.score > loud;
  };
  const auto refutes = [&](const Node& child) {
    alpha = std::max(alpha, best);
    quiet_moves += child.score <= loud;
    const bool is_late = depth > 1 && quiet_moves > 2 && child.score <= loud;
    const int reduction = is_late ? 0.5f + kReduction * std::log(depth) * std::log(quiet_moves) : 0;
    const float score = best == -kInfinity
                            ? Search(ply + 1, child, node.mover, depth - 1, alpha, beta)
                            : Probe(ply + 1, child, node.mover, depth - 1, reduction, alpha, beta);
    if (score > best) best = score, best_action = child.action;
    return best >= beta;
  };

  // If the move that was best before refutes this position again, no other is even judged.
  if (hint < 0 && depth > 0) hint = here.killer;
  bool is_refuted = false;
  if (std::ranges::binary_search(here.actions, hint)) {
    const Node child = Visit(ply, node.mover, hint, node.mover);
    is_refuted = is_worth_it(child) && refutes(child);
  }
  if (!is_refuted) {
    here.children.clear();
    for (int action : here.actions) {
      if (action == hint) continue;
      const Node child = Visit(ply, node.mover, action, node.mover);
      if (is_worth_it(child)) here.children.push_back(child);
    }
    std::ranges::sort(here.children, std::greater{}, [](const Node& child) {
      return std::pair(child.score, -child.action);
    });
    is_refuted = std::ranges::any_of(here.children, refutes);
  }
  if (is_refuted && depth > 0) here.killer = best_action;
  entry = {node.key, best, uint16_t(best_action), int8_t(depth), best > given_alpha, best < beta};
  return best;
}

// The mover has far fewer moves than two plies ago, as a king in check has.
bool AlphaBeta::IsForced(int ply, const Node& node) {
  line_.Play(ply - 1, node.action);
  line_.Legal(ply, plies_[ply].actions);
  return kForcedShare * plies_[ply].actions.size() <= plies_[std::max(ply - 2, 0)].actions.size();
}

// As `Search`, for a move that is probably no better than `alpha`, which is cheap to show.
float AlphaBeta::Probe(int ply, const Node& child, int seat, int depth, int reduction, float alpha,
                       float beta) {
  if (depth > 0 && child.mover >= 0 && alpha > -kInfinity) {
    const float above = std::min(JustAbove(alpha), beta);
    if (reduction) {
      const float score = Search(ply, child, seat, std::max(depth - reduction, 0), alpha, above);
      if (score <= alpha) return score;
    }
    const float score = Search(ply, child, seat, depth, alpha, above);
    if (score <= alpha || score >= beta) return score;
  }
  return Search(ply, child, seat, depth, alpha, beta);
}

float AlphaBeta::Expect(int ply, const Node& node, int seat, int depth) {
  float mean = 0;
  for (const auto& [action, probability] : Expand(ply, node).outcomes) {
    const Node child = Visit(ply, kChance, action, seat);
    mean += probability * stakes_.Value(Search(ply + 1, child, seat, depth, -kInfinity, kInfinity));
  }
  return stakes_.Score(mean);
}

// The score of a first move becomes the mean over what chance makes of it, or over a sample of that.
void AlphaBeta::LookPastChance(Node& node, int seat) {
  line_.Play(0, node.action);
  std::vector<ChanceOutcome>& outcomes = plies_[1].outcomes;
  line_.Outcomes(1, outcomes);
  const double kept = std::min(1., double{kDraws} / outcomes.size());
  Random random{salt_};
  double sum = 0, weight = 0;
  for (const auto& [action, probability] : outcomes) {
    if (random.Uniform() >= kept) continue;
    const Node child = Visit(1, kChance, action, seat);
    if (child.mover == kChance) return;
    sum += probability * stakes_.Value(child.score), weight += probability;
  }
  if (weight) node.score = stakes_.Score(sum / weight);
}

// Where the seats are neither rivals nor a team, each other one looks one move ahead for itself.
float AlphaBeta::FollowGreedily(int ply, const Node& node, int seat, int depth, float alpha,
                                float beta) {
  Node best{-1, kTerminal};
  for (int action : Expand(ply, node).actions) {
    const Node child = Visit(ply, node.mover, action, node.mover);
    if (best.action < 0 || child.score > best.score) best = child;
  }
  const float discount = stakes_.is_squashed ? 1 : stakes_.discount;
  const auto later = [&](float score) { return (score - node.reward) / discount; };
  const Node child = Visit(ply, node.mover, best.action, seat);
  return node.reward + discount * Search(ply + 1, child, seat, depth, later(alpha), later(beta));
}

// Goes back to the node, which its siblings have replaced, and lists what may happen there.
AlphaBeta::Ply& AlphaBeta::Expand(int ply, const Node& node) {
  const bool is_stopped = budget_.is_stopped && budget_.is_stopped->load(std::memory_order_relaxed);
  const bool has_deadline = budget_.deadline != Budget::Clock::time_point::max();
  if (expansions_ >= most_expansions_ || judge_.count() - judged_before_ >= budget_.positions ||
      is_stopped ||
      (has_deadline && Budget::Clock::now() > budget_.deadline)) {
    throw OutOfBudget{};
  }
  ++expansions_;
  line_.Play(ply - 1, node.action);
  Ply& here = plies_[ply];
  node.mover == kChance ? line_.Outcomes(ply, here.outcomes) : line_.Legal(ply, here.actions);
  return here;
}

}  // namespace osv::nets
