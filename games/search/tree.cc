#include "search/tree.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>
#include <string>
#include <tuple>

#include "base/memory.h"

namespace osv::search {
namespace {

// Too little to bend a uniform prior, but its ties then fall at random.
constexpr float kJitter = 1e-4f;

// Most games have two players, and the compiler can unroll the loops over those.
template <class Values, class Body>
void WithPlayers(Values& values, Body body) {
  const std::span all(values);
  all.size() == 2 ? void(body(all.template first<2>())) : void(body(all));
}

}  // namespace

void RefuseLogit(float logit, int action) {
  throw BadEvaluation((std::isnan(logit) ? "a NaN logit" : "an infinite logit") +
                      (" for the legal action " + std::to_string(action)));
}

void RefuseValue(float value) {
  throw BadEvaluation(std::isnan(value) ? "a NaN value" : "a value that is infinite or too large");
}

void Tree::Begin(uint64_t seed, int64_t origin, Start start) {
  std::vector<int64_t>& history = start.history;
  random_ = {seed};
  simulations_left_ = settings_->simulations;
  largest_return_ = 0;
  const bool follows = !settings_->is_gumbel && !nodes_.empty() && origin == origin_ &&
                       history.size() > history_.size() &&
                       std::equal(history_.begin(), history_.end(), history.begin());
  const int kept = follows ? Find(std::span(history).subspan(history_.size())) : 0;
  origin_ = origin;
  has_paid_ = start.has_paid || (kept && has_paid_);
  history_ = std::move(history);
  if (kept) {
    KeepOnly(kept);
    if (nodes_[0].stage != Node::kUnread) return PreparePuctRoot();
  }
  nodes_.assign(1, Node{});
  values_.Resize(2 * settings_->num_players);
  Zero(values_.data(), values_.size());
  actions_.Resize(0);
  priors_.Resize(0);
}

// The sizes are fixed, since loops of varying length cost more than the lines that they spare.
void Tree::PrefetchEnds() const {
  if (nodes_.empty()) return;
  Prefetch(nodes_.data(), 8 * kCacheLine);
  Prefetch(&nodes_.back(), 2 * kCacheLine);
  Prefetch(values_.data(), 2 * kCacheLine);
  Prefetch(values_.data() + values_.size());
  Prefetch(priors_.data() + priors_.size());
  Prefetch(actions_.data() + actions_.size());
}

void Tree::PrefetchRest() const {
  Prefetch(candidates_.data(), 2 * kCacheLine);
  if (nodes_.size() > 14) Prefetch(&nodes_[9], 8 * kCacheLine);
}

[[OSV_INLINE_CALLS]] int Tree::Descend(Walker& walker, Workspace& room) {
  bool is_at_root = true;
  room.moves.Resize(0);
  const auto catch_up = [&] {  // Only when needed: a path to a known ending needs no position.
    walker.Follow(std::exchange(is_at_root, false), {room.moves.data(), room.moves.size()});
    room.moves.Resize(0);
  };
  for (int at = 0;;) {
    if (nodes_[at].stage == Node::kWaiting) {
      while (at) --nodes_[at = nodes_[at].parent].visits;
      return kBlocked;
    }
    if (nodes_[at].stage == Node::kUnread && !nodes_[at].proof) {
      catch_up();
      Read(at, walker, room.reading);
    }
    Node& node = nodes_[at];
    const bool is_known = node.player == kTerminal || (node.proof && at);
    if (is_known || node.stage == Node::kWaiting) {
      ++node.visits;
      simulations_left_ -= at || is_known;  // The root's own evaluation is no simulation.
      if (!is_known) return at;
      for (size_t p = 0; p < room.values.size(); ++p) room.values[p] = Means(at)[p];
      BackUp(at, room.values);
      return kNoLeaf;
    }
    const bool is_first = !at && simulations_left_ == settings_->simulations;
    int child = is_first && settings_->plays_out ? AddBestEnding(walker, room) : 0;
    if (nodes_[at].player == kChance) {
      catch_up();
      const double fraction = std::fmod(node.first_value + node.visits * kGoldenRatio, 1.0);
      child = ChanceChild(at, walker.Outcome(fraction));
    } else if (!child) {
      if (node.stage == Node::kLogits) MakeReady(node);
      child = !settings_->is_gumbel  ? SelectByPuct(at)
              : !at                  ? SelectAtGumbelRoot(room)
              : settings_->plays_out ? SelectByUct(at)
                                     : SelectByGumbel(at, room.weights.data());
    }
    ++nodes_[at].visits;
    *room.moves.Append(1) = nodes_[at = child].action;
  }
}

void Tree::Read(int at, const Walker& walker, Reading& reading) {
  Node& node = nodes_[at];
  node.player = walker.Read(reading);
  node.stage = node.player >= 0 ? Node::kWaiting : Node::kReady;
  if (node.player == kChance) return void(node.first_value = random_.Uniform());
  WithPlayers(reading.rewards, [&](auto rewards) { std::ranges::copy(rewards, Rewards(at)); });
  node.proof = node.player == kTerminal && settings_->solve;
  if (node.player == kTerminal) return;
  for (double reward : reading.rewards) has_paid_ |= reward != 0;
  if (actions_.size() > UINT32_MAX) throw std::bad_alloc();
  node.first_edge = actions_.size();
  for (size_t word = 0; word < reading.legal.size(); ++word) {
    if (!reading.legal[word]) continue;
    uint16_t* next = actions_.Append(64);
    ForEachBit(reading.legal[word], [&](int bit) { *next++ = 64 * word + bit; });
    actions_.Resize(next - actions_.data());
  }
  node.num_edges = actions_.size() - node.first_edge;
  if (!at) {  // Growing by doubling could take twice the memory.
    const size_t most = (size_t{1} + settings_->simulations) * node.num_edges;
    actions_.Reserve(most + 64);
    priors_.Reserve(most);
  }
  priors_.Resize(actions_.size());
  if (settings_->plays_out) std::ranges::fill(Priors(node), 0);
}

// With no prior, the simulations may never come to a move that wins at once. Playing each of the
// root's untried moves costs about one playout. Returns 0 if none ends the game with a gain.
[[OSV_NOINLINE]] int Tree::AddBestEnding(Walker& walker, Workspace& room) {
  Reading& reading = room.reading;
  Node& root = nodes_[0];
  size_t best = 0;
  double gain = 0;
  for (size_t edge = root.first_edge; edge < root.first_edge + root.num_edges; ++edge) {
    const int move = actions_[edge];
    walker.Follow(true, {&move, 1});
    if (walker.Read(reading) != kTerminal || reading.rewards[root.player] <= gain) continue;
    best = edge, gain = reading.rewards[root.player];
  }
  if (!gain) return 0;
  if (settings_->is_gumbel) {  // The candidates differ only in their noise.
    const auto ending = std::ranges::find(candidates_, actions_[best], &Candidate::action);
    std::swap(ending->action, candidates_[0].action);
    return SelectAtGumbelRoot(room);
  }
  std::swap(actions_[best], actions_[LastEdge(root)]);
  std::swap(priors_[best], priors_[LastEdge(root)]);
  return AddLikeliestChild(0);
}

[[OSV_INLINE_CALLS]] void Tree::Expand(int leaf, const float* logits, const float* values,
                                       Workspace& room) {
  const uint16_t* action = &actions_[nodes_[leaf].first_edge];
  float highest = -INFINITY;
  for (float& logit : Priors(nodes_[leaf])) {
    if (!((logit = logits[*action++]) < INFINITY)) RefuseLogit(logit, action[-1]);
    highest = std::max(highest, logit);
  }
  if (highest == -INFINITY) throw BadEvaluation("a logit of -inf for every legal action");
  nodes_[leaf].edges_prior = highest;
  WithPlayers(room.values, [&](auto copy) {
    for (float& value : copy) {
      if (!(std::abs(value = *values++) < kLargestValue)) RefuseValue(value);
    }
  });
  if (!settings_->values_every_seat && leaf) KeepOthersValues(leaf, room.values);
  Evaluated(leaf, room.values);
}

// Nothing is known of how the others fare with the mover, so each expects what it did a move ago.
[[OSV_NOINLINE]] void Tree::KeepOthersValues(int leaf, std::span<float> values) {
  int before = nodes_[leaf].parent;
  while (nodes_[before].player == kChance) before = nodes_[before].parent;
  for (int p = 0; p < settings_->num_players; ++p) {
    if (p != nodes_[leaf].player) values[p] = Means(before)[p] - Rewards(leaf)[p];
  }
}

void Tree::Simulate(Walker& walker, Workspace& room) {
  const int leaf = Descend(walker, room);
  if (leaf < 0) return;
  Zero(room.values.data(), room.values.size());
  walker.PlayOut(settings_->playout, random_, room.reading, room.values.data());
  Evaluated(leaf, room.values);
}

void Tree::Evaluated(int leaf, std::span<float> values) {
  Node& node = nodes_[leaf];
  node.first_value = values[node.player];
  node.stage = Node::kLogits;
  BackUp(leaf, values);
  if (!leaf) [[unlikely]]
    settings_->is_gumbel ? PrepareGumbelRoot() : PreparePuctRoot();
}

void Tree::BackUp(int leaf, std::span<float> values) {
  if (values.size() != 2) return BackUpFor(leaf, values);
  float pair[] = {values[0], values[1]};  // These can stay in registers.
  BackUpFor(leaf, std::span(pair));
}

template <size_t kPlayers>
void Tree::BackUpFor(int at, std::span<float, kPlayers> values) {
  while (true) {
    Node& node = nodes_[at];
    ++node.results;
    const float *rewards = &values_[2 * size_t(at) * values.size()], discount = Discount(node);
    const float share = node.proof ? 0 : 1.f / node.results;
    float* means = &values_[(2 * size_t(at) + 1) * values.size()];
    for (size_t p = 0; p < values.size(); ++p) {
      means[p] += (values[p] - means[p]) * share;
      values[p] = rewards[p] + discount * values[p];
    }
    if (!at) break;
    const int chooser = nodes_[node.parent].player;
    if (chooser >= 0) node.q = rewards[chooser] + discount * means[chooser];
    // Nobody would choose a proven loss, so having tried it must not flatter the move before it.
    const bool is_blunder = IsLost(node) && chooser >= 0 && !settings_->plays_out;
    if ((node.proof && ProveParent(at)) || is_blunder) {
      for (size_t p = 0; p < values.size(); ++p) values[p] = Means(node.parent)[p];
    }
    at = node.parent;
  }
  for (float value : values) largest_return_ = std::max(largest_return_, std::abs(value));
}

void Tree::MakeReady(Node& node) {
  const std::span<float> priors = Priors(node);
  float total = 0;
  if (settings_->plays_out) {
    for (float& prior : priors) total += prior = 1 + kJitter * random_.Uniform();
  } else {
    const float highest = node.edges_prior;
    for (float& prior : priors) total += prior = Exp(prior - highest);
  }
  for (float& prior : priors) prior = std::max(prior / total, FLT_MIN);
  node.stage = Node::kReady;
  PutLikeliestLast(node);
}

// Below Gumbel's root, both algorithms try a node's actions in the order of their priors.
void Tree::PutLikeliestLast(Node& node) {
  float total = node.edges_prior = 0;
  if (!node.num_edges) return;
  float* priors = &priors_[node.first_edge];
  uint16_t* actions = &actions_[node.first_edge];
  // Positive floats are in the order of their bits. Of equal ones, the lower action goes first.
  uint64_t best = 0;
  for (uint32_t i = 0; i < node.num_edges; ++i) {
    const uint64_t bits = std::bit_cast<uint32_t>(priors[i]);
    best = std::max(best, bits << 32 | (~uint32_t{actions[i]} << 16 | i));
    total += priors[i];
  }
  node.edges_prior = total;
  std::swap(priors[best & UINT16_MAX], priors[node.num_edges - 1]);
  std::swap(actions[best & UINT16_MAX], actions[node.num_edges - 1]);
}

int Tree::AddChild(int parent, int action, float prior) {
  const int child = nodes_.size();
  const int sibling = std::exchange(nodes_[parent].first_child, child);
  Node& node = nodes_.emplace_back();
  node.action = action, node.prior = prior, node.parent = parent, node.next_sibling = sibling;
  const size_t players = settings_->num_players;
  float* values = values_.Append(2 * players);
  Zero(values, players), Zero(values + players, players);
  return child;
}

int Tree::AddLikeliestChild(int parent) {
  Node& node = nodes_[parent];
  const size_t edge = LastEdge(node);
  --node.num_edges;
  PutLikeliestLast(node);
  return AddChild(parent, actions_[edge], priors_[edge]);
}

int Tree::ChildBy(int parent, int64_t action) const {
  int at = nodes_[parent].first_child;
  while (at && nodes_[at].action != action) at = nodes_[at].next_sibling;
  return at;
}

int Tree::ChanceChild(int parent, int outcome) {
  const int at = ChildBy(parent, outcome);
  return at ? at : AddChild(parent, outcome, 0);
}

int Tree::Find(std::span<const int64_t> moves) const {
  int at = 0;
  for (int64_t move : moves) {
    if (!(at = ChildBy(at, move))) return 0;
  }
  return nodes_[at].player >= 0 ? at : 0;
}

// At most `simulations` nodes keep their edges and children, or a tree could grow all game long.
// The less visited keep only their counts and means.
void Tree::KeepOnly(int root) {
  std::vector<int> below = {root}, visits;
  for (size_t i = 0; i < below.size(); ++i) {
    const Node& node = nodes_[below[i]];
    if (node.player >= 0 && node.stage != Node::kUnread) visits.push_back(node.visits);
    ForChildren(node, [&](int child, const Node&) { below.push_back(child); });
  }
  int too_few = 0;
  if (std::ssize(visits) > settings_->simulations) {
    const auto first_left_out = visits.begin() + settings_->simulations;
    std::nth_element(visits.begin(), first_left_out, visits.end(), std::greater());
    too_few = *first_left_out;
  }
  const std::vector<Node> nodes = std::exchange(nodes_, {Node{}});
  const Buffer<float> values = std::exchange(values_, {}), priors = std::exchange(priors_, {});
  const Buffer<uint16_t> actions = std::exchange(actions_, {});
  const size_t width = 2 * settings_->num_players;
  const size_t most_nodes = std::min<size_t>(visits.size(), settings_->simulations);
  const size_t most_edges = (most_nodes + settings_->simulations) * nodes[root].num_edges;
  actions_.Reserve(most_edges + 64);
  priors_.Reserve(most_edges);
  values_.Resize(width);
  below = {root};
  for (size_t at = 0; at < below.size(); ++at) {
    const Node& old = nodes[below[at]];
    Node node = old;
    node.parent = nodes_[at].parent;
    node.next_sibling = nodes_[at].next_sibling;
    node.first_child = 0;
    node.first_edge = actions_.size();
    if (old.visits <= too_few && old.player != kTerminal) node.stage = Node::kUnread;
    if (node.stage == Node::kUnread) node.num_edges = 0;
    nodes_[at] = node;
    std::copy_n(&values[below[at] * width], width, Rewards(at));
    if (node.stage == Node::kUnread) continue;
    std::copy_n(actions.data() + old.first_edge, old.num_edges, actions_.Append(old.num_edges));
    std::copy_n(priors.data() + old.first_edge, old.num_edges, priors_.Append(old.num_edges));
    for (int child = old.first_child; child; child = nodes[child].next_sibling) {
      below.push_back(child);
      AddChild(at, 0, 0);
    }
  }
}

// The value is that of the policy, and so leaves out the moves that were tried and found bad.
void Tree::Write(const Answer& answer, Workspace& room) {
  if (!nodes_[0].first_child) return;
  settings_->is_gumbel ? WriteGumbel(answer, room) : WritePuct(answer, room.weights.data());
  const int proven = nodes_[0].proof ? BestProven(nodes_[0]) : 0;
  *answer.action = nodes_[SolvedChoice(ChildBy(0, *answer.action))].action;
  const auto weight = [&](const Node& child) {
    return proven ? &child == &nodes_[proven] : answer.policy[child.action] + 1e-30;
  };
  double total = 0;
  ForChildren(nodes_[0], [&](int, const Node& child) { total += weight(child); });
  ForChildren(nodes_[0], [&](int at, const Node& child) {
    answer.visits[child.action] = child.visits;
    for (int p = 0; p < settings_->num_players; ++p) {
      answer.values[p] += weight(child) / total * (Rewards(at)[p] + Discount(child) * Means(at)[p]);
    }
  });
}

std::vector<int> Tree::Explain(int action, float* values, float* priors) const {
  const Node& root = nodes_[0];
  ForChildren(root, [&](int, const Node& child) {
    if (child.results) values[child.action] = child.q;
    priors[child.action] = child.prior;
  });
  if (settings_->is_gumbel) {
    float total = 0;
    for (const Candidate& each : candidates_) total += std::exp(each.logit);
    for (const Candidate& each : candidates_) priors[each.action] = std::exp(each.logit) / total;
  } else {
    const size_t end = root.first_edge + root.num_edges;
    for (size_t edge = root.first_edge; edge < end; ++edge) priors[actions_[edge]] = priors_[edge];
  }
  const auto rank = [&](const Node& node) {
    return std::tuple(!IsLost(node), node.visits, node.q);
  };
  std::vector<int> line;
  for (int at = ChildBy(0, action); at;) {
    const Node& node = nodes_[at];
    line.push_back(node.action);
    at = node.first_child;
    ForChildren(node, [&](int index, const Node& child) {
      if (rank(child) > rank(nodes_[at])) at = index;
    });
    if (node.proof) at = BestProven(node);
  }
  return line;
}

}  // namespace osv::search
