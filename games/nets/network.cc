#include "nets/network.h"

#include <cmath>
#include <map>

namespace osv::nets {
namespace {

// Rounding adds up to a half for each weight and window, which these leave room for.
constexpr float kLargestSum = 30'000, kHiddenWeights = 60'000, kTiny = 1e-12f;

int16_t Rounded(float value) { return static_cast<int16_t>(value + std::copysign(0.5f, value)); }

}  // namespace

Network::Network(const Weights& weights, const Patterns& patterns)
    : hidden_bias_(weights.hidden_bias.begin(), weights.hidden_bias.end()),
      output_(weights.output.begin(), weights.output.end()),
      output_bias_(weights.output_bias.begin(), weights.output_bias.end()),
      narrow_(output_.size() / output_bias_.size()) {
  const size_t width = weights.bias.size(), pieces = (width + kPiece - 1) / kPiece;
  const size_t features = weights.table.size() / width;

  // A unit's sum lies between that of its negative weights and that of its positive ones.
  std::vector<float> highest(weights.bias.begin(), weights.bias.end()), lowest = highest;
  for (size_t f = 0; f < features; ++f) {
    for (size_t i = 0; i < width; ++i) {
      highest[i] += std::max(weights.table[f * width + i], 0.f);
      lowest[i] += std::min(weights.table[f * width + i], 0.f);
    }
  }
  const size_t reached = std::min<size_t>(width, kPatternUnits);
  std::map<std::pair<int, int>, int> sharing;  // How many windows have the rows in each range.
  for (size_t w = 0; w < patterns.first_rows.size(); ++w) {
    ++sharing[{patterns.first_rows[w], patterns.last_rows[w]}];
  }
  for (const auto& [range, windows] : sharing) {
    float most[kPatternUnits] = {}, least[kPatternUnits] = {};
    for (int row = range.first; row <= range.second; ++row) {
      for (size_t i = 0; i < reached; ++i) {
        most[i] = std::max(weights.rows[row * reached + i], most[i]);
        least[i] = std::min(weights.rows[row * reached + i], least[i]);
      }
    }
    for (size_t i = 0; i < reached; ++i) {
      highest[i] += windows * most[i], lowest[i] += windows * least[i];
    }
  }
  std::vector<float> scales(width);
  for (size_t i = 0; i < width; ++i) {
    if (!std::isfinite(highest[i] - lowest[i])) throw std::range_error("a weight is not finite");
    const float reach = std::max({highest[i], -lowest[i], highest[i] - weights.bias[i],
                                  weights.bias[i] - lowest[i], kTiny});
    scales[i] = kLargestSum / reach;
  }
  const auto fill = [&](const float* row, Piece* out) {
    for (size_t i = 0; i < width; ++i) out[i / kPiece].at[i % kPiece] = Rounded(row[i] * scales[i]);
  };
  table_.resize(features * pieces), bias_.resize(pieces);
  for (size_t f = 0; f < features; ++f) fill(&weights.table[f * width], &table_[f * pieces]);
  fill(weights.bias.data(), bias_.data());
  rows_.resize(weights.rows.size() / reached);
  for (size_t row = 0; row < rows_.size(); ++row) {
    const float* given = &weights.rows[row * reached];
    for (size_t i = 0; i < reached; ++i) rows_[row].at[i] = Rounded(given[i] * scales[i]);
  }

  hidden_.resize(hidden_bias_.size() * pieces);
  for (size_t row = 0; row < hidden_bias_.size(); ++row) {
    const float* given = &weights.hidden[row * width];
    float total = kTiny, largest = kTiny;
    for (size_t i = 0; i < width; ++i) {
      total += std::abs(given[i] / scales[i]);
      largest = std::max(largest, std::abs(given[i] / scales[i]));
    }
    if (!std::isfinite(total)) throw std::range_error("a weight is not finite");
    const float scale = std::min(kHiddenWeights / total, kLargestSum / largest);
    hidden_scales_.push_back(1 / scale);
    Piece* pairs = &hidden_[row / kHidden * kHidden * pieces];
    for (size_t i = 0; i < width; ++i) {
      pairs[i / 2].at[row % kHidden * 2 + i % 2] = Rounded(given[i] / scales[i] * scale);
    }
  }
}

}  // namespace osv::nets
