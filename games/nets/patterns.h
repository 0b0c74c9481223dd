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
  // `PatternSet::Follow` finds the same row from its own copies of these numbers.
  int Row(int window, int code) const {
    return std::min(first_rows[window] + code, last_rows[window]);
  }
};

// One seat's rows, which follow its features.
class PatternSet {
 public:
  explicit PatternSet(const Patterns& patterns)
      : patterns_(patterns), touched_(patterns.first_rows.size() + 1) {
    for (size_t i = 0; i < patterns.first_rows.size(); ++i) {
      windows_.push_back({patterns.first_rows[i], patterns.first_rows[i], patterns.last_rows[i]});
    }
  }

  // Call it after each `Take`. `change` gets the old row and the new one of each window, once.
  template <class Change>
  void Follow(const FeatureSet& features, Change change) {
    if (windows_.empty()) return;
    Window **const first = touched_.data(), **end = first, *const windows = windows_.data();
    for (int feature : features.changes()) {
      const int sign = 2 * features.IsOn(feature) - 1;
      for (const auto [index, step] : patterns_.links[feature]) {
        Window& window = windows[index];
        window.wanted += sign * step;
        *end = &window, end += std::exchange(window.is_settled, 0);
      }
    }
    for (Window* window : std::span(first, end)) {
      const int to = std::min(window->wanted, window->last);
      change(std::exchange(window->row, to), to);
      window->is_settled = 1;
    }
  }

 private:
  struct Window {
    int wanted, row, last, is_settled = 1;  // The first is its first row plus its code.
  };

  const Patterns& patterns_;
  std::vector<Window> windows_;
  std::vector<Window*> touched_;
};

}  // namespace osv::nets
