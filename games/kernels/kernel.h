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
  double at(const std::string& name) const { return std::get<double>(values.at(name)); }
  const std::string& text(const std::string& name) const {
    return std::get<std::string>(values.at(name));
  }

  std::map<std::string, std::variant<double, std::string>> values;
  // For a game whose type lists no true defaults: the names that `Game.get_parameters` has.
  std::set<std::string> given;
  // Which tensor is wanted: the information state, or else the observation.
  bool information_state = false;
};

// Null if the kernel does not cover the parameters.
using MakeKernel = std::shared_ptr<Block> (*)(const Setup&, const Parameters&);

inline std::map<std::string, MakeKernel>& Kernels() {
  static std::map<std::string, MakeKernel> kernels;
  return kernels;
}

// A game with several rules classes passes them all; the first that covers the parameters plays.
template <Rules... Candidates>
bool RegisterKernel(const std::string& game) {
  Kernels()[game] = [](const Setup& setup, const Parameters& parameters) {
    std::shared_ptr<Block> block;
    const auto attempt = [&]<class R>() {
      if (const auto config = R::Configure(parameters)) {
        block = std::make_shared<Loop<R>>(setup, *config);
      }
      return block != nullptr;
    };
    (attempt.template operator()<Candidates>() || ...);
    return block;
  };
  return true;
}

// Rewards of a two-player game: `outcome` is player 0's.
inline void ZeroSum(int outcome, double* out) {
  out[0] = outcome;
  out[1] = -outcome;
}

// Chance outcomes that are equally likely, from a bit set.
template <class Visit>
void Evenly(uint64_t outcomes, Visit visit) {
  const double probability = 1.0 / std::popcount(outcomes);
  ForEachBit(outcomes, [&](int outcome) { visit(outcome, probability); });
}

}  // namespace osv
