// Where a game writes a player's view: as floats, or packed as docs/packed-rows.md lays out.
// open_spiel_vec/_system/packing.py packs the same bytes in NumPy.
#pragma once

#include <bit>
#include <vector>

#include "base/simd.h"

namespace osv {

static_assert(std::endian::native == std::endian::little);

// `count` stored values, each of which stands for `repeat` equal ones of the tensor.
struct Run {
  enum Kind { kBit, kByte, kFloat };
  int kind, count, repeat = 1, divisor = 1;
  bool operator==(const Run&) const = default;
};

// A true division: multiplying by the reciprocal rounds differently.
inline float Fraction(int level, int divisor) {
  return static_cast<float>(level / static_cast<double>(divisor));
}

template <class Simd>
class FloatWriter {
 public:
  explicit FloatWriter(float* out) : out_(out) {}

  // The low `n` <= 64 bits, as zeros and ones.
  void Bits(uint64_t bits, int n) { Simd::Floats(Floats(n), bits, n); }
  void Plane(const uint64_t* words, int n) { WritePlane<Simd>(Floats(n), words, n); }
  // `repeat` equal values.
  void Flag(bool value, int repeat) { Simd::Fill(Floats(repeat), value, repeat); }
  void Level(int level, int repeat, int divisor) {
    Simd::Fill(Floats(repeat), Fraction(level, divisor), repeat);
  }
  // An integer from 0 to 255.
  void Small(int value) { *out_++ = static_cast<float>(value); }
  void Float(float value) { *out_++ = value; }
  // Room for `n` values, for a game that knows no more of them than that.
  float* Floats(size_t n) { return (out_ += n) - n; }

 private:
  float* out_;
};

// Notes the runs that a game writes.
struct LayoutWriter {
  std::vector<Run> runs;
  size_t size = 0;

  void Bits(uint64_t, int n) { Add({Run::kBit, n}); }
  void Plane(const uint64_t*, int n) { Add({Run::kBit, n}); }
  void Flag(bool, int repeat) { Add({Run::kBit, 1, repeat}); }
  void Level(int, int repeat, int divisor) { Add({Run::kByte, 1, repeat, divisor}); }
  void Small(int) { Add({Run::kByte, 1}); }
  void Float(float) { Add({Run::kFloat, 1}); }

 private:
  void Add(Run run) {
    size += run.count * run.repeat;
    if (!run.count) return;
    if (!runs.empty()) {
      Run like_last = run;
      like_last.count = runs.back().count;
      if (like_last == runs.back()) return void(runs.back().count += run.count);
    }
    runs.push_back(run);
  }
};

// A packed row holds all the bits, then all the bytes, then all the floats.
struct Packing {
  Packing() = default;
  explicit Packing(std::vector<Run> given) : runs(std::move(given)) {
    size_t counts[3] = {};
    for (const Run& run : runs) counts[run.kind] += run.count;
    bytes_at = (counts[Run::kBit] + 7) / 8;
    floats_at = bytes_at + counts[Run::kByte];
    size = floats_at + sizeof(float) * counts[Run::kFloat];
  }
  std::vector<Run> runs;
  size_t bytes_at = 0, floats_at = 0, size = 0;
};

// The row is whole once the writer is gone.
class PackedWriter {
 public:
  PackedWriter(const Packing& packing, uint8_t* out)
      : bits_(out), bytes_(out + packing.bytes_at), floats_(out + packing.floats_at) {}
  ~PackedWriter() {
    for (; num_waiting_ > 0; num_waiting_ -= 8, waiting_ >>= 8) *bits_++ = waiting_ & 255;
  }

  void Bits(uint64_t bits, int n) {
    if (n < 64) bits &= (uint64_t{1} << n) - 1;
    waiting_ |= bits << num_waiting_;
    if (num_waiting_ + n >= 64) {
      std::memcpy(bits_, &waiting_, 8);
      bits_ += 8;
      waiting_ = bits >> 1 >> (63 - num_waiting_);
    }
    num_waiting_ = (num_waiting_ + n) & 63;
  }
  void Plane(const uint64_t* words, int n) {
    for (; n >= 64; n -= 64, bits_ += 8) {
      const uint64_t word = *words++, whole = waiting_ | word << num_waiting_;
      std::memcpy(bits_, &whole, 8);
      waiting_ = word >> 1 >> (63 - num_waiting_);
    }
    if (n) Bits(*words, n);
  }
  void Flag(bool value, int) { Bits(value, 1); }
  void Level(int level, int, int) { Small(level); }
  void Small(int value) { *bytes_++ = static_cast<uint8_t>(value); }
  void Float(float value) {
    std::memcpy(floats_, &value, sizeof value);
    floats_ += sizeof value;
  }

 private:
  uint8_t *bits_, *bytes_, *floats_;
  uint64_t waiting_ = 0;
  int num_waiting_ = 0;
};

// Packs a tensor of floats, and throws if a value would not come back bit for bit.
void Pack(const Packing& packing, const float* tensor, uint8_t* row);

}  // namespace osv
