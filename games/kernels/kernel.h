// How a kernel makes itself known. docs/kernels.md describes what its rules class provides.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>

#include "block/loop.h"

namespace osv {

struct Parameters {
  // A number or a boolean, with its default if it was not given.
  double at(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  // Those of a text such as "1 2" or "[1.5;2]", unless it holds anything else.
  std::optional<std::vector<double>> numbers(std::string_view name) const;

  std::map<std::string, std::variant<double, std::string>> values;
  // For a game whose type lists no true defaults: the names that `Game.get_parameters` has.
  std::set<std::string> given;
  // Which tensor is wanted: the information state, or else the observation.
  bool information_state = false;
};

// Null if the kernel does not cover the parameters.
using MakeKernel = std::shared_ptr<Block> (*)(const Setup&, const Parameters&);

std::map<std::string, MakeKernel>& Kernels();
void AddKernel(const char* game, MakeKernel make);

// A game with several rules classes passes them all; the first that covers the parameters plays.
template <Rules... Candidates>
[[OSV_COLD]] bool RegisterKernel(const char* game) {
  AddKernel(game, [](const Setup& setup, const Parameters& parameters) {
    std::shared_ptr<Block> block;
    const auto attempt = [&]<class R>() {
      if (const auto config = R::Configure(parameters)) {
        block = std::make_shared<Loop<R>>(setup, *config);
      }
      return block != nullptr;
    };
    (attempt.template operator()<Candidates>() || ...);
    return block;
  });
  return true;
}

constexpr uint64_t Bit(int index) { return uint64_t{1} << index; }
constexpr uint64_t LowBits(int count) { return Bit(count) - 1; }

// With no branch: where episodes are short, one on their ending would often be guessed wrong.
inline int Select(bool condition, int if_so, int otherwise) {
  return otherwise ^ ((if_so ^ otherwise) & -int{condition});
}

// Rewards of a two-player game: `outcome` is player 0's.
inline void ZeroSum(int outcome, double* out) {
  out[0] = outcome;
  out[1] = -outcome;
}

inline int LowestBit(Uint128 bits) {
  const auto low = static_cast<uint64_t>(bits);
  return std::countr_zero(low) +
         Select(low, 0, std::countr_zero(static_cast<uint64_t>(bits >> 64)));
}

// Makes the actions from `first` on legal where `bits` has a one. It touches no word past them.
inline void MarkBits(uint64_t* legal, unsigned first, Uint128 bits) {
  uint64_t* word = legal + first / 64;
  if (bits != 0) *word |= static_cast<uint64_t>(bits) << first % 64;
  for (bits >>= 64 - first % 64; bits != 0; bits >>= 64) *++word |= static_cast<uint64_t>(bits);
}

// One of the ones of `bits`, each as likely as the next. It is cleared there.
inline int DrawBit(uint64_t& bits, Random& random) {
  const int bit = NthBit(Portable{}, bits, random.Below(std::popcount(bits)));
  bits ^= uint64_t{1} << bit;
  return bit;
}

// For a `Game` that gives all its chance outcomes as `EvenOutcomes`.
template <class Game>
struct EvenChance {
  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    const uint64_t outcomes = static_cast<const Game&>(*this).EvenOutcomes();
    const double probability = 1.0 / std::popcount(outcomes);
    ForEachBit(outcomes, [&](int outcome) { visit(outcome, probability); });
  }
};

}  // namespace osv
