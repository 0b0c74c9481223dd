// A line of play behind virtual calls. It keeps the position at each ply, so that a search that
// goes depth first can step back at no cost.
#pragma once

#include <vector>

#include "base/bits.h"
#include "base/rules.h"

namespace osv {

struct ChanceOutcome {
  int action;
  float probability;
};

// It says whose turn it is, as `Turn` does, more quickly than it could list the legal actions.
template <class R>
concept KnowsMover = requires(const R seen) {
  { seen.Mover() } -> std::same_as<int>;
};

// Each move must be legal. The calls that return an int return the mover of the new position.
class Line {
 public:
  virtual ~Line() = default;

  // These two change the position at ply 0.
  virtual int Restart() = 0;
  virtual int Advance(int move) = 0;
  // The position at `ply + 1` becomes that at `ply`, after `move`.
  virtual int Play(int ply, int move) = 0;

  virtual int Mover(int ply) = 0;
  virtual void Legal(int ply, std::vector<int>& actions) = 0;
  virtual void Outcomes(int ply, std::vector<ChanceOutcome>& outcomes) const = 0;
  virtual void Rewards(int ply, bool is_over, double* out) const = 0;
  // How `View` lays out a row, which is in whatever way these Rules write most quickly.
  virtual Packing Layout(int tensor_size) const = 0;
  virtual void View(int ply, int player, const Packing& layout, uint8_t* row) const = 0;
};

template <Rules R>
class LineOf final : public Line {
 public:
  explicit LineOf(const R& root) : positions_{root}, legal_((root.NumActions() + 63) / 64) {}

  int Restart() override { return positions_[0].Reset(), Mover(0); }
  int Advance(int move) override { return Move(0, 0, move); }
  int Play(int ply, int move) override {
    if (positions_.size() == size_t(ply) + 1) Grow();
    return Move(ply, ply + 1, move);
  }

  int Mover(int ply) override {
    if constexpr (KnowsMover<R>) return positions_[ply].Mover();
    return Turn(ply);
  }

  void Legal(int ply, std::vector<int>& actions) override {
    Turn(ply);
    actions.clear();
    ForEachAction(legal_, [&](int action) { actions.push_back(action); });
  }

  void Outcomes([[maybe_unused]] int ply, std::vector<ChanceOutcome>& outcomes) const override {
    outcomes.clear();
    if constexpr (HasChance<R>) {
      positions_[ply].ForEachOutcome([&](int action, double probability) {
        if (probability > 0) outcomes.push_back({action, static_cast<float>(probability)});
      });
    }
    if (outcomes.empty()) throw std::runtime_error("a chance node has no possible outcome");
  }

  void Rewards(int ply, bool is_over, double* out) const override {
    positions_[ply].Rewards(is_over, out);
  }

  [[OSV_COLD]] Packing Layout([[maybe_unused]] int tensor_size) const override {
    if constexpr (WritesPacked<R>) {
      LayoutWriter layout;
      positions_[0].Observe(0, layout);
      return Packing(layout.runs);
    } else {
      return Packing({{Run::kFloat, tensor_size}});
    }
  }

  void View(int ply, int player, [[maybe_unused]] const Packing& layout,
            uint8_t* row) const override {
    if constexpr (WritesPacked<R>) {
      WithBestSimd([&](auto) {
        PackedWriter writer(layout, row);
        positions_[ply].Observe(player, writer);
      });
    } else {
      FloatWriter<Portable> writer(reinterpret_cast<float*>(row));
      positions_[ply].Observe(player, writer);
    }
  }

 private:
  [[OSV_COLD]] void Grow() { positions_.push_back(R(positions_.back())); }

  int Move(int from, int to, int move) {
    WithBestSimd([&](auto) {
      if (from != to) positions_[to] = positions_[from];
      positions_[to].Apply(move);
    });
    return Mover(to);
  }

  int Turn(int ply) {
    return WithBestSimd([&](auto) {
      Zero(legal_.data(), legal_.size());
      return positions_[ply].Turn(legal_.data());
    });
  }

  std::vector<R> positions_;
  std::vector<uint64_t> legal_;
};

}  // namespace osv
