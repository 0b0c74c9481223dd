#include "search/forest.h"

#include "base/memory.h"
#include "search/worlds.h"

namespace osv::search {
namespace {

// A solved tree needs no evaluator, but the caller must still get to see Ctrl-C.
constexpr int kMostEndingsPerCall = 1024;
constexpr int kSimulationsPerLookAtClock = 8;

}  // namespace

template <class Search>
Forest<Search>::Forest(Settings settings, size_t num_envs, int num_workers)
    : settings_(std::move(settings)),
      view_bytes_((settings_.packing ? settings_.packing->size : 4 * settings_.tensor_size) *
                  (settings_.all_views ? settings_.num_players : 1)),
      mask_bytes_(settings_.packing ? (settings_.num_actions + 7) / 8 : settings_.num_actions),
      threads_(num_workers) {
  trees_.reserve(num_envs);
  while (trees_.size() < num_envs) trees_.emplace_back(settings_);
}

template <class Search>
void Forest<Search>::Begin(Request request) {
  End();
  request_ = std::move(request);
  growing_.resize(std::max(growing_.size(), request_.envs.size()));
  for (uint32_t row = 0; row < request_.envs.size(); ++row) {
    unfinished_.push_back({request_.envs[row], row, 0, false});
  }
}

template <class Search>
void Forest<Search>::End() {
  for (const Progress& each : unfinished_) {
    trees_[each.env].Forget();
    growing_[each.row].walker = nullptr;
    growing_[each.row].waiting.clear();
  }
  unfinished_.clear();
  request_ = {};
  num_waiting_ = 0;
}

// Beginning a tree and writing its answer are part of the same job, to spare waking the threads.
template <class Search>
template <class Body>
void Forest<Search>::ForEachGrowing(Body body) {
  const auto grow = [&](size_t index, Workspace& room) {
    Progress& progress = unfinished_[index];
    const size_t row = progress.row, actions = settings_.num_actions;
    Growing& growing = growing_[row];
    if (!growing.walker) {
      Start start = request_.start(row);
      growing.walker = start.make_walker();
      if ((progress.is_done = !growing.walker)) return;
      growing.tree = &trees_[progress.env];
      growing.tree->Begin(request_.seeds[row], request_.origins[row], std::move(start));
    }
    body(growing, index, room);
    progress.num_waiting = growing.waiting.size();
    if (growing.tree->is_growing() || !growing.waiting.empty()) return;
    const Answer& all = request_.answers;
    growing.tree->Write({all.action + row, all.policy + row * actions, all.visits + row * actions,
                         all.values + row * settings_.num_players},
                        room);
    growing.walker = nullptr;
    progress.is_done = true;
  };
  const auto grow_some = [&](size_t begin, size_t end) {
    Workspace room(settings_);
    for (size_t i = begin; i < end; ++i) {
      if (i + 2 < end) {
        const Growing& later = growing_[unfinished_[i + 2].row];
        Prefetch(&trees_[unfinished_[i + 2].env], sizeof(Search));
        Prefetch(later.walker.get(), 2 * kCacheLine);
        Prefetch(later.waiting.data());
      }
      if (i + 1 < end) trees_[unfinished_[i + 1].env].PrefetchEnds();
      try {
        grow(i, room);
      } catch (const std::runtime_error& error) {
        throw TreeFailure(unfinished_[i].env, error);
      }
    }
  };
  request_.may_use_threads ? threads_.Run(NumGrowing(), grow_some) : grow_some(0, NumGrowing());
}

template <class Search>
void Forest<Search>::DropFinished() {
  std::erase_if(unfinished_, [](const Progress& each) { return each.is_done; });
}

template <class Search>
void Forest<Search>::PlayOut(Seconds time) {
  const auto deadline = Clock::now() + time;
  ForEachGrowing([&](Growing& growing, size_t index, Workspace& room) {
    Search& tree = *growing.tree;
    for (int i = !index; tree.is_growing(); ++i) {  // The first tree always gets on.
      if (i % kSimulationsPerLookAtClock == 0 && Clock::now() > deadline) return;
      tree.Simulate(*growing.walker, room);
    }
  });
  DropFinished();
}

template <class Search>
void Forest<Search>::Advance(const float* logits, const float* values, const float* memory,
                             const Leaves& leaves) {
  ForEachGrowing([&](Growing& growing, size_t index, Workspace& room) {
    for (const auto [node, row] : growing.waiting) {
      const std::span<float> kept = growing.tree->MemoryAt(node);
      std::copy_n(memory + row * kept.size(), kept.size(), kept.begin());
      growing.tree->Expand(node, logits + row * settings_.num_actions,
                           values + row * settings_.num_players, room);
    }
    growing.waiting.clear();
    growing.tree->PrefetchRest();
    Gather(growing, unfinished_[index].env, index * settings_.leaves_per_call, leaves, room);
  });
  CloseGaps(leaves);
  DropFinished();
}

template <class Search>
inline void Forest<Search>::Gather(Growing& growing, int env, size_t row, const Leaves& leaves,
                                   Workspace& room) const {
  Search& tree = *growing.tree;
  const size_t end = row + settings_.leaves_per_call;
  for (int endings = 0; row < end && tree.is_growing() && endings < kMostEndingsPerCall;) {
    const int leaf = tree.Descend(*growing.walker, room);
    if (leaf == Tree::kBlocked) return;
    if (leaf == Tree::kNoLeaf) {
      ++endings;
      continue;
    }
    leaves.env_ids[row] = env;
    std::ranges::copy(tree.MemoryAt(leaf), leaves.memory + row * settings_.memory_size);
    WriteLeaf(tree.WalkerAt(leaf, *growing.walker), tree.PlayerAt(leaf), row, leaves, room);
    growing.waiting.push_back({leaf, row++});
  }
}

template <class Search>
inline void Forest<Search>::WriteLeaf(const Walker& walker, int mover, size_t row,
                                      const Leaves& leaves, Workspace& room) const {
  leaves.current_player[row] = mover;
  const auto& packing = settings_.packing;
  uint8_t* view = leaves.info_state + row * view_bytes_;
  uint8_t* mask = leaves.legal_mask + row * mask_bytes_;
  const auto write = [&](int player) {
    if (!packing) return walker.Observe(player, reinterpret_cast<float*>(view));
    room.view.resize(settings_.tensor_size);
    walker.Observe(player, room.view.data());
    Pack(*packing, room.view.data(), view);
  };
  if (!settings_.all_views) write(mover);
  for (int player = 0; settings_.all_views && player < settings_.num_players; ++player) {
    write(player);
    view += view_bytes_ / settings_.num_players;
  }
  const uint64_t* legal = room.reading.legal.data();
  if (packing) return void(std::memcpy(mask, legal, mask_bytes()));
  WithBestSimd([&]<class Simd>(Simd) { WriteMask<Simd>(mask, legal, settings_.num_actions); });
}

// Each tree wrote to rows of its own, so that their order does not depend on the threads. The last
// leaves now move into the rows that were left empty.
template <class Search>
void Forest<Search>::CloseGaps(const Leaves& leaves) {
  const size_t each = settings_.leaves_per_call, view = view_bytes(), mask = mask_bytes();
  const size_t kept = settings_.memory_size;
  num_waiting_ = 0;
  for (const Progress& progress : unfinished_) num_waiting_ += progress.num_waiting;
  size_t gap = 0;
  for (size_t i = num_waiting_ / each; i < unfinished_.size(); ++i) {
    for (auto& [node, row] : growing_[unfinished_[i].row].waiting) {
      if (row < num_waiting_) continue;
      while (gap % each < unfinished_[gap / each].num_waiting) ++gap;
      std::memcpy(leaves.info_state + gap * view, leaves.info_state + row * view, view);
      std::memcpy(leaves.legal_mask + gap * mask, leaves.legal_mask + row * mask, mask);
      std::copy_n(leaves.memory + row * kept, kept, leaves.memory + gap * kept);
      leaves.current_player[gap] = leaves.current_player[row];
      leaves.env_ids[gap] = leaves.env_ids[row];
      row = gap++;
    }
  }
}

template class Forest<Tree>;
template class Forest<Worlds>;

}  // namespace osv::search
