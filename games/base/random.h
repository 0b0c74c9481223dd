// An env's random stream. open_spiel_vec/_spiel/seeding.py draws the same numbers.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/bits.h"

namespace osv {

// SplitMix64.
struct Random {
  uint64_t state = 0;

  constexpr uint64_t Next() {
    uint64_t z = state += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  constexpr double Uniform() { return static_cast<double>(Next() >> 11) * 0x1p-53; }
  constexpr int Below(int count) { return static_cast<int>(Uniform() * count); }

  // For the standard library's distributions.
  using result_type = uint64_t;
  static constexpr uint64_t min() { return 0; }
  static constexpr uint64_t max() { return UINT64_MAX; }
  constexpr uint64_t operator()() { return Next(); }
};

// The chance outcome that lies `fraction` of the way through their probabilities.
template <class Position>
int OutcomeAt(const Position& position, double fraction) {
  int chosen = -1;
  // No early exit: a mispredicted branch costs more than the rest of a short list.
  position.ForEachOutcome([&](int action, double probability) {
    if (!(probability > 0)) return;
    chosen = fraction >= 0 ? action : chosen;
    fraction -= probability;
  });
  if (chosen < 0) throw std::runtime_error("a chance node has no possible outcome");
  return chosen;
}

// NumPy's RandomState. std::mt19937 has the same numbers, but no portable way to set its words.
struct Twister {
  static constexpr size_t kWords = 624;
  std::vector<uint32_t> state;  // The words and then the place in them, or nothing.

  uint32_t Next() {
    uint32_t& place = state[kWords];
    if (place >= kWords) {
      for (size_t i = 0; i < kWords; ++i) {
        const uint32_t y = (state[i] & 0x80000000) | (state[(i + 1) % kWords] & 0x7fffffff);
        state[i] = state[(i + 397) % kWords] ^ y >> 1 ^ (y & 1) * 0x9908b0df;
      }
      place = 0;
    }
    uint32_t y = state[place++];
    y ^= y >> 11;
    y ^= y << 7 & 0x9d2c5680;
    y ^= y << 15 & 0xefc60000;
    return y ^ y >> 18;
  }
  double Uniform() {
    const double high = Next() >> 5;
    return (high * 0x1p26 + (Next() >> 6)) * 0x1p-53;
  }
};

// Our own stream, unless the env came with one of OpenSpiel's ChanceEventSamplers.
struct Dice {
  Random random;
  Twister twister;

  // A number from which to seed a game that hides a generator.
  uint64_t Next() {
    if (twister.state.empty()) return random.Next();
    const uint64_t low = twister.Next();
    return ByteSwap(low | uint64_t{twister.Next()} << 32);
  }

  template <class Position>
  int Draw(const Position& position) {
    if (!twister.state.empty()) [[unlikely]]
      return DrawAsNumpy(position);
    return OutcomeAt(position, random.Uniform());
  }

  // As `Draw`. Only for a number very near to where two outcomes meet does it matter how the sum of
  // their probabilities rounds.
  template <class Simd, class Position>
  int DrawEvenly(Simd simd, const Position& position) {
    constexpr uint64_t kWhole = uint64_t{1} << 53, kNear = 1 << 20;
    const uint64_t outcomes = position.EvenOutcomes();
    Random after = random;
    const uint64_t scaled = (after.Next() >> 11) * std::popcount(outcomes);
    if (!twister.state.empty() || (scaled + kNear) % kWhole < 2 * kNear) [[unlikely]]
      return DrawApart(position);
    random = after;
    return NthBit(simd, outcomes, static_cast<int>(scaled / kWhole));
  }

 private:
  template <class Position>
  [[OSV_NOINLINE]] int DrawApart(const Position& position) {
    return Draw(position);
  }

  // Rounds as `RandomState.choice` does, and refuses what it refuses.
  template <class Position>
  [[OSV_NOINLINE]] int DrawAsNumpy(const Position& position) {
    auto& totals = PerThread<std::vector<std::pair<double, int>>, Position>();
    totals.clear();
    double whole = 0;
    position.ForEachOutcome([&](int action, double probability) {
      if (probability < 0) throw std::runtime_error("a chance outcome's probability is negative");
      totals.emplace_back(whole += probability, action);
    });
    if (!(std::abs(whole - 1) <= 0x1p-26)) {
      throw std::runtime_error("a chance node's probabilities do not sum to 1");
    }
    const double drawn = twister.Uniform();
    const auto is_passed = [&](const auto& total) { return total.first / whole <= drawn; };
    return std::partition_point(totals.begin(), totals.end(), is_passed)->second;
  }
};

}  // namespace osv
