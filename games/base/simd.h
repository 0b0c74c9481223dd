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

#if defined(__x86_64__)
#include <immintrin.h>
#define OSV_AVX2 gnu::target("avx2,bmi,bmi2,popcnt")
#endif

namespace osv {

// Each instruction set writes the low `n` <= 64 bits as zeros and ones.
struct Portable {
  static void Floats(float* out, uint64_t bits, int n) {
    static constexpr auto kNibbles = [] {
      std::array<std::array<float, 4>, 16> table{};
      for (int i = 0; i < 64; ++i) table[i / 4][i % 4] = (i / 4 >> i % 4) & 1;
      return table;
    }();
    int i = 0;
    for (; i + 4 <= n; i += 4) std::memcpy(out + i, kNibbles[bits >> i & 15].data(), 16);
    for (; i < n; ++i) out[i] = bits >> i & 1;
  }
  static void Bytes(uint8_t* out, uint64_t bits, int n) {
    static constexpr auto kOctets = [] {
      std::array<std::array<uint8_t, 8>, 256> table{};
      for (int i = 0; i < 2048; ++i) table[i / 8][i % 8] = (i / 8 >> i % 8) & 1;
      return table;
    }();
    int i = 0;
    for (; i + 8 <= n; i += 8) std::memcpy(out + i, kOctets[bits >> i & 255].data(), 8);
    for (; i < n; ++i) out[i] = bits >> i & 1;
  }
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

#if defined(__x86_64__)
struct Avx2 : Portable {
  [[OSV_AVX2]] static void Floats(float* out, uint64_t bits, int n) {
    const __m256i lanes = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
    if (n < 8) return Portable::Floats(out, bits, n);
    for (int next = 0; next < n; next += 8) {
      const int i = std::min(next, n - 8);  // The last store overlaps the one before it.
      const __m256i picked = _mm256_set1_epi32(static_cast<int>(bits >> i)) & lanes;
      const __m256 set = _mm256_castsi256_ps(_mm256_cmpeq_epi32(picked, lanes));
      _mm256_storeu_ps(out + i, _mm256_and_ps(set, _mm256_set1_ps(1)));
    }
  }
  // The low 32 bits, as bytes.
  [[OSV_AVX2]] static __m256i Spread(uint64_t bits) {
    constexpr int64_t kEach = 0x0101010101010101;
    const __m256i spread = _mm256_setr_epi64x(0, kEach, 2 * kEach, 3 * kEach);
    const __m256i lanes = _mm256_set1_epi64x(static_cast<int64_t>(0x8040201008040201));
    const __m256i word = _mm256_set1_epi32(static_cast<int>(bits));
    return _mm256_min_epu8(_mm256_shuffle_epi8(word, spread) & lanes, _mm256_set1_epi8(1));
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
      stray |= _mm256_andnot_si256(ones, read);
    }
    return _mm256_testz_si256(stray, stray);
  }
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

// OPEN_SPIEL_VEC_SIMD=portable turns AVX2 off, so that tests reach both paths.
inline bool UsesAvx2() {
#if defined(__x86_64__)
  static const bool uses = [] {
    const char* choice = std::getenv("OPEN_SPIEL_VEC_SIMD");
    return !(choice && std::string_view(choice) == "portable") && __builtin_cpu_supports("avx2") &&
           __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
           __builtin_cpu_supports("popcnt");
  }();
  return uses;
#else
  return false;
#endif
}

// Flattening compiles all that `body` calls for the chosen instruction set, game rules included.
// Under sanitizers it would only make the build several times slower.
#ifdef OSV_NO_FLATTEN
#define OSV_FLATTEN gnu::noinline
#else
#define OSV_FLATTEN gnu::flatten, gnu::noinline
#endif
template <class Body>
[[OSV_FLATTEN]] void RunPortable(Body& body) {
  body(Portable{});
}
#if defined(__x86_64__)
template <class Body>
[[OSV_AVX2, OSV_FLATTEN]] void RunAvx2(Body& body) {
  body(Avx2{});
}
#endif

template <class Body>
void WithBestSimd(Body body) {
#if defined(__x86_64__)
  if (UsesAvx2()) return RunAvx2(body);
#endif
  RunPortable(body);
}

}  // namespace osv
