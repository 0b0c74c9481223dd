// Best responses for any number of players. They are found from the top, and not by sequences, so
// that a game without perfect recall gets the figure that OpenSpiel gives it.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "solve/histories.h"

namespace osv::solve {
namespace {

using Node = Histories::Node;

class TreeSolver final : public Solver {
 public:
  explicit TreeSolver(Histories histories)
      : tree_(std::move(histories)), nodes_(tree_.nodes), first_members_(tree_.num_states + 1) {
    for (uint32_t node = 0; node < nodes_.size(); ++node) {
      if (nodes_[node].mover < 0) continue;
      members_.push_back(node);
      ++first_members_[nodes_[node].index + 1];
    }
    std::ranges::stable_sort(members_, {}, [&](uint32_t node) { return nodes_[node].index; });
    std::partial_sum(first_members_.begin(), first_members_.end(), first_members_.begin());
    for (size_t state = 0; state < tree_.num_states; ++state) {
      const auto first = Children(Members(state)[0]);
      AddState(first.size());
      for (uint32_t node : Members(state)) {
        if (!std::ranges::equal(Children(node), first, {}, &Node::action, &Node::action)) {
          throw Unsolvable("one of its information states has two sets of legal actions");
        }
      }
    }
  }

  size_t NumSteps() const override { return nodes_.size() * tree_.num_players; }

  void Describe(size_t state, Decision& out) const override {
    const uint32_t node = Members(state)[0];
    out.seat = nodes_[node].mover;
    out.legal.clear();
    for (const Node& child : Children(node)) out.legal.push_back(child.action);
    WriteHistory(node, out.history);
  }

  std::vector<Twin> Twins(size_t begin, size_t end) const override {
    std::vector<Twin> found;
    for (uint32_t node : tree_.twins) {
      const size_t state = nodes_[node].index;
      if (state < begin || state >= end) continue;
      WriteHistory(node, found.emplace_back(state, std::vector<int64_t>()).second);
    }
    return found;
  }

  size_t Find(std::span<const int64_t> history) const override {
    uint32_t node = 0;
    for (int64_t move : history) {
      const auto children = Children(node);
      const auto child = std::ranges::find(children, move, &Node::action);
      RequireKnown(child != children.end());
      node = nodes_[node].first_child + static_cast<uint32_t>(child - children.begin());
    }
    RequireKnown(nodes_[node].mover >= 0);
    return nodes_[node].index;
  }

  Values Respond(std::span<double> policy, std::span<uint32_t> best,
                 Progress& progress) const override {
    Values values{std::vector<double>(tree_.num_players), {}};
    const std::vector<double> reach = Reach(policy, kTerminal);
    for (size_t node = 0; node < nodes_.size(); ++node) {
      for (int seat = 0; nodes_[node].mover == kTerminal && seat < tree_.num_players; ++seat) {
        values.of_policy[seat] += reach[node] * tree_.returns[nodes_[node].index + seat];
      }
    }
    std::ranges::fill(best, kUnchosen);
    for (int seat = 0; seat < tree_.num_players; ++seat) {
      Response response{*this, seat, policy, best, progress, Reach(policy, seat)};
      values.of_best_response.push_back(response.Value(0, 0));
    }
    return values;
  }

 private:
  static constexpr uint32_t kUnchosen = ~uint32_t{0};

  struct Response {
    const TreeSolver& solver;
    int seat;
    std::span<const double> policy;
    std::span<uint32_t> best;
    Progress& progress;
    std::vector<double> reach;
    std::vector<double> values = std::vector<double>(reach.size(), NAN);

    double Value(uint32_t at, int depth) {
      if (!std::isnan(values[at])) return values[at];
      if (depth > 4 * Histories::kMostMoves) {
        throw Unsolvable("its players forget so much that their choices depend on themselves");
      }
      progress.Add(1);
      const Node& node = solver.nodes_[at];
      if (node.mover == kTerminal) return values[at] = solver.tree_.returns[node.index + seat];
      if (node.mover == seat) {
        return values[at] = Value(node.first_child + Choice(node.index, depth), depth + 1);
      }
      double sum = 0;
      const uint32_t end = node.first_child + node.num_children;
      for (uint32_t child = node.first_child; child < end; ++child) {
        sum += solver.Probability(policy, child) * Value(child, depth + 1);
      }
      return values[at] = sum;
    }

    // The best action's place among the legal ones.
    uint32_t Choice(uint32_t state, int depth) {
      const uint32_t first = solver.FirstSlot(state);
      if (best[state] != kUnchosen) return best[state] - first;
      uint32_t choice = 0;
      double highest = -INFINITY;
      for (uint32_t place = 0; first + place < solver.FirstSlot(state + 1); ++place) {
        double sum = 0;
        for (uint32_t node : solver.Members(state)) {
          sum += reach[node] * Value(solver.nodes_[node].first_child + place, depth + 1);
        }
        if (sum > highest) highest = sum, choice = place;
      }
      best[state] = first + choice;
      return choice;
    }
  };

  void WriteHistory(uint32_t node, std::vector<int64_t>& out) const {
    out.clear();
    for (; node; node = nodes_[node].parent) out.push_back(nodes_[node].action);
    std::ranges::reverse(out);
  }

  std::span<const Node> Children(uint32_t node) const {
    return nodes_.subspan(nodes_[node].first_child, nodes_[node].num_children);
  }
  std::span<const uint32_t> Members(size_t state) const {
    return {members_.data() + first_members_[state], members_.data() + first_members_[state + 1]};
  }

  // Of the move that leads to a node.
  double Probability(std::span<const double> policy, uint32_t node) const {
    const Node& parent = nodes_[nodes_[node].parent];
    if (parent.mover == kChance) return nodes_[node].chance;
    return policy[FirstSlot(parent.index) + node - parent.first_child];
  }

  // Each node's probability, if one seat plays towards it.
  std::vector<double> Reach(std::span<const double> policy, int seat) const {
    std::vector<double> reach(nodes_.size(), 1);
    for (uint32_t node = 1; node < nodes_.size(); ++node) {
      const uint32_t parent = nodes_[node].parent;
      reach[node] = reach[parent] * (nodes_[parent].mover == seat ? 1 : Probability(policy, node));
    }
    return reach;
  }

  Histories tree_;
  std::span<const Node> nodes_;
  std::vector<uint32_t> members_, first_members_;  // The nodes of each information state.
};

}  // namespace

std::unique_ptr<Solver> MakeTreeSolver(Histories histories) {
  return std::make_unique<TreeSolver>(std::move(histories));
}

}  // namespace osv::solve
