// Proves values, as in "Monte-Carlo Tree Search Solver" (Winands et al., 2008). A proven node is
// then treated as an ending. Chance is never proven, since its outcomes are only sampled.
#include "search/tree.h"

namespace osv::search {

// The proven child with the best value. Of equals, the soonest end, unless that is a loss.
int Tree::BestProven(const Node& node) const {
  const auto rank = [&](const Node& child) {
    return std::pair(child.q, IsLost(child) ? child.proof : -child.proof);
  };
  int best = 0;
  ForChildren(node, [&](int at, const Node& child) {
    if (child.proof && (!best || rank(child) > rank(nodes_[best]))) best = at;
  });
  return best;
}

// A move that was found to lose only late may still have the most visits. Any other has a chance.
int Tree::SolvedChoice(int chosen) const {
  if (nodes_[0].proof) return BestProven(nodes_[0]);
  if (!IsLost(nodes_[chosen])) return chosen;
  ForChildren(nodes_[0], [&](int at, const Node& child) {
    if (!IsLost(child) && (IsLost(nodes_[chosen]) || child.q > nodes_[chosen].q)) chosen = at;
  });
  return chosen;
}

// Called when `child` is proven. False if that does not yet settle its parent.
bool Tree::ProveParent(int child) {
  const int at = nodes_[child].parent;
  Node& node = nodes_[at];
  if (node.player == kChance) return false;
  if (!IsWon(nodes_[child])) {
    bool are_all_proven = !node.num_edges;
    ForChildren(node, [&](int, const Node& each) { are_all_proven &= each.proof != 0; });
    if (!are_all_proven) return false;
  }
  const int best = BestProven(node);
  node.proof = std::min(nodes_[best].proof + 1, UINT8_MAX);
  for (int p = 0; p < settings_->num_players; ++p) {
    Means(at)[p] = Rewards(best)[p] + settings_->discount * Means(best)[p];
  }
  return true;
}

}  // namespace osv::search
