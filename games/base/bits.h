// The bit sets of legal actions. open_spiel_vec/_system/bits.py reads them in NumPy.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

#include "base/simd.h"

namespace osv {

using LegalSet = std::span<const uint64_t>;

// For one or two values, a call to memset would cost as much as a small game's move.
template <class T>
void Zero(T* values, size_t count) {
  if (count > 2) return void(std::fill_n(values, count, T{}));
  values[0] = values[count - 1] = T{};
}

inline void MarkLegal(std::span<const int64_t> actions, int num_actions, uint64_t* legal) {
  for (int64_t action : actions) {
    if (action < 0 || action >= num_actions) {
      throw std::runtime_error("legal action " + std::to_string(action) +
                               " is outside the game's num_distinct_actions");
    }
    legal[action / 64] |= uint64_t{1} << (action % 64);
  }
}

inline bool Contains(LegalSet legal, int64_t action) {
  const auto id = static_cast<uint64_t>(action);
  return id / 64 < legal.size() && legal[id / 64] >> id % 64 & 1;
}

inline int64_t Count(LegalSet legal) {
  int64_t count = 0;
  for (uint64_t word : legal) count += std::popcount(word);
  return count;
}

template <class Body>
void ForEachBit(uint64_t word, Body body) {
  for (; word; word &= word - 1) body(std::countr_zero(word));
}

template <class Body>
void ForEachAction(LegalSet legal, Body body) {
  for (size_t i = 0; i < legal.size(); ++i) {
    ForEachBit(legal[i], [&](int bit) { body(static_cast<int>(64 * i) + bit); });
  }
}

inline int NthBit(Portable, uint64_t word, int n) {
  while (n--) word &= word - 1;
  return std::countr_zero(word);
}
#ifdef OSV_X86
[[OSV_AVX2]] inline int NthBit(Avx2, uint64_t word, int n) {
  return std::countr_zero(_pdep_u64(uint64_t{1} << n, word));
}
#endif

// The place of the last of `size` running totals that is at most `rank`, with no branch on the
// data.
inline int32_t LastAtMost(const int32_t* totals, size_t size, int32_t rank) {
  int32_t place = -1;
  for (size_t i = 0; i < size; ++i) place += totals[i] <= rank;
  return place;
}

inline constexpr size_t kWordsPerGroup = 8;

// The action `fraction` of the way through the legal ones, or -1. It finds the group of words
// first, and `totals` has room for one running count a group.
template <class Simd>
int64_t Pick(LegalSet legal, double fraction, int32_t* totals) {
  if (legal.size() == 1) {
    const int count = std::popcount(legal[0]);
    return count ? NthBit(Simd{}, legal[0], std::clamp(int(fraction * count), 0, count - 1)) : -1;
  }
  int32_t count = 0;
  size_t groups = 0;
  for (; (groups + 1) * kWordsPerGroup < legal.size(); ++groups) {
    totals[groups] = count;
    count += Count(legal.subspan(groups * kWordsPerGroup, kWordsPerGroup));
  }
  totals[groups] = count;
  count += Count(legal.subspan(groups * kWordsPerGroup));
  if (!count) return -1;
  int32_t rank = std::clamp(static_cast<int32_t>(fraction * count), 0, count - 1);
  const int32_t group = LastAtMost(totals, groups + 1, rank);
  rank -= totals[group];
  // Words past the end count as the last one, which the rank never passes.
  const size_t first = group * kWordsPerGroup, last = legal.size() - 1;
  int32_t passed = 0, before = 0, running = 0;
  for (size_t i = 0; i + 1 < kWordsPerGroup; ++i) {
    running += std::popcount(legal[std::min(first + i, last)]);
    before = running <= rank ? running : before;
    passed += running <= rank;
  }
  return 64 * (first + passed) + NthBit(Simd{}, legal[first + passed], rank - before);
}

}  // namespace osv
