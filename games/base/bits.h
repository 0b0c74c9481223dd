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

// A bit for each of up to 64 words that is not zero.
inline uint64_t WordsInUse(Portable, LegalSet words) {
  uint64_t used = 0;
  for (size_t i = words.size(); i--;) used = 2 * used + (words[i] != 0);
  return used;
}
#ifdef OSV_X86
[[OSV_AVX2]] inline uint64_t WordsInUse(Avx2, LegalSet words) {
  size_t at = words.size() / 4 * 4;
  uint64_t unused = ~WordsInUse(Portable{}, words.subspan(at));
  while (at) {
    const __m256i four = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&words[at -= 4]));
    const __m256i zeros = _mm256_cmpeq_epi64(four, _mm256_setzero_si256());
    unused = unused << 4 | _mm256_movemask_pd(_mm256_castsi256_pd(zeros));
  }
  return ~unused;
}
#endif

// Most words of a large set are zero, and a branch on each would often be guessed wrong.
template <class Simd = Portable, class Body>
void ForEachAction(LegalSet legal, Body body) {
  for (size_t first = 0; first < legal.size(); first += 64) {
    const LegalSet words = legal.subspan(first, std::min<size_t>(64, legal.size() - first));
    ForEachBit(WordsInUse(Simd{}, words), [&](int i) {
      ForEachBit(words[i], [&](int bit) { body(static_cast<int>(64 * (first + i)) + bit); });
    });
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

// The bits of `even` and `odd` in turn.
inline uint64_t Interleave(Portable, uint32_t even, uint32_t odd) {
  const auto spread = [](uint64_t bits) {
    for (int by = 16; by; by /= 2) bits = (bits | bits << by) & ~uint64_t{0} / ((1 << by) + 1);
    return bits;
  };
  return spread(even) | spread(odd) << 1;
}
#ifdef OSV_X86
[[OSV_AVX2]] inline uint64_t Interleave(Avx2, uint32_t even, uint32_t odd) {
  return _pdep_u64(even, 0x5555555555555555) | _pdep_u64(odd, 0xaaaaaaaaaaaaaaaa);
}
#endif

// Which of `size` parts holds the action of that `rank`, which becomes its rank within the part.
// There is no branch on the counts.
template <class CountOf>
size_t PartWith(int& rank, size_t size, CountOf count_of) {
  size_t passed = 0;
  int left = rank;
  for (size_t i = 0; i + 1 < size; ++i) {
    left -= count_of(i);
    rank = std::min<unsigned>(rank, left);
    passed += left >= 0;
  }
  return passed;
}

inline constexpr size_t kWordsPerGroup = 8;

// The action `fraction` of the way through the legal ones, or -1. It finds the group of words
// first, and `counts` has room for one count a group.
template <class Simd>
int64_t Pick(LegalSet legal, double fraction, int32_t* counts) {
  const auto rank_in = [&](int count) { return std::clamp(int(fraction * count), 0, count - 1); };
  if (legal.size() == 1) {
    return legal[0] ? NthBit(Simd{}, legal[0], rank_in(std::popcount(legal[0]))) : -1;
  }
  size_t groups = 0;
  int count = 0;
  for (; (groups + 1) * kWordsPerGroup < legal.size(); ++groups) {
    count += counts[groups] = Count(legal.subspan(groups * kWordsPerGroup, kWordsPerGroup));
  }
  count += Count(legal.subspan(groups * kWordsPerGroup));
  if (!count) return -1;
  int rank = rank_in(count);
  size_t word = kWordsPerGroup * PartWith(rank, groups + 1, [&](size_t i) { return counts[i]; });
  // Words past the end count as the last one, which the rank never passes.
  const auto count_of = [&](size_t i) {
    return std::popcount(legal[std::min(word + i, legal.size() - 1)]);
  };
  word +=
      groups ? PartWith(rank, kWordsPerGroup, count_of) : PartWith(rank, legal.size(), count_of);
  return 64 * word + NthBit(Simd{}, legal[word], rank);
}

}  // namespace osv
