// Choosing moves as AlphaZero does, with Q-values scaled to the range of a node and its children.
#include <cfloat>
#include <cmath>
#include <random>

#include "search/tree.h"

namespace osv::search {

[[OSV_NOINLINE]] void Tree::PreparePuctRoot() {
  Node& root = nodes_[0];
  if (root.stage == Node::kLogits) MakeReady(root);
  const double fraction = settings_->dirichlet_fraction;
  if (!fraction) return;
  std::vector<std::pair<float*, double>> draws;
  for (float& prior : Priors(root)) draws.emplace_back(&prior, 0);
  ForChildren(root, [&](int at, const Node&) { draws.emplace_back(&nodes_[at].prior, 0); });
  std::gamma_distribution<double> gamma(settings_->dirichlet_alpha);
  double total = 0;
  for (auto& [prior, draw] : draws) total += draw = gamma(random_) + DBL_MIN;
  for (auto& [prior, draw] : draws) *prior = (1 - fraction) * *prior + fraction * (draw / total);
  PutLikeliestLast(root);
}

int Tree::SelectByPuct(int at) {
  const Node& node = nodes_[at];
  if (!node.first_child) return AddLikeliestChild(at);
  float low = Means(at)[node.player], high = low;
  int legal = node.num_edges;
  ForChildren(node, [&](int, const Node& child) {
    ++legal;
    if (!child.results) return;
    low = std::min(low, child.q);
    high = std::max(high, child.q);
  });
  const float scale = 1 / std::max(high - low, 1e-8f), visits = node.visits;
  const float base = settings_->pb_c_base;
  const float weight = settings_->pb_c_init + settings_->pb_c_per_action * legal;
  const float urge = std::sqrt(visits) * (weight + std::log((visits + base + 1) / base));
  return BestChild(at, urge * UntriedPrior(node), [&](const Node& child) {
    return (child.results ? (child.q - low) * scale : 0) + urge * child.prior / (child.visits + 1);
  });
}

void Tree::WritePuct(const Answer& answer, double* weights) {
  const Node* best = &nodes_[nodes_[0].first_child];
  double visits = 0;
  ForChildren(nodes_[0], [&](int, const Node& child) {
    visits += child.visits;
    if (std::tie(child.visits, child.q) > std::tie(best->visits, best->q)) best = &child;
  });
  ForChildren(nodes_[0],
              [&](int, const Node& child) { answer.policy[child.action] = child.visits / visits; });
  *answer.action = best->action;
  if (!settings_->temperature) return;
  double total = 0;
  double* weight = weights;
  ForChildren(nodes_[0], [&](int, const Node& child) {
    const double share = static_cast<double>(child.visits) / best->visits;
    total += *weight++ = std::pow(share, 1.0 / settings_->temperature);
  });
  double left = total * random_.Uniform();
  weight = weights;
  ForChildren(nodes_[0], [&](int, const Node& child) {
    if (left >= 0 && *weight > 0) *answer.action = child.action;
    left -= *weight++;
  });
}

}  // namespace osv::search
