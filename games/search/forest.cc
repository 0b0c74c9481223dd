#include "search/forest.h"

#include "base/memory.h"

namespace osv::search {
namespace {

// A solved tree needs no evaluator, but the caller must still get to see Ctrl-C.
constexpr int kMostEndingsPerCall = 1024;
constexpr int kSimulationsPerLookAtClock = 8;

}  // namespace

Forest::Forest(Settings settings, size_t num_envs, int num_workers)
    : settings_(std::move(settings)), trees_(num_envs, Tree(settings_)), threads_(num_workers) {}

size_t Forest::view_bytes() const {
  const size_t one = settings_.packing ? settings_.packing->size : 4 * settings_.tensor_size;
  return one * (settings_.all_views ? settings_.num_players : 1);
}

size_t Forest::mask_bytes() const {
  return settings_.packing ? (settings_.num_actions + 7) / 8 : settings_.num_actions;
}

void Forest::Begin(Request request) {
  End();
  request_ = std::move(request);
  for (size_t row = 0; row < request_.envs.size(); ++row) {
    growing_.push_back({row, &trees_[request_.envs[row]]});
  }
}

void Forest::End() {
  for (Growing& growing : growing_) growing.tree->Forget();
  growing_.clear();
  request_ = {};
  num_waiting_ = 0;
}

// Beginning a tree and writing its answer are part of the same job, to spare waking the threads.
template <class Body>
void Forest::ForEachGrowing(Body body) {
  const auto grow = [&](Growing& growing, size_t index, Workspace& room) {
    const size_t row = growing.row, actions = settings_.num_actions;
    if (!growing.walker) {
      Start start = request_.start(row);
      if ((growing.is_done = !start.walker)) return;
      growing.walker = std::move(start.walker);
      growing.tree->Begin(request_.seeds[row], request_.origins[row], std::move(start.history));
    }
    body(growing, index, room);
    if (growing.tree->simulations_left() || !growing.waiting.empty()) return;
    const Answer& all = request_.answers;
    growing.tree->Write({all.action + row, all.policy + row * actions, all.visits + row * actions,
                         all.values + row * settings_.num_players},
                        room);
    growing.walker = nullptr;
    growing.is_done = true;
  };
  const auto grow_some = [&](size_t begin, size_t end) {
    Workspace room(settings_);
    for (size_t i = begin; i < end; ++i) {
      if (i + 2 < end) {
        Prefetch(growing_[i + 2].tree, sizeof(Tree));
        Prefetch(growing_[i + 2].walker.get(), 2 * kCacheLine);
        Prefetch(growing_[i + 2].waiting.data());
      }
      if (i + 1 < end) growing_[i + 1].tree->Prefetch();
      try {
        grow(growing_[i], i, room);
      } catch (const std::runtime_error& error) {
        throw TreeFailure(request_.envs[growing_[i].row], error);
      }
    }
  };
  request_.may_use_threads ? threads_.Run(growing_.size(), grow_some)
                           : grow_some(0, growing_.size());
}

void Forest::PlayOut(Seconds time) {
  const auto deadline = Clock::now() + time;
  ForEachGrowing([&](Growing& growing, size_t index, Workspace& room) {
    Tree& tree = *growing.tree;
    for (int i = !index; tree.simulations_left(); ++i) {  // The first tree always gets on.
      if (i % kSimulationsPerLookAtClock == 0 && Clock::now() > deadline) return;
      const int leaf = tree.Descend(*growing.walker, room);
      if (leaf >= 0) tree.ExpandByPlayout(leaf, *growing.walker, room);
    }
  });
  std::erase_if(growing_, [](const Growing& growing) { return growing.is_done; });
}

void Forest::Advance(const float* logits, const float* values, const Leaves& leaves) {
  ForEachGrowing([&](Growing& growing, size_t index, Workspace& room) {
    for (const auto [node, row] : growing.waiting) {
      growing.tree->Expand(node, logits + row * settings_.num_actions,
                           values + row * settings_.num_players, room);
    }
    growing.waiting.clear();
    Gather(growing, index * settings_.leaves_per_call, leaves, room);
  });
  CloseGaps(leaves);
  std::erase_if(growing_, [](const Growing& growing) { return growing.is_done; });
}

void Forest::Gather(Growing& growing, size_t row, const Leaves& leaves, Workspace& room) const {
  Tree& tree = *growing.tree;
  const size_t end = row + settings_.leaves_per_call;
  for (int endings = 0; row < end && tree.simulations_left() && endings < kMostEndingsPerCall;) {
    const int leaf = tree.Descend(*growing.walker, room);
    if (leaf == Tree::kBlocked) return;
    if (leaf == Tree::kNoLeaf) {
      ++endings;
      continue;
    }
    leaves.env_ids[row] = request_.envs[growing.row];
    WriteLeaf(*growing.walker, tree.PlayerAt(leaf), row, leaves, room);
    growing.waiting.push_back({leaf, row++});
  }
}

void Forest::WriteLeaf(const Walker& walker, int mover, size_t row, const Leaves& leaves,
                       Workspace& room) const {
  leaves.current_player[row] = mover;
  const auto& packing = settings_.packing;
  const int first = settings_.all_views ? 0 : mover;
  const int count = settings_.all_views ? settings_.num_players : 1;
  uint8_t *view = leaves.info_state + row * view_bytes(),
          *mask = leaves.legal_mask + row * mask_bytes();
  for (int player = first; player < first + count; ++player) {
    if (packing) room.view.resize(settings_.tensor_size);
    walker.Observe(player, packing ? room.view.data() : reinterpret_cast<float*>(view));
    if (packing) Pack(*packing, room.view.data(), view);
    view += packing ? packing->size : 4 * settings_.tensor_size;
  }
  const uint64_t* legal = room.reading.legal.data();
  if (packing) return void(std::memcpy(mask, legal, mask_bytes()));
  WithBestSimd([&]<class Simd>(Simd) { WriteMask<Simd>(mask, legal, settings_.num_actions); });
}

// Each tree wrote to rows of its own, so that their order does not depend on the threads. The last
// leaves now move into the rows that were left empty.
void Forest::CloseGaps(const Leaves& leaves) {
  const size_t each = settings_.leaves_per_call, view = view_bytes(), mask = mask_bytes();
  num_waiting_ = 0;
  for (const Growing& growing : growing_) num_waiting_ += growing.waiting.size();
  size_t gap = 0;
  for (size_t i = num_waiting_ / each; i < growing_.size(); ++i) {
    for (auto& [node, row] : growing_[i].waiting) {
      if (row < num_waiting_) continue;
      while (gap % each < growing_[gap / each].waiting.size()) ++gap;
      std::memcpy(leaves.info_state + gap * view, leaves.info_state + row * view, view);
      std::memcpy(leaves.legal_mask + gap * mask, leaves.legal_mask + row * mask, mask);
      leaves.current_player[gap] = leaves.current_player[row];
      leaves.env_ids[gap] = leaves.env_ids[row];
      row = gap++;
    }
  }
}

}  // namespace osv::search
