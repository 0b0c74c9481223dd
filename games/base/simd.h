// Turns bit sets into tensors and masks, with the instructions that this CPU has.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "base/compiler.h"

namespace osv {

// Each byte's bits, as eight zeros and ones.
template <class T>
alignas(32) inline constexpr auto kOctets = [] {
  std::array<std::array<T, 8>, 256> table{};
  for (int i = 0; i < 2048; ++i) table[i / 8][i % 8] = (i / 8 >> i % 8) & 1;
  return table;
}();

// Each instruction set writes the low `n` <= 64 bits as zeros and ones.
struct Portable {
  // The last piece overlaps the one before it, which spares a loop over single values.
  template <int kPiece = 8, class T>
  static void LookUp(T* out, uint64_t bits, int n) {
    if (n < kPiece) {
      if constexpr (kPiece > 1) LookUp<kPiece / 2>(out, bits, n);
      return;
    }
    const auto copy = [&](int at) {
      std::memcpy(out + at, &kOctets<T>[bits >> at & 255], kPiece * sizeof(T));
    };
    for (int at = 0; at < (kPiece == 8 ? n - kPiece : 1); at += kPiece) copy(at);
    copy(n - kPiece);
  }
  static void Floats(float* out, uint64_t bits, int n) { LookUp(out, bits, n); }
  static void Bytes(uint8_t* out, uint64_t bits, int n) { LookUp(out, bits, n); }
  static void Fill(float* out, float value, int n) { std::fill_n(out, n, value); }
  // The way back. False unless every value is exactly zero or one.
  static bool ReadBits(const float* values, int n, uint64_t& bits) {
    uint32_t stray = 0;
    bits = 0;
    for (int i = 0; i < n; ++i) {
      const auto value = std::bit_cast<uint32_t>(values[i]);
      bits |= uint64_t{value == kOne} << i;
      stray |= value == kOne ? 0 : value;
    }
    return !stray;
  }
  static constexpr uint32_t kOne = std::bit_cast<uint32_t>(1.f);
};

#ifdef OSV_X86
struct Avx2 : Portable {
  [[OSV_AVX2]] static void Floats(float* out, uint64_t bits, int n) {
    if (n < 8) return Portable::Floats(out, bits, n);
    const auto* octets = kOctets<float>.data();
    for (int at = 0; at < n - 8; at += 8) {
      _mm256_storeu_ps(out + at, _mm256_load_ps(octets[bits >> at & 255].data()));
    }
    _mm256_storeu_ps(out + n - 8, _mm256_load_ps(octets[bits >> (n - 8) & 255].data()));
  }
  // The low 32 bits, as bytes.
  [[OSV_AVX2]] static __m256i Spread(uint64_t bits) {
    constexpr int64_t kEach = 0x0101010101010101;
    const __m256i spread = _mm256_setr_epi64x(0, kEach, 2 * kEach, 3 * kEach);
    const __m256i lanes = _mm256_set1_epi64x(static_cast<int64_t>(0x8040201008040201));
    const __m256i word = _mm256_set1_epi32(static_cast<int>(bits));
    const __m256i picked = _mm256_and_si256(_mm256_shuffle_epi8(word, spread), lanes);
    return _mm256_min_epu8(picked, _mm256_set1_epi8(1));
  }
  [[OSV_AVX2]] static void Bytes(uint8_t* out, uint64_t bits, int n) {
    int i = 0;
    for (; i + 32 <= n; i += 32) {
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + i), Spread(bits >> i));
    }
    if (i < n) Portable::Bytes(out + i, bits >> i, n - i);
  }
  [[OSV_AVX2]] static void Fill(float* out, float value, int n) {
    if (n < 8) return Portable::Fill(out, value, n);
    const __m256 values = _mm256_set1_ps(value);
    for (int i = 0; i < n; i += 8) _mm256_storeu_ps(out + std::min(i, n - 8), values);
  }
  [[OSV_AVX2]] static bool ReadBits(const float* values, int n, uint64_t& bits) {
    if (n < 8) return Portable::ReadBits(values, n, bits);
    __m256i stray = _mm256_setzero_si256();
    bits = 0;
    for (int next = 0; next < n; next += 8) {
      const int i = std::min(next, n - 8);
      const __m256i read = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(values + i));
      const __m256i ones = _mm256_cmpeq_epi32(read, _mm256_set1_epi32(kOne));
      bits |= static_cast<uint64_t>(_mm256_movemask_ps(_mm256_castsi256_ps(ones))) << i;
      stray = _mm256_or_si256(stray, _mm256_andnot_si256(ones, read));
    }
    return _mm256_testz_si256(stray, stray);
  }
};
#elif defined(OSV_ARM)
struct Neon : Portable {
  static void Floats(float* out, uint64_t bits, int n) {
    if (n < 4) return Portable::Floats(out, bits, n);
    for (int next = 0; next < n; next += 4) {
      const int i = std::min(next, n - 4);  // The last store overlaps the one before it.
      const uint32x4_t set = vtstq_u32(vdupq_n_u32(uint32_t(bits >> i)), vld1q_u32(kLanes));
      vst1q_f32(out + i, vreinterpretq_f32_u32(vandq_u32(set, vdupq_n_u32(kOne))));
    }
  }
  static void Bytes(uint8_t* out, uint64_t bits, int n) {
    const uint8x16_t lanes = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    const uint8x16_t word = vreinterpretq_u8_u64(vdupq_n_u64(bits));
    uint8x16_t spread = vcombine_u8(vdup_n_u8(0), vdup_n_u8(1));
    int i = 0;
    for (; i + 16 <= n; i += 16, spread = vaddq_u8(spread, vdupq_n_u8(2))) {
      vst1q_u8(out + i, vshrq_n_u8(vtstq_u8(vqtbl1q_u8(word, spread), lanes), 7));
    }
    if (i < n) Portable::Bytes(out + i, bits >> i, n - i);
  }
  static void Fill(float* out, float value, int n) {
    if (n < 4) return Portable::Fill(out, value, n);
    for (int i = 0; i < n; i += 4) vst1q_f32(out + std::min(i, n - 4), vdupq_n_f32(value));
  }
  static bool ReadBits(const float* values, int n, uint64_t& bits) {
    if (n < 4) return Portable::ReadBits(values, n, bits);
    uint32x4_t stray = vdupq_n_u32(0);
    bits = 0;
    for (int next = 0; next < n; next += 4) {
      const int i = std::min(next, n - 4);
      const uint32x4_t read = vreinterpretq_u32_f32(vld1q_f32(values + i));
      const uint32x4_t ones = vceqq_u32(read, vdupq_n_u32(kOne));
      bits |= uint64_t{vaddvq_u32(vandq_u32(ones, vld1q_u32(kLanes)))} << i;
      stray = vorrq_u32(stray, vbicq_u32(read, ones));
    }
    return !vmaxvq_u32(stray);
  }
  static constexpr uint32_t kLanes[4] = {1, 2, 4, 8};
};
#endif

template <class Simd>
void WritePlane(float* out, const uint64_t* bits, int n) {
  for (; n >= 64; n -= 64, out += 64) Simd::Floats(out, *bits++, 64);
  if (n) Simd::Floats(out, *bits, n);
}

template <class Simd>
void WriteMask(uint8_t* out, const uint64_t* bits, int n) {
  for (; n >= 64; n -= 64, out += 64) Simd::Bytes(out, *bits++, 64);
  if (n) Simd::Bytes(out, *bits, n);
}

// OPEN_SPIEL_VEC_SIMD names the widest set to use, "portable" or "avx2", so that tests reach all.
inline bool IsSimdLimitedTo(std::string_view name) {
  const char* choice = std::getenv("OPEN_SPIEL_VEC_SIMD");
  return choice && choice == name;
}
inline bool MayUseVectors() { return !IsSimdLimitedTo("portable"); }

// Flattening compiles all that `body` calls for the chosen instruction set, game rules included.
// Under sanitizers it would only make the build several times slower.
#ifdef OSV_NO_FLATTEN
#define OSV_FLATTEN OSV_NOINLINE
#else
#define OSV_FLATTEN OSV_INLINE_CALLS, OSV_NOINLINE
#endif
template <class Simd, class Body>
[[OSV_FLATTEN]] auto RunApart(Simd, Body& body) {
  return body(Simd{});
}
#ifdef OSV_X86
template <class Body>
[[OSV_AVX2, OSV_FLATTEN]] auto RunApart(Avx2, Body& body) {
  return body(Avx2{});
}
#endif

template <class Body>
auto WithBestSimd(Body body) {
#ifdef OSV_X86
  static const bool uses_avx2 = MayUseVectors() && HasAvx2();
  if (uses_avx2) return RunApart(Avx2{}, body);
#elif defined(OSV_ARM)
  static const bool uses_neon = MayUseVectors();
  if (uses_neon) return RunApart(Neon{}, body);
#endif
  return RunApart(Portable{}, body);
}

}  // namespace osv
