// The network's layers in this CPU's instruction sets, against plain sums.
#include "nets/layers.h"

#include <random>

#include "check.h"

namespace osv::nets {
namespace {

template <class Simd>
void LayersAreExact(Simd) {
  std::mt19937 random(0);
  const auto drawn = [&](int reach) {
    Piece piece;
    for (int16_t& each : piece.at) each = int(random() % (2 * reach)) - reach;
    return piece;
  };
  for (int trial = 0; trial < 200; ++trial) {
    const Piece before = drawn(15'000), row = drawn(15'000);
    const int16_t sign = trial % 2 ? 1 : -1;
    Piece units = before, weights[kPiece / 2];
    Add(Simd{}, units, row, sign);
    for (int i = 0; i < kPiece; ++i) CHECK(units.at[i] == before.at[i] + sign * row.at[i]);

    for (Piece& each : weights) each = drawn(1000);
    Products products;
    std::fill_n(products.at, kHidden, trial);
    Multiply(Simd{}, units, weights, products);
    for (int j = 0; j < kHidden; ++j) {
      int64_t sum = trial;
      for (int i = 0; i < kPiece; ++i) {
        sum += std::max<int>(units.at[i], 0) * weights[i / 2].at[2 * j + i % 2];
      }
      CHECK(products.at[j] == sum);
    }
  }
}

}  // namespace
}  // namespace osv::nets

int main() {
  const auto test = [](auto simd) { osv::nets::LayersAreExact(simd); };
  test(osv::Portable{});
  osv::WithBestSimd(test);
  osv::nets::WithWidestSimd(test);
}
