#include "kernels/breakthrough.h"

namespace osv::breakthrough {

std::optional<Breakthrough::Config> Breakthrough::Configure(const Parameters& parameters) {
  const double rows = parameters.at("rows"), columns = parameters.at("columns");
  if (rows < 2 || columns < 2 || rows * columns > 64) return std::nullopt;
  Config config{};
  config.columns = static_cast<int>(columns);
  config.size = static_cast<int>(rows * columns);
  config.board = ~uint64_t{0} >> (64 - config.size);
  const int pieces = config.columns * (rows < 6 ? 1 : 2);
  config.first_pieces[0] = (uint64_t{1} << pieces) - 1;
  config.first_pieces[1] = config.first_pieces[0] << (config.size - pieces);
  config.goals[1] = (uint64_t{1} << config.columns) - 1;
  config.goals[0] = config.goals[1] << (config.size - config.columns);
  config.first_column = config.board / config.goals[1];
  config.last_column = config.first_column << (config.columns - 1);
  return config;
}

void Breakthrough::Apply(int action) {
  const int from = action / kIdsPerCell, sideways = action % 6 / 2 - 1;
  const uint64_t to = uint64_t{1} << (from + (1 - 2 * mover_) * config_->columns + sideways);
  pieces_[mover_] ^= uint64_t{1} << from | to;
  pieces_[!mover_] &= ~to;
  if ((to & config_->goals[mover_]) || !pieces_[!mover_]) outcome_ = 1 - 2 * mover_;
  mover_ = !mover_;
}

int Breakthrough::Turn(uint64_t* legal) const {
  if (outcome_) return kTerminal;
  const Config& config = *config_;
  const auto behind = [&](uint64_t cells) {
    return mover_ ? cells << config.columns : cells >> config.columns;
  };
  const uint64_t ours = pieces_[mover_], open = behind(Empty()), enemy = behind(pieces_[!mover_]);
  const uint64_t left = ours & ~config.first_column, right = ours & ~config.last_column;
  const uint64_t movers[6] = {left & open << 1,  left & enemy << 1, ours & open, 0,
                              right & open >> 1, right & enemy >> 1};
  ForEachBit(ours, [&](unsigned cell) {
    uint64_t ids = 0;
    for (int id = 0; id < 6; ++id) ids |= (movers[id] >> cell & 1) << id;
    const unsigned at = cell * kIdsPerCell + 6 * mover_;
    legal[at / 64] |= ids << at % 64;
    if (at % 64 > 58) legal[at / 64 + 1] |= ids >> (64 - at % 64);
  });
  return mover_;
}

template <class Writer>
void Breakthrough::Observe(int, Writer& out) const {
  for (uint64_t plane : {pieces_[0], pieces_[1], Empty()}) out.Bits(plane, config_->size);
}

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Breakthrough>("breakthrough");

}  // namespace osv::breakthrough
