// Reads the bit sets of legal actions. open_spiel_vec/_system/bits.py does so in NumPy.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "base/simd.h"

namespace osv {

using LegalSet = std::span<const uint64_t>;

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
#if defined(__x86_64__)
[[OSV_AVX2]] inline int NthBit(Avx2, uint64_t word, int n) {
  return std::countr_zero(_pdep_u64(uint64_t{1} << n, word));
}
#endif

// The action `fraction` of the way through the legal ones, or -1. `totals` has room for one
// running count a word; searching it needs no branch on the data.
template <class Simd>
int64_t Pick(LegalSet legal, double fraction, int32_t* totals) {
  int32_t count = 0;
  for (size_t i = 0; i < legal.size(); ++i) {
    totals[i] = count;
    count += std::popcount(legal[i]);
  }
  if (!count) return -1;
  const int32_t rank = std::clamp(static_cast<int32_t>(fraction * count), 0, count - 1);
  int32_t word = -1;
  for (size_t i = 0; i < legal.size(); ++i) word += totals[i] <= rank;
  return int64_t{word} * 64 + NthBit(Simd{}, legal[word], rank - totals[word]);
}

}  // namespace osv
