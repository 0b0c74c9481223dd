// Turns bit sets into tensors and masks, with the instructions that this CPU has.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>

#if defined(__x86_64__)
#include <immintrin.h>
#define OSV_AVX2 gnu::target("avx2,bmi,bmi2,popcnt")
#define OSV_AVX512 gnu::target("avx2,bmi,bmi2,popcnt,avx512f,avx512bw,avx512vl,avx512dq")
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
  [[OSV_AVX2]] static void Bytes(uint8_t* out, uint64_t bits, int n) {
    constexpr int64_t kEach = 0x0101010101010101;
    const __m256i spread = _mm256_setr_epi64x(0, kEach, 2 * kEach, 3 * kEach);
    const __m256i lanes = _mm256_set1_epi64x(static_cast<int64_t>(0x8040201008040201));
    int i = 0;
    for (; i + 32 <= n; i += 32) {
      const __m256i word = _mm256_set1_epi32(static_cast<int>(bits >> i));
      const __m256i picked = _mm256_shuffle_epi8(word, spread) & lanes;
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + i),
                          _mm256_min_epu8(picked, _mm256_set1_epi8(1)));
    }
    if (i < n) Portable::Bytes(out + i, bits >> i, n - i);
  }
  [[OSV_AVX2]] static void Fill(float* out, float value, int n) {
    if (n < 8) return Portable::Fill(out, value, n);
    for (int i = 0; i < n; i += 8) _mm256_storeu_ps(out + std::min(i, n - 8), _mm256_set1_ps(value));
  }
};

struct Avx512 {
  [[OSV_AVX512]] static void Floats(float* out, uint64_t bits, int n) {
    const __m512 one = _mm512_set1_ps(1);
    int i = 0;
    for (; i + 16 <= n; i += 16) _mm512_storeu_ps(out + i, _mm512_maskz_mov_ps(bits >> i, one));
    if (i == n) return;
    _mm512_mask_storeu_ps(out + i, (1u << (n - i)) - 1, _mm512_maskz_mov_ps(bits >> i, one));
  }
  [[OSV_AVX512]] static void Bytes(uint8_t* out, uint64_t bits, int n) {
    const __m512i bytes = _mm512_maskz_set1_epi8(bits, 1);
    if (n == 64) return _mm512_storeu_si512(out, bytes);
    _mm512_mask_storeu_epi8(out, (uint64_t{1} << n) - 1, bytes);
  }
  [[OSV_AVX512]] static void Fill(float* out, float value, int n) {
    const __m512 values = _mm512_set1_ps(value);
    int i = 0;
    for (; i + 16 <= n; i += 16) _mm512_storeu_ps(out + i, values);
    if (i < n) _mm512_mask_storeu_ps(out + i, (1u << (n - i)) - 1, values);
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

// The best set that the CPU has, capped by OPEN_SPIEL_VEC_SIMD so that tests reach every one.
enum class SimdLevel { kPortable, kAvx2, kAvx512 };
inline SimdLevel DetectSimd() {
  static const SimdLevel level = [] {
#if defined(__x86_64__)
    const char* variable = std::getenv("OPEN_SPIEL_VEC_SIMD");
    const std::string_view cap = variable ? variable : "";
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                      __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq");
    if (avx2 && cap != "portable") {
      return avx512 && cap != "avx2" ? SimdLevel::kAvx512 : SimdLevel::kAvx2;
    }
#endif
    return SimdLevel::kPortable;
  }();
  return level;
}

// Flattening compiles all that `body` calls for the chosen instruction set, game rules included.
template <class Body>
[[gnu::flatten]] void RunPortable(Body& body) {
  body(Portable{});
}
#if defined(__x86_64__)
template <class Body>
[[OSV_AVX2, gnu::flatten]] void RunAvx2(Body& body) {
  body(Avx2{});
}
template <class Body>
[[OSV_AVX512, gnu::flatten]] void RunAvx512(Body& body) {
  body(Avx512{});
}
#endif

template <class Body>
void WithBestSimd(Body body) {
#if defined(__x86_64__)
  if (DetectSimd() == SimdLevel::kAvx512) return RunAvx512(body);
  if (DetectSimd() == SimdLevel::kAvx2) return RunAvx2(body);
#endif
  RunPortable(body);
}

}  // namespace osv
