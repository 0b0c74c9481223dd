// How a kernel makes itself known. docs/kernels.md describes what its rules class provides.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "block_loop.h"

namespace osv {

// The game's numeric and boolean parameters, defaults included.
using Parameters = std::map<std::string, double>;
// One more parameter: 1 if the information state tensor is wanted, 0 for the observation.
inline constexpr char kInformationState[] = "information_state";

struct Kernel {
  bool (*covers)(const Parameters&);
  std::shared_ptr<Block> (*make)(Setup, const Parameters&);
};

inline std::map<std::string, Kernel>& Kernels() {
  static std::map<std::string, Kernel> kernels;
  return kernels;
}

// A game with several rules classes passes them all; the first that covers the parameters plays.
template <class... Rules>
bool RegisterKernel(const std::string& game) {
  Kernels()[game] = {
      [](const Parameters& parameters) {
        return (Rules::Configure(parameters).has_value() || ...);
      },
      [](Setup setup, const Parameters& parameters) {
        std::shared_ptr<Block> block;
        const auto attempt = [&]<class R>() {
          const auto config = R::Configure(parameters);
          if (config && !block) block = std::make_shared<BlockLoop<R>>(setup, *config);
        };
        (attempt.template operator()<Rules>(), ...);
        return block;
      }};
  return true;
}

// Rewards of a two-player game: `outcome` is player 0's.
inline void ZeroSum(int outcome, double* out) {
  out[0] = outcome;
  out[1] = -outcome;
}

}  // namespace osv
