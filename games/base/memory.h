// How a large block keeps the memory system from being its limit.
#pragma once

#include <new>

#include "base/simd.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace osv {

inline constexpr size_t kCacheLine = 64, kHugePage = size_t{2} << 20;

// Each env of a large block is on another page, and small pages would miss the TLB on every step.
template <class T>
struct HugePages {
  using value_type = T;
  bool operator==(const HugePages&) const = default;

  static std::align_val_t Alignment(size_t count) {
    return std::align_val_t{count * sizeof(T) < kHugePage / 2 ? kCacheLine : kHugePage};
  }
  T* allocate(size_t count) {
    const auto alignment = static_cast<size_t>(Alignment(count));
    const size_t size = (count * sizeof(T) + alignment - 1) / alignment * alignment;
    void* memory = operator new(size, Alignment(count));
#ifdef __linux__
    if (alignment == kHugePage) madvise(memory, size, MADV_HUGEPAGE);
#endif
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, size_t count) { operator delete(memory, Alignment(count)); }
};

template <bool kToWrite = true>
void Prefetch(const void* data, size_t size = 1) {
  for (size_t at = 0; at < size; at += kCacheLine) {
    PrefetchLine<kToWrite>(static_cast<const char*>(data) + at);
  }
}

// These write past the caches, which spares reading memory that is about to be overwritten.
// Another thread sees the bytes only after FinishStreaming.
inline void Stream(Portable, uint8_t* out, const uint8_t* in, size_t size) {
  std::memcpy(out, in, size);
}
// `size` is at least a cache line.
inline void StreamMask(Portable, uint8_t* out, const uint64_t* bits, size_t size) {
  WriteMask<Portable>(out, bits, size);
}
inline void FinishStreaming() {
#ifdef OSV_X86
  _mm_sfence();
#endif
}

#ifdef OSV_X86
[[OSV_AVX2]] inline void Stream(Avx2, uint8_t* out, const uint8_t* in, size_t size) {
  size_t at = std::min(size, -reinterpret_cast<uintptr_t>(out) % kCacheLine);
  std::memcpy(out, in, at);
  for (const size_t end = size - (size - at) % kCacheLine; at < end; at += sizeof(__m256i)) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(out + at),
                        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(in + at)));
  }
  std::memcpy(out + at, in + at, size - at);
}
[[OSV_AVX2]] inline void StreamMask(Avx2, uint8_t* out, const uint64_t* bits, size_t size) {
  const size_t lead = -reinterpret_cast<uintptr_t>(out) % kCacheLine;
  const size_t lines = (size - lead) / kCacheLine, left = (size - lead) % kCacheLine;
  const auto from = [&](size_t i) { return bits[i] >> lead | bits[i + 1] << (64 - lead); };
  Avx2::Bytes(out, bits[0], lead);
  auto* line = reinterpret_cast<__m256i*>(out + lead);
  for (size_t i = 0; i < lines; ++i) {
    const uint64_t word = lead ? from(i) : bits[i];
    _mm256_stream_si256(line++, Avx2::Spread(word));
    _mm256_stream_si256(line++, Avx2::Spread(word >> 32));
  }
  if (!left) return;
  Avx2::Bytes(out + size - left, lead + left > 64 ? from(lines) : bits[lines] >> lead, left);
}
#endif

}  // namespace osv
