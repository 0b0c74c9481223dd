// The two large layers' arithmetic, in each instruction set. All of them give the same integers.
#pragma once

#include <cstring>

#include "base/bits.h"

namespace osv::nets {

// The first layer's units are worked on in pieces, and the second layer's in blocks of half that.
inline constexpr int kPiece = 64, kHidden = kPiece / 2;
struct alignas(64) Piece {
  int16_t at[kPiece];
};
struct alignas(64) Products {
  int32_t at[kHidden];
};

inline void Add(Portable, Piece& sums, const Piece& row, int16_t sign) {
  for (int i = 0; i < kPiece; ++i) sums.at[i] += static_cast<int16_t>(sign * row.at[i]);
}

// Adds what the units above zero give to the second layer, and most are not. The weight from unit
// `i` to unit `j` of that layer is `weights[i / 2].at[2 * j + i % 2]`.
inline void Multiply(Portable, const Piece& units, const Piece* weights, Products& products) {
  for (int i = 0; i < kPiece; ++i) {
    if (units.at[i] <= 0) continue;
    const int16_t* row = weights[i / 2].at + i % 2;
    for (int j = 0; j < kHidden; ++j) products.at[j] += units.at[i] * row[2 * j];
  }
}

#ifdef OSV_X86
// A vector type may alias any other, but a pointer declared `auto` would lose that.
[[OSV_AVX2]] inline void Add(Avx2, Piece& sums, const Piece& row, int16_t sign) {
  __m256i* to = reinterpret_cast<__m256i*>(&sums);
  const __m256i* from = reinterpret_cast<const __m256i*>(&row);
  for (int k = 0; k < 4; ++k) {
    to[k] = _mm256_add_epi16(to[k], _mm256_sign_epi16(from[k], _mm256_set1_epi16(sign)));
  }
}

[[OSV_AVX2]] inline void Multiply(Avx2, const Piece& units, const Piece* weights,
                                  Products& products) {
  const __m256i zero = _mm256_setzero_si256();
  __m256i* out = reinterpret_cast<__m256i*>(&products);
  __m256i totals[] = {out[0], out[1], out[2], out[3]};
  Products pairs;
  uint32_t unused = 0;
  for (int k = 0; k < 4; ++k) {
    const __m256i active = _mm256_max_epi16(reinterpret_cast<const __m256i*>(&units)[k], zero);
    reinterpret_cast<__m256i*>(&pairs)[k] = active;
    unused |= uint32_t(_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(active, zero))))
              << 8 * k;
  }
  for (uint32_t used = ~unused; used; used &= used - 1) {
    const int i = std::countr_zero(used);
    const __m256i* row = reinterpret_cast<const __m256i*>(&weights[i]);
    const __m256i pair = _mm256_set1_epi32(pairs.at[i]);
    for (int k = 0; k < 4; ++k) {
      totals[k] = _mm256_add_epi32(totals[k], _mm256_madd_epi16(pair, row[k]));
    }
  }
  for (int k = 0; k < 4; ++k) out[k] = totals[k];
}

struct Avx512 : Avx2 {};

[[OSV_AVX512]] inline void Add(Avx512, Piece& sums, const Piece& row, int16_t sign) {
  __m512i* to = reinterpret_cast<__m512i*>(&sums);
  const __m512i* from = reinterpret_cast<const __m512i*>(&row);
  for (int k = 0; k < 2; ++k) {
    to[k] = _mm512_add_epi16(to[k], _mm512_mullo_epi16(from[k], _mm512_set1_epi16(sign)));
  }
}

[[OSV_AVX512]] inline void Multiply(Avx512, const Piece& units, const Piece* weights,
                                    Products& products) {
  __m512i* out = reinterpret_cast<__m512i*>(&products);
  __m512i low = out[0], high = out[1];
  Products pairs;
  uint32_t used = 0;
  for (int k = 0; k < 2; ++k) {
    const __m512i active =
        _mm512_max_epi16(reinterpret_cast<const __m512i*>(&units)[k], _mm512_setzero_si512());
    reinterpret_cast<__m512i*>(&pairs)[k] = active;
    used |= uint32_t{_mm512_test_epi32_mask(active, active)} << 16 * k;
  }
  for (; used; used &= used - 1) {
    const int i = std::countr_zero(used);
    const __m512i* row = reinterpret_cast<const __m512i*>(&weights[i]);
    const __m512i pair = _mm512_set1_epi32(pairs.at[i]);
    low = _mm512_add_epi32(low, _mm512_madd_epi16(pair, row[0]));
    high = _mm512_add_epi32(high, _mm512_madd_epi16(pair, row[1]));
  }
  out[0] = low, out[1] = high;
}

template <class Body>
[[OSV_AVX512, OSV_FLATTEN]] auto RunApart(Avx512, Body& body) {
  return body(Avx512{});
}
#elif defined(OSV_ARM)
inline void Add(Neon, Piece& sums, const Piece& row, int16_t sign) {
  for (int i = 0; i < kPiece; i += 8) {
    vst1q_s16(sums.at + i, vmlaq_n_s16(vld1q_s16(sums.at + i), vld1q_s16(row.at + i), sign));
  }
}

inline void Multiply(Neon, const Piece& units, const Piece* weights, Products& products) {
  int32x4_t totals[8];
  for (int k = 0; k < 8; ++k) totals[k] = vld1q_s32(products.at + 4 * k);
  for (int i = 0; i < kPiece; i += 2) {
    const int16_t even = std::max<int16_t>(units.at[i], 0);
    const int16_t odd = std::max<int16_t>(units.at[i + 1], 0);
    if (!(even | odd)) continue;
    for (int k = 0; k < 8; ++k) {
      const int16x4x2_t row = vld2_s16(weights[i / 2].at + 8 * k);
      totals[k] = vmlal_n_s16(vmlal_n_s16(totals[k], row.val[0], even), row.val[1], odd);
    }
  }
  for (int k = 0; k < 8; ++k) vst1q_s32(products.at + 4 * k, totals[k]);
}
#endif

// As `WithBestSimd`, with AVX-512 too.
template <class Body>
auto WithWidestSimd(Body body) {
#ifdef OSV_X86
  static const bool uses_avx512 = MayUseVectors() && !IsSimdLimitedTo("avx2") && HasAvx512();
  if (uses_avx512) return RunApart(Avx512{}, body);
#endif
  return WithBestSimd(body);
}

}  // namespace osv::nets
