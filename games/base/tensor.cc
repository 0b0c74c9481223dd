#include "base/tensor.h"

#include <cmath>
#include <stdexcept>
#include <string>

namespace osv {
namespace {

// Stores one value of a run, and returns what unpacking would give.
float Store(const Run& run, float value, PackedWriter& out) {
  if (run.kind == Run::kFloat) return out.Float(value), value;
  const int high = run.kind == Run::kBit ? 1 : 255;
  const double scaled = std::nearbyint(static_cast<double>(value) * run.divisor);
  const int level = scaled >= 0 && scaled <= high ? static_cast<int>(scaled) : 0;
  run.kind == Run::kBit ? out.Bits(level, 1) : out.Small(level);
  return Fraction(level, run.divisor);
}

[[noreturn, OSV_NOINLINE]] void Refuse(ptrdiff_t index, float value) {
  throw std::runtime_error("value " + std::to_string(index) + " of a tensor is " +
                           std::to_string(value) + ", which does not fit the packed layout");
}

}  // namespace

void Pack(const Packing& packing, const float* tensor, uint8_t* row) {
  WithBestSimd([&]<class Simd>(Simd) {
    PackedWriter out(packing, row);
    const float* values = tensor;
    for (const Run& run : packing.runs) {
      const bool is_plain_bits = run.kind == Run::kBit && run.repeat == 1;
      for (const float* const end = values + run.count * run.repeat; values < end;) {
        const int n = static_cast<int>(std::min<ptrdiff_t>(64, end - values));
        const auto read = [&](uint64_t& bits) {  // The constant unrolls the loop.
          return n == 64 ? Simd::ReadBits(values, 64, bits) : Simd::ReadBits(values, n, bits);
        };
        if (uint64_t bits; is_plain_bits && read(bits)) {
          out.Bits(bits, n);
          values += n;
          continue;
        }
        const auto kept = std::bit_cast<uint32_t>(Store(run, *values, out));
        for (int i = 0; i < run.repeat; ++i, ++values) {
          if (std::bit_cast<uint32_t>(*values) != kept) Refuse(values - tensor, *values);
        }
      }
    }
  });
}

}  // namespace osv
