// Lists every history of a turn-based game. The bridge's module compiles this too.
#pragma once

#include <bit>
#include <memory>
#include <set>
#include <unordered_map>

#include "base/rules.h"
#include "solve/solver.h"

namespace osv::solve {

// OpenSpiel tells information states apart by their strings, which may say more or less than the
// tensors.
template <class R>
concept Listable = Rules<R> && HasChance<R> && requires(const R seen, double* returns) {
  { seen.InformationState(int{}) } -> std::same_as<std::string>;
  { seen.HashOfTensors(int{}) } -> std::same_as<size_t>;
  seen.Returns(returns);
};

struct Histories {
  static constexpr int kMostMoves = 500;

  // A node's children are consecutive, and come after it.
  struct Node {
    uint32_t parent = 0;
    int action = 0;
    double chance = 1;  // Of that action, if chance took it.
    int mover = kTerminal;
    uint32_t first_child = 0, num_children = 0;
    uint32_t index = 0;  // Of its information state, or for an ending, of its first return.
  };

  int num_players = 0;
  std::vector<Node> nodes{1};
  std::vector<double> returns;
  uint32_t num_states = 0;
  std::vector<uint32_t> twins;  // A node for each further set of tensors that a state has.
};

template <Listable R>
class Lister {
 public:
  // With no `out` it only counts.
  Lister(size_t limit, Histories* out, Progress& progress)
      : limit_(limit), out_(out), progress_(progress) {}

  // How many there are. Zero if that is over the limit, or if a game lasts too long.
  size_t Run(const R& root) {
    legal_.resize((root.NumActions() + 63) / 64);
    if (out_) states_.resize(out_->num_players);
    return Visit(root, 0, 0) ? count_ : 0;
  }

 private:
  bool Visit(const R& position, uint32_t node, int depth) {
    std::fill(legal_.begin(), legal_.end(), 0);
    const int mover = position.Turn(legal_.data());
    auto& moves = moves_[depth];
    moves.clear();
    if (mover == kChance) {
      position.ForEachOutcome([&](int action, double p) { moves.emplace_back(action, p); });
    }
    for (size_t word = 0; word < legal_.size(); ++word) {
      for (uint64_t left = legal_[word]; left; left &= left - 1) {
        moves.emplace_back(static_cast<int>(64 * word) + std::countr_zero(left), 1);
      }
    }
    uint32_t child = static_cast<uint32_t>(count_);
    if ((count_ += moves.size()) > limit_) return false;
    if (depth == Histories::kMostMoves && !moves.empty()) return false;
    progress_.Add(1);
    if (out_) Note(position, node, mover, moves);
    for (const auto& [action, chance] : moves) {
      R next = position;
      next.Apply(action);
      if (!Visit(next, child++, depth + 1)) return false;
    }
    return true;
  }

  using Moves = std::vector<std::pair<int, double>>;

  void Note(const R& position, uint32_t at, int mover, const Moves& moves) {
    Histories::Node& node = out_->nodes[at];
    node.mover = mover;
    node.first_child = static_cast<uint32_t>(out_->nodes.size());
    node.num_children = static_cast<uint32_t>(moves.size());
    if (mover == kTerminal) {
      node.index = static_cast<uint32_t>(out_->returns.size());
      out_->returns.resize(node.index + out_->num_players);
      position.Returns(&out_->returns[node.index]);
    } else if (mover != kChance) {
      const auto [state, is_new] =
          states_[mover].try_emplace(position.InformationState(mover), out_->num_states);
      node.index = state->second;
      out_->num_states += is_new;
      const size_t shown = position.HashOfTensors(mover);
      if (is_new) first_shown_.push_back(shown);
      if (shown != first_shown_[node.index] && later_shown_.emplace(node.index, shown).second) {
        out_->twins.push_back(at);
      }
    }
    for (const auto& [action, chance] : moves) out_->nodes.push_back({at, action, chance});
  }

  size_t limit_, count_ = 1;
  Histories* out_;
  Progress& progress_;
  std::vector<uint64_t> legal_;
  std::vector<Moves> moves_{Histories::kMostMoves + 1};
  std::vector<std::unordered_map<std::string, uint32_t>> states_;  // For each seat.
  std::vector<size_t> first_shown_;                                // For each state.
  std::set<std::pair<uint32_t, size_t>> later_shown_;
};

// `Lister::Run` for one game, whatever its Rules.
using List = std::function<size_t(size_t limit, Histories* out, Progress& progress)>;

std::unique_ptr<Solver> MakeTreeSolver(Histories histories);

}  // namespace osv::solve
