// Choosing moves as in "Policy improvement by planning with Gumbel" (Danihelka et al., 2022).
#include <cmath>

#include "search/tree.h"

namespace osv::search {

// Each phase has an equal share of the simulations, and half as many moves as the one before.
void Tree::Halving::BeginPhase(int with_moves, int simulations) {
  moves = with_moves;
  rounds = moves == 1 ? INT32_MAX : std::max(1, simulations / (phases * moves));
}

void Tree::Halving::Advance(int simulations) {
  if (++done < moves) return;
  done = 0, ++visits;
  if (!--rounds) BeginPhase(std::max(2, moves / 2), simulations);
}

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
  int results = 0, most = 0, known = 0;
  bool has_untried = node.num_edges;
  double mass = 0, weighted = 0;
  float low = INFINITY, high = -INFINITY;
  ForChildren(node, [&](int, const Node& child) {
    if (!child.results) [[unlikely]]
      return void(has_untried = true);
    ++known;
    results += child.results;
    most = std::max(most, child.results);
    mass += child.prior;
    weighted += double{child.prior} * child.q;
    low = std::min(low, child.q);
    high = std::max(high, child.q);
  });
  const float mixed = (node.first_value + (known ? results * weighted / mass : 0)) / (results + 1);
  const float best_legal = has_untried ? std::max(high, mixed) : high;
  if (known < settings_->num_actions) {  // As in mctx, illegal moves count towards the range.
    low = std::min(low, mixed);
    high = std::max(high, mixed);
  }
  float scale = (settings_->maxvisit_init + most) * settings_->value_scale;
  if (settings_->rescale_values) scale /= std::max(high - low, 1e-8f);
  return {mixed, low, scale, (best_legal - low) * scale};
}

[[OSV_NOINLINE]] void Tree::PrepareGumbelRoot() {
  Node& root = nodes_[0];
  const std::span<float> logits = Priors(root);
  const float highest = *std::max_element(logits.begin(), logits.end());
  const float noise = std::max(settings_->gumbel_scale, settings_->plays_out ? 1e-4f : 0);
  candidates_.clear();
  num_tried_ = 0;
  for (size_t i = 0; i < logits.size(); ++i) {
    const float logit = std::max(logits[i] - highest, -1e9f);
    const float gumbel = noise ? -std::log(-std::log(random_.Uniform() + 0x1p-55)) : 0;
    candidates_.push_back({actions_[i], logit, logit + noise * std::min(gumbel, 40.f)});
  }
  const size_t count = std::min<size_t>(settings_->max_num_considered_actions, logits.size());
  const auto precedes = [](const Candidate& a, const Candidate& b) {
    return a.key != b.key ? a.key > b.key : a.action < b.action;
  };
  // The order of the others decides how the policy's total is rounded.
  count == candidates_.size()
      ? std::ranges::sort(candidates_, precedes)
      : std::ranges::partial_sort(candidates_, candidates_.begin() + count, precedes);
  halving_ = {static_cast<int>(std::bit_width(count - 1)), 0, 0, 0, halved_ = 0};
  halving_.BeginPhase(count, settings_->simulations);
  root.stage = Node::kReady;
}

// The best of the moves that have so many visits. A few playouts may have dropped the only good
// move, so with playouts a proven loss gives its place to the move that was dropped last.
int Tree::BestCandidate(int visits, int* rivals) const {
  size_t count = 0;
  const auto list = [&](auto is_wanted) {  // With no branch on the data, which is hard to predict.
    for (int i = 0; i < num_tried_; ++i) {
      rivals[count] = i;
      count += is_wanted(nodes_[candidates_[i].node]);
    }
  };
  if (settings_->plays_out) {
    const auto standing = [&](const Node& node) { return std::pair(!IsLost(node), node.visits); };
    std::pair<bool, int> wanted;
    ForChildren(nodes_[0], [&](int, const Node& child) {
      if (child.visits <= visits) wanted = std::max(wanted, standing(child));
    });
    list([&](const Node& child) { return standing(child) == wanted; });
  } else {
    list([&](const Node& child) { return child.visits == visits; });
  }
  if (count < 2) return count ? candidates_[rivals[0]].node : 0;
  const Completion bonus = Complete(nodes_[0]);
  const Candidate* best = &candidates_[rivals[0]];
  float highest = best->key + bonus.Of(nodes_[best->node]);
  for (const int rival : std::span(rivals + 1, count - 1)) {
    const Candidate& each = candidates_[rival];
    const float score = each.key + bonus.Of(nodes_[each.node]);
    if (score > highest || (score == highest && each.action < best->action)) {
      best = &each, highest = score;
    }
  }
  return best->node;
}

int Tree::SelectAtGumbelRoot(Workspace& room) {
  const int count = std::min<size_t>(settings_->max_num_considered_actions, candidates_.size());
  const int done = settings_->simulations - simulations_left_;
  for (; halved_ < done; ++halved_) halving_.Advance(settings_->simulations);
  if (done >= count) return BestCandidate(halving_.visits, room.rivals.data());
  Candidate& next = candidates_[num_tried_++];
  --nodes_[0].num_edges;
  // The mixed value needs the priors only in proportion to each other.
  return next.node = AddChild(0, next.action, Exp(std::max(next.logit, -87.f)));
}

// Takes the move whose share of the visits lags most behind the improved policy.
int Tree::SelectByGumbel(int at, double* weights) {
  const Node& node = nodes_[at];
  if (!node.first_child) return AddLikeliestChild(at);
  const Completion bonus = Complete(node);
  const auto factor = [&](float of) { return Exp(std::max(of - bonus.highest, -80.f)); };
  const double untried = node.num_edges ? factor(bonus.OfUntried()) : 0;
  double total = untried * node.edges_prior;
  double* weight = weights;
  ForChildren(node, [&](int, const Node& child) {
    total += *weight++ = double{child.prior} * factor(bonus.Of(child));
  });
  const double per_visit = total / node.visits;
  weight = weights;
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

void Tree::WriteGumbel(const Answer& answer, Workspace& room) const {
  int most = 0;
  ForChildren(nodes_[0], [&](int, const Node& child) { most = std::max(most, child.visits); });
  *answer.action = nodes_[BestCandidate(most, room.rivals.data())].action;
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
