// The network's inputs, which are kept up to date from one view to the next.
// open_spiel_vec/_networks/features.py chooses them.
#pragma once

#include <utility>
#include <vector>

#include "base/line.h"

namespace osv::nets {

struct Features {
  // Feature `f` is on for a seat where `lows[f] <= tensor[entries[seat][f]] < highs[f]`.
  std::vector<std::vector<int>> entries;
  std::vector<float> lows, highs;
  // Where chance is to move, the feature `contexts[seat][action]` says what that seat just played.
  std::vector<std::vector<int>> contexts;
  int count = 0, tensor_size = 0;

  size_t words() const { return (count + 63) / 64; }
};

inline constexpr int kNoContext = -1;

// One seat's features. A view differs little from the last, so only what differs is read.
class FeatureSet {
 public:
  FeatureSet(const Features& features, int seat, Packing layout);

  // Finds the view's `key`, and its `changes`: the features that differ from those last taken.
  template <class Simd>
  void Read(const Line& line, int ply, int context) {
    line.View(ply, seat_, layout_, reinterpret_cast<uint8_t*>(row_.data()));
    for (size_t i = 0; i < row_.size(); ++i) {
      differing_[i] = ((row_[i] ^ taken_row_[i]) | stale_) & watched_[i];
    }
    num_changes_ = 0;
    for (size_t first = 0; first < row_.size(); first += 64) {
      const LegalSet words(&differing_[first], std::min<size_t>(64, row_.size() - first));
      ForEachBit(WordsInUse(Simd{}, words), [&](int word) { ReadWord(first + word); });
    }
    if ((context_ = context) != taken_context_) {
      for (int each : {taken_context_, context}) {
        if (each != kNoContext) changes_[num_changes_++] = each;
      }
    }
    key_ = taken_key_, is_taken_ = false;
    for (int feature : changes()) key_ ^= keys_[feature];
  }

  // Turns on the features that were last read. False if they are on already.
  bool Take() {
    if (std::exchange(is_taken_, true)) return false;
    for (int feature : changes()) on_[feature / 64] ^= uint64_t{1} << feature % 64;
    row_.swap(taken_row_);
    taken_context_ = context_, taken_key_ = key_, stale_ = 0;
    return true;
  }

  std::span<const int> changes() const { return {changes_.data(), num_changes_}; }
  bool IsOn(unsigned feature) const { return on_[feature / 64] >> feature % 64 & 1; }
  LegalSet bits() const { return on_; }
  uint64_t key() const { return key_; }

 private:
  struct Test {
    float low, high;
    int feature;
  };
  // One value of the row, with the tests from `first_test` to `end_test`.
  struct Slot {
    int first_test = 0, end_test = 0, kind = Run::kBit, at = 0, divisor = 1;
  };

  void ReadWord(size_t word) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(row_.data());
    const size_t num_bits = 8 * layout_.bytes_at;
    for (uint64_t left = differing_[word]; left;) {
      const size_t bit = std::countr_zero(left), at = 64 * word + bit;
      if (at < num_bits) {
        Check(slots_[at], static_cast<float>(row_[word] >> bit & 1));
        left &= left - 1;
        continue;
      }
      const size_t index = slot_of_byte_[at / 8];
      const Slot& slot = slots_[index];
      float value = bytes[slot.at];
      if (slot.kind == Run::kFloat) std::memcpy(&value, bytes + slot.at, sizeof value);
      if (slot.divisor != 1) value = Fraction(bytes[slot.at], slot.divisor);
      Check(slot, value);
      // A float may lie across two words, and must be read only once.
      const size_t end = 8 * (slot.at + (slot.kind == Run::kFloat ? 4 : 1) - 8 * word);
      if (end > 64) differing_[word + 1] &= ~uint64_t{0} << (end - 64);
      left &= end >= 64 ? 0 : ~uint64_t{0} << end;
    }
  }

  void Check(const Slot& slot, float value) {
    for (int i = slot.first_test; i < slot.end_test; ++i) {
      const Test& test = tests_[i];
      changes_[num_changes_] = test.feature;
      num_changes_ += ((value >= test.low) & (value < test.high)) != IsOn(test.feature);
    }
  }

  int seat_, context_ = kNoContext, taken_context_ = kNoContext;
  bool is_taken_ = true;
  Packing layout_;
  std::vector<Test> tests_;
  std::vector<Slot> slots_;  // Those of the bits come first, each at its bit's place.
  std::vector<int> slot_of_byte_, changes_;
  std::vector<uint64_t> row_, taken_row_, differing_, watched_, on_, keys_;
  uint64_t key_ = 0, taken_key_, stale_ = ~uint64_t{0};
  size_t num_changes_ = 0;
};

}  // namespace osv::nets
