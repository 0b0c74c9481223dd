#include "kernels/hex.h"

namespace osv::hex {

std::optional<Hex::Config> Hex::Configure(const Parameters& parameters) {
  if (parameters.at("swap") || parameters.at("plain_obs_tensor")) return std::nullopt;
  return ConfigureBoard(parameters);
}

std::optional<Hex::Config> Hex::ConfigureBoard(const Parameters& parameters) {
  const double rows = parameters.at("num_rows"), columns = parameters.at("num_cols");
  if (rows < 2 || columns < 2 || rows * columns > 128) return std::nullopt;
  Config config{};
  config.columns = static_cast<int>(columns);
  config.size = static_cast<int>(rows * columns);
  config.board = ~Cells{0} >> (128 - config.size);
  const Cells first_row = (Cells{1} << config.columns) - 1;
  config.edges[0][0] = first_row;
  config.edges[0][1] = first_row << (config.size - config.columns);
  config.edges[1][0] = config.first_column = config.board / first_row;
  config.edges[1][1] = config.last_column = config.first_column << (config.columns - 1);
  return config;
}

int Hex::Turn(uint64_t* legal) const {
  const Cells empty = config_->board ^ taken_;
  legal[0] = static_cast<uint64_t>(empty);
  if (config_->size > 64) legal[1] = static_cast<uint64_t>(empty >> 64);
  return outcome_ ? kTerminal : mover_;
}

template <class Writer>
void Hex::Observe(int, Writer& out) const {
  const Cells *black = stones_[0], *white = stones_[1];
  for (Cells plane : {white[kBoth], white[kFirstEdge], white[kSecondEdge], white[kNeither],
                      config_->board ^ taken_, black[kNeither], black[kSecondEdge],
                      black[kFirstEdge], black[kBoth]}) {
    const uint64_t words[2] = {static_cast<uint64_t>(plane), static_cast<uint64_t>(plane >> 64)};
    out.Plane(words, config_->size);
  }
}

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Hex>("hex");

}  // namespace osv::hex
