// The weights of open_spiel_vec/_networks/incremental.py, with the two large layers as integers.
#pragma once

#include <span>
#include <vector>

#include "nets/layers.h"
#include "nets/patterns.h"

namespace osv::nets {

// Patterns reach only so many of the first layer's units.
inline constexpr int kPatternUnits = 32;

// As torch has them. Where the seats see different things, each has a head of its own. A head
// has `narrow` units, which is a multiple of kHidden.
struct Weights {
  std::span<const float> table;        // [features, width]
  std::span<const float> rows;         // [the patterns' rows, min(width, kPatternUnits)]
  std::span<const float> bias;         // [width]
  std::span<const float> hidden;       // [heads, narrow, width]
  std::span<const float> hidden_bias;  // [heads, narrow]
  std::span<const float> output;       // [outputs, narrow]
  std::span<const float> output_bias;  // [outputs]
};

// It never changes, so all threads share it. Its scales are chosen so that no sum can overflow,
// whichever features are on.
class Network {
 public:
  Network(const Weights& weights, const Patterns& patterns);

  // The first layer's sums, while no feature is on.
  const std::vector<Piece>& bias() const { return bias_; }

  // Brings `sums` up to date with the last `Take`. Integers leave no trace of earlier views.
  template <class Simd>
  void Update(const FeatureSet& features, PatternSet& patterns, Piece* sums) const {
    const size_t pieces = bias_.size();
    const Piece* table = table_.data();
    for (int feature : features.changes()) {
      const int16_t sign = 2 * features.IsOn(feature) - 1;
      for (size_t i = 0; i < pieces; ++i) Add(Simd{}, sums[i], table[feature * pieces + i], sign);
    }
    Row gain = {};
    patterns.Follow(features, [&gain, rows = rows_.data()](int from, int to) {
      for (int i = 0; i < kPatternUnits; ++i) gain.at[i] += rows[to].at[i] - rows[from].at[i];
    });
    for (int i = 0; i < kPatternUnits; ++i) sums[0].at[i] += gain.at[i];
  }

  template <class Simd>
  float Output(const Piece* sums, int seat, int output) const {
    const size_t pieces = bias_.size(), head = hidden_bias_.size() == narrow_ ? 0 : seat;
    float terms[kHidden] = {};
    for (size_t first = 0; first < narrow_; first += kHidden) {
      const size_t row = head * narrow_ + first;
      Products products = {};
      for (size_t i = 0; i < pieces; ++i) {
        Multiply(Simd{}, sums[i], &hidden_[row * pieces + i * kHidden], products);
      }
      const float *scales = &hidden_scales_[row], *bias = &hidden_bias_[row];
      const float* weights = &output_[output * narrow_ + first];
      for (int i = 0; i < kHidden; ++i) {
        const float unit = products.at[i] * scales[i] + bias[i];
        terms[i] += (unit + std::abs(unit)) * weights[i];
      }
    }
    // In one order for every instruction set, so that all give the same bits.
    for (int i = 0; i < 8; ++i) terms[i] += terms[i + 8] + (terms[i + 16] + terms[i + 24]);
    for (int i = 0; i < 4; ++i) terms[i] += terms[i + 4];
    return ((terms[0] + terms[2]) + (terms[1] + terms[3])) / 2 + output_bias_[output];
  }

 private:
  struct alignas(64) Row {
    int16_t at[kPatternUnits];
  };

  std::vector<Piece> table_, bias_, hidden_;
  std::vector<Row> rows_;
  std::vector<float> hidden_scales_, hidden_bias_, output_, output_bias_;
  size_t narrow_;
};

}  // namespace osv::nets
