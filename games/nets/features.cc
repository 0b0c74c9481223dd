#include "nets/features.h"

namespace osv::nets {

FeatureSet::FeatureSet(const Features& features, int seat, Packing layout)
    : seat_(seat),
      layout_(std::move(layout)),
      slots_(8 * layout_.bytes_at),
      slot_of_byte_(layout_.size),
      changes_(features.count + 3),
      row_((layout_.size + 7) / 8),
      taken_row_(row_),
      differing_(row_),
      watched_(row_),
      on_(features.words()),
      keys_(features.count),
      taken_key_(Random{uint64_t(seat)}.Next()) {
  Random random{~uint64_t{0} / 3};
  for (uint64_t& key : keys_) key = random.Next();

  std::vector<std::vector<int>> of_entry(features.tensor_size);
  const std::vector<int>& entries = features.entries[seat];
  for (size_t f = 0; f < entries.size(); ++f) of_entry.at(entries[f]).push_back(f);

  constexpr size_t kBits[] = {1, 8, 32};
  size_t entry = 0, next_bit[] = {0, 8 * layout_.bytes_at, 8 * layout_.floats_at};
  for (const Run& run : layout_.runs) {
    for (int i = 0; i < run.count; ++i) {
      const size_t first = next_bit[run.kind], end = next_bit[run.kind] += kBits[run.kind];
      Slot slot{int(tests_.size()), 0, run.kind, int(first / 8), run.divisor};
      for (int copy = 0; copy < run.repeat; ++copy) {
        for (int f : of_entry.at(entry++)) {
          tests_.push_back({features.lows[f], features.highs[f], f});
        }
      }
      slot.end_test = tests_.size();
      if (slot.first_test == slot.end_test) continue;
      for (size_t bit = first; bit < end; ++bit) watched_[bit / 64] |= uint64_t{1} << bit % 64;
      if (run.kind == Run::kBit) {
        slots_[first] = slot;
      } else {
        std::fill(&slot_of_byte_[first / 8], slot_of_byte_.data() + end / 8, slots_.size());
        slots_.push_back(slot);
      }
    }
  }
}

}  // namespace osv::nets
