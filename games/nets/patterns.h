// What stands in each small window of a board. open_spiel_vec/_networks/patterns.py chooses them.
#pragma once

#include <algorithm>
#include <utility>

#include "nets/features.h"

namespace osv::nets {

// A window's code is the sum of the steps of its features that are on. Each code has a row of
// weights, which windows of one shape share. That of code 0 is all zeros.
struct Patterns {
  struct Link {
    int window, step;
  };
  std::vector<std::vector<Link>> links;  // By feature.
  std::vector<int> first_rows, last_rows;

  int Rows() const { return last_rows.empty() ? 1 : std::ranges::max(last_rows) + 1; }
  // Only features that were never seen together in one cell can pass the last row.
  int Row(int window, int code) const {
    return std::min(first_rows[window] + code, last_rows[window]);
  }
};

// One seat's rows, which follow its features.
class PatternSet {
 public:
  struct Change {
    int from, to;
  };

  explicit PatternSet(const Patterns& patterns)
      : patterns_(patterns),
        codes_(patterns.first_rows.size()),
        rows_(patterns.first_rows),
        changes_(rows_.size() + 1) {}

  // Call it after each `Take`.
  std::span<const Change> Follow(const FeatureSet& features) {
    if (rows_.empty()) return {};
    for (int feature : features.changes()) {
      const int sign = 2 * features.IsOn(feature) - 1;
      for (const auto [window, step] : patterns_.links[feature]) codes_[window] += sign * step;
    }
    size_t count = 0;
    for (int feature : features.changes()) {
      for (const auto [window, step] : patterns_.links[feature]) {
        const int to = patterns_.Row(window, codes_[window]);
        const int from = std::exchange(rows_[window], to);
        changes_[count] = {from, to};
        count += from != to;
      }
    }
    return {changes_.data(), count};
  }

 private:
  const Patterns& patterns_;
  std::vector<int> codes_, rows_;
  std::vector<Change> changes_;
};

}  // namespace osv::nets
