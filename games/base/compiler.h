// All that differs between compilers and systems. GCC, MinGW and Clang share the first form.
#pragma once

#include <cstdint>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define OSV_X86
#include <immintrin.h>
#elif defined(__aarch64__) || defined(_M_ARM64)
#define OSV_ARM
#include <arm_neon.h>
#endif

#ifndef _WIN32
#include <unistd.h>
#endif

#ifdef __GNUC__

#define OSV_NOINLINE gnu::noinline
// For what runs seldom: it is compiled once and for size, which takes far less time.
#define OSV_COLD gnu::cold, gnu::noinline
#define OSV_INLINE_CALLS gnu::flatten
#define OSV_AVX2 gnu::target("avx2,bmi,bmi2,popcnt")
#define OSV_AVX512 gnu::target("avx2,bmi,bmi2,popcnt,avx512f,avx512bw,avx512vl,avx512vnni")

namespace osv {

using Uint128 = unsigned __int128;
// Four ints that are worked on at once. A comparison gives -1 where it holds, and 0 elsewhere.
using Lanes [[gnu::vector_size(16)]] = int;
// Four words likewise. Never pass one by value: AVX2 changes how that is done.
using WordLanes [[gnu::vector_size(32)]] = uint64_t;

template <bool kToWrite>
void PrefetchLine(const void* data) {
  __builtin_prefetch(data, kToWrite);
  asm volatile("");  // Or GCC takes a loop of these for one with no effect, and drops it.
}

#ifdef OSV_X86
inline bool HasAvx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
         __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
}
inline bool HasAvx512() {
  return HasAvx2() && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512vnni");
}
#endif

}  // namespace osv

#else  // MSVC 19.33 or later.

#include <__msvc_int128.hpp>
#include <intrin.h>

#define OSV_NOINLINE msvc::noinline
#define OSV_COLD msvc::noinline
#define OSV_INLINE_CALLS msvc::flatten
#define OSV_AVX2
#define OSV_AVX512

namespace osv {

using Uint128 = std::_Unsigned128;

template <class T>
struct LanesOf {
  LanesOf(T each = 0) : at{each, each, each, each} {}
  LanesOf(T a, T b, T c, T d) : at{a, b, c, d} {}
  T& operator[](int lane) { return at[lane]; }
  T operator[](int lane) const { return at[lane]; }
#define OSV_EACH_LANE(op, sign)                                \
  friend LanesOf operator op(LanesOf a, LanesOf b) {           \
    for (int i = 0; i < 4; ++i) a[i] = sign T{(a[i] op b[i])}; \
    return a;                                                  \
  }
  OSV_EACH_LANE(+, +) OSV_EACH_LANE(&, +) OSV_EACH_LANE(|, +) OSV_EACH_LANE(==, -)
  OSV_EACH_LANE(<<, +) OSV_EACH_LANE(>>, +)
#undef OSV_EACH_LANE
  friend LanesOf operator~(LanesOf a) { return {~a[0], ~a[1], ~a[2], ~a[3]}; }

 private:
  T at[4];
};
using Lanes = LanesOf<int>;
using WordLanes = LanesOf<uint64_t>;

template <bool kToWrite>
void PrefetchLine(const void* data) {
#ifdef OSV_X86
  _mm_prefetch(static_cast<const char*>(data), _MM_HINT_T0);
#else
  __prefetch(data);
#endif
}

#ifdef OSV_X86
inline bool HasAvx2() {
  constexpr int kPopcntAndXgetbv = 1 << 23 | 1 << 27, kBmiAvx2AndBmi2 = 1 << 3 | 1 << 5 | 1 << 8;
  constexpr int kSystemSavesYmm = 6;
  int basic[4], extended[4];
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  return (basic[2] & kPopcntAndXgetbv) == kPopcntAndXgetbv &&
         (_xgetbv(0) & kSystemSavesYmm) == kSystemSavesYmm &&
         (extended[1] & kBmiAvx2AndBmi2) == kBmiAvx2AndBmi2;
}
inline bool HasAvx512() {
  constexpr unsigned kBwAndVl = 3u << 30, kVnni = 1 << 11, kSystemSavesZmm = 0xe6;
  int extended[4];
  __cpuidex(extended, 7, 0);
  return HasAvx2() && (_xgetbv(0) & kSystemSavesZmm) == kSystemSavesZmm &&
         (extended[1] & kBwAndVl) == kBwAndVl && extended[2] & kVnni;
}
#endif

}  // namespace osv

#endif

namespace osv {

// Compilers turn these into one instruction.
constexpr uint32_t ByteSwap(uint32_t x) {
  return x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24;
}
constexpr uint64_t ByteSwap(uint64_t x) {
  return uint64_t{ByteSwap(static_cast<uint32_t>(x))} << 32 |
         ByteSwap(static_cast<uint32_t>(x >> 32));
}

// One for each thread and `Owner`.
template <class T, class Owner>
T& PerThread() {
#ifdef __MINGW32__  // It frees a thread's variables before it destroys them, so this one stays.
  thread_local T& value = *new T;
#else
  thread_local T value;
#endif
  return value;
}

// Tells the core that this thread only waits.
inline void Pause() {
#ifdef OSV_X86
  _mm_pause();
#endif
}

// Differs in a forked child.
inline int64_t ProcessMark() {
#ifdef _WIN32
  return 0;
#else
  return getpid();
#endif
}

}  // namespace osv
