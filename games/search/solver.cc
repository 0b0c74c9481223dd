// Proves values, as in "Monte-Carlo Tree Search Solver" (Winands et al., 2008). A proven node is
// then treated as an ending. Chance is never proven, since its outcomes are only sampled.
#include "search/tree.h"

namespace osv::search {

// The proven child with the best value, and of equals the one that ends the game soonest.
int Tree::BestProven(const Node& node) const {
  int best = 0;
  ForChildren(node, [&](int at, const Node& child) {
    const Node& other = nodes_[best];
    if (!child.proof) return;
    if (!best || child.q > other.q || (child.q == other.q && child.proof < other.proof)) best = at;
  });
  return best;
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
