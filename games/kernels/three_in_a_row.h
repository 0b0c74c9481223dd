// Whether a set of marks, a bit for each of nine cells, holds a line.
#pragma once

#include <array>

namespace osv {

inline constexpr auto kHasLine = [] {
  std::array<bool, 512> table{};
  for (int marks = 0; marks < 512; ++marks) {
    for (int line : {0007, 0070, 0700, 0111, 0222, 0444, 0421, 0124}) {
      table[marks] |= (marks & line) == line;
    }
  }
  return table;
}();

}  // namespace osv
