// Choosing moves as in "Policy improvement by planning with Gumbel" (Danihelka et al., 2022).
#include <cmath>

#include "search/tree.h"

namespace osv::search {
namespace {

// How many visits a move must have had, to get the root's next simulation. Each phase has an equal
// share of the simulations, and half as many moves as the one before.
int VisitsOfNext(int moves, int simulations, int done) {
  if (moves == 1) return done;
  const int phases = std::bit_width(static_cast<unsigned>(moves - 1));
  for (int visits = 0;; moves = std::max(2, moves / 2)) {
    const int rounds = std::max(1, simulations / (phases * moves));
    if (done < rounds * moves) return visits + done / moves;
    done -= rounds * moves;
    visits += rounds;
  }
}

}  // namespace

// Turns a Q-value into a bonus for a logit. A move with no result gets the node's mixed value.
struct Tree::Completion {
  float mixed, low, scale;
  float highest;  // Of the legal moves' bonuses.

  float OfUntried() const { return (mixed - low) * scale; }
  float Of(const Node& child) const {
    return child.results ? (child.q - low) * scale : OfUntried();
  }
};

Tree::Completion Tree::Complete(const Node& node) const {
  int results = 0, most = 0, known = 0, children = 0;
  double mass = 0, weighted = 0;
  float low = INFINITY, high = -INFINITY;
  ForChildren(node, [&](int, const Node& child) {
    ++children;
    if (!child.results) return;
    ++known;
    results += child.results;
    most = std::max(most, child.results);
    mass += child.prior;
    weighted += double{child.prior} * child.q;
    low = std::min(low, child.q);
    high = std::max(high, child.q);
  });
  const float mixed = (node.first_value + (known ? results * weighted / mass : 0)) / (results + 1);
  const float best_legal = node.num_edges || known < children ? std::max(high, mixed) : high;
  if (known < settings_->num_actions) {  // As in mctx, illegal moves count towards the range.
    low = std::min(low, mixed);
    high = std::max(high, mixed);
  }
  float scale = (settings_->maxvisit_init + most) * settings_->value_scale;
  if (settings_->rescale_values) scale /= std::max(high - low, 1e-8f);
  return {mixed, low, scale, (best_legal - low) * scale};
}

void Tree::PrepareGumbelRoot() {
  Node& root = nodes_[0];
  const std::span<float> logits = Priors(root);
  const float highest = *std::max_element(logits.begin(), logits.end());
  const float noise = std::max(settings_->gumbel_scale, settings_->plays_out ? 1e-4f : 0);
  candidates_.clear();
  for (size_t i = 0; i < logits.size(); ++i) {
    const float logit = std::max(logits[i] - highest, -1e9f);
    const float gumbel = noise ? -std::log(-std::log(random_.Uniform() + 0x1p-55)) : 0;
    candidates_.push_back({actions_[i], logit, logit + noise * std::min(gumbel, 40.f)});
  }
  const size_t count = std::min<size_t>(settings_->max_num_considered_actions, logits.size());
  std::partial_sort(candidates_.begin(), candidates_.begin() + count, candidates_.end(),
                    [](const Candidate& a, const Candidate& b) {
                      return a.key != b.key ? a.key > b.key : a.action < b.action;
                    });
  root.stage = Node::kReady;
}

// The best of the moves that have so many visits. A few playouts may have dropped the only good move,
// so with playouts a proven loss gives its place to the move that was dropped last.
int Tree::BestCandidate(int visits) const {
  const auto standing = [&](const Node& child) {
    return std::pair(!(settings_->plays_out && IsLost(child)), child.visits);
  };
  std::pair wanted(true, visits);
  if (settings_->plays_out) {
    wanted = {};
    ForChildren(nodes_[0], [&](int, const Node& child) {
      if (child.visits <= visits) wanted = std::max(wanted, standing(child));
    });
  }
  std::optional<Completion> bonus;  // The last move of each round has no rival, and needs none.
  const Candidate* best = nullptr;
  const auto rank = [&](const Candidate& candidate) {
    if (!bonus) bonus = Complete(nodes_[0]);
    return std::pair(candidate.key + bonus->Of(nodes_[candidate.node]), -candidate.action);
  };
  for (const Candidate& candidate : candidates_) {
    if (!candidate.node) break;
    if (standing(nodes_[candidate.node]) != wanted) continue;
    if (!best || rank(candidate) > rank(*best)) best = &candidate;
  }
  return best ? best->node : 0;
}

int Tree::SelectAtGumbelRoot() {
  const int count = std::min<size_t>(settings_->max_num_considered_actions, candidates_.size());
  const int done = settings_->simulations - simulations_left_;
  if (done >= count) return BestCandidate(VisitsOfNext(count, settings_->simulations, done));
  Candidate& next = candidates_[done];
  --nodes_[0].num_edges;
  // The mixed value needs the priors only in proportion to each other.
  return next.node = AddChild(0, next.action, std::exp(std::max(next.logit, -87.f)));
}

// Takes the move whose share of the visits lags most behind the improved policy.
int Tree::SelectByGumbel(int at, std::vector<double>& weights) {
  const Node& node = nodes_[at];
  if (!node.first_child) return AddLikeliestChild(at);
  const Completion bonus = Complete(node);
  const auto factor = [&](float of) { return std::exp(std::max(of - bonus.highest, -80.f)); };
  const double untried = node.num_edges ? factor(bonus.OfUntried()) : 0;
  double total = untried * node.edges_prior;
  weights.clear();
  ForChildren(node, [&](int, const Node& child) {
    total += weights.emplace_back(double{child.prior} * factor(bonus.Of(child)));
  });
  const double per_visit = total / node.visits;
  const double* weight = weights.data();
  return BestChild(at, untried * UntriedPrior(node),
                   [&](const Node& child) { return *weight++ - child.visits * per_visit; });
}

// The rule above trusts a first value, and would drop a good move after one unlucky playout.
int Tree::SelectByUct(int at) {
  const Node& node = nodes_[at];
  if (node.num_edges) return AddLikeliestChild(at);
  const float urge = (largest_return_ + 1e-6f) * std::sqrt(std::log(float(node.visits)));
  return BestChild(
      at, 0, [&](const Node& child) { return child.q + urge / std::sqrt(float(child.visits)); });
}

void Tree::WriteGumbel(const Answer& answer) const {
  int most = 0;
  ForChildren(nodes_[0], [&](int, const Node& child) { most = std::max(most, child.visits); });
  *answer.action = nodes_[BestCandidate(most)].action;
  const Completion bonus = Complete(nodes_[0]);
  float highest = -INFINITY, total = 0;
  for (const auto& [action, logit, key, node] : candidates_) {
    answer.policy[action] = logit + (node ? bonus.Of(nodes_[node]) : bonus.OfUntried());
    highest = std::max(highest, answer.policy[action]);
  }
  for (const Candidate& each : candidates_) {
    total += answer.policy[each.action] = std::exp(answer.policy[each.action] - highest);
  }
  for (const Candidate& each : candidates_) answer.policy[each.action] /= total;
}

}  // namespace osv::search
