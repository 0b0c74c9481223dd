// Exact best responses to a policy. docs/exploitability.md says which walk serves which game.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace osv::solve {

// Hears of steps that are done, many times a second. It may throw, which ends the work.
using Listener = std::function<void(size_t steps)>;

class Progress {
 public:
  explicit Progress(Listener listener) : listener_(std::move(listener)) {}

  void Add(size_t steps) {
    if ((unheard_ += steps) < kStepsPerCall) return;
    listener_(unheard_);
    unheard_ = 0;
  }

 private:
  static constexpr size_t kStepsPerCall = 1 << 14;
  Listener listener_;
  size_t unheard_ = 0;
};

struct Unsolvable : std::runtime_error {
  explicit Unsolvable(const std::string& why) : runtime_error("cannot solve this game: " + why) {}
};

// One history of an information state.
struct Decision {
  int seat = 0;
  std::vector<int64_t> history, legal;
};

// Each seat's expected return.
struct Values {
  std::vector<double> of_policy, of_best_response;
};

// Numbers a game's information states, and gives each one a slot for each of its legal actions.
class Solver {
 public:
  virtual ~Solver() = default;

  size_t NumStates() const { return first_slots_.size() - 1; }
  // State `i` has the slots from `FirstSlot(i)` up to `FirstSlot(i + 1)`, in the actions' order.
  uint32_t FirstSlot(size_t state) const { return first_slots_[state]; }
  uint32_t NumSlots() const { return first_slots_.back(); }
  // What `Respond` will report in all.
  virtual size_t NumSteps() const = 0;

  virtual void Describe(size_t state, Decision& out) const = 0;
  // For the states from `begin` up to `end`: histories whose tensors differ from those described.
  using Twin = std::pair<size_t, std::vector<int64_t>>;
  virtual std::vector<Twin> Twins(size_t /*begin*/, size_t /*end*/) const { return {}; }
  // Throws std::out_of_range unless the history is legal, and ends where a player moves.
  virtual size_t Find(std::span<const int64_t> history) const = 0;
  // `policy` has each slot's probability, and may be overwritten. `best` gets each state's slot.
  virtual Values Respond(std::span<double> policy, std::span<uint32_t> best,
                         Progress& progress) const = 0;

 protected:
  static void RequireKnown(bool is_known) {
    if (!is_known) throw std::out_of_range("no information state has that history");
  }

  uint32_t AddState(size_t num_legal) {
    first_slots_.push_back(NumSlots() + static_cast<uint32_t>(num_legal));
    return static_cast<uint32_t>(NumStates() - 1);
  }

  std::vector<uint32_t> first_slots_{0};
};

}  // namespace osv::solve
