// SplitMix64. open_spiel_vec/_seeding.py draws the same numbers.
#pragma once

#include <bit>
#include <cstdint>

namespace osv {

struct Random {
  uint64_t state = 0;

  constexpr uint64_t Next() {
    uint64_t z = state += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  constexpr double Uniform() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

  // One of the set bits. It rounds as the bridge does, so that a seed gives both the same deals.
  int PickEvenly(uint64_t outcomes) {
    const int count = std::popcount(outcomes);
    const double probability = 1.0 / count;
    double left = Uniform();
    for (int i = 1; i < count; ++i) outcomes &= outcomes - ((left -= probability) >= 0);
    return std::countr_zero(outcomes);
  }
};

}  // namespace osv
