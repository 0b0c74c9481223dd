// What the episode loop needs that is the same for every kind of Rules.
#pragma once

#include "base/memory.h"
#include "block/block.h"

namespace osv {

// The fields that the loop writes, each indexed by env. A pass over many envs takes its own copy,
// since the compiler must assume that a byte store changes all that it does not own.
struct Rows {
  size_t view_bytes, mask_bytes;
  uint8_t *info_state, *legal_mask, *final_views;
  uint64_t* legal_bits;
  double *rewards, *episode_returns;
  int32_t *current_player, *episode_lengths;
  uint8_t *terminated, *truncated, *is_first;
};

[[OSV_NOINLINE]] inline Rows BindRows(const Columns& columns, const Setup& setup,
                                      const std::optional<Packing>& packing) {
  const size_t view_bytes = packing ? packing->size : setup.tensor_size * sizeof(float);
  const size_t mask_bytes = packing ? (setup.num_actions + 7) / 8 : setup.num_actions;
  return {view_bytes,
          mask_bytes,
          columns.Get<uint8_t>("info_state", setup.views() * view_bytes),
          columns.Get<uint8_t>("legal_mask", setup.seats() * mask_bytes),
          columns.Get<uint8_t>("final_info_state", setup.num_players * view_bytes),
          columns.Get<uint64_t>("legal_bits", setup.seats() * setup.words()),
          columns.Get<double>("rewards", setup.num_players),
          columns.Get<double>("episode_returns", setup.num_players),
          columns.Get<int32_t>("current_player"),
          columns.Get<int32_t>("episode_lengths"),
          columns.Get<uint8_t>("terminated"),
          columns.Get<uint8_t>("truncated"),
          columns.Get<uint8_t>("is_first")};
}

// Those of `ids` whose episodes have just ended, in `room` for all of them.
inline Block::Ids Ended(const Rows& rows, Block::Ids ids, int32_t* room) {
  size_t count = 0;
  for (int id : ids) {
    room[count] = id;
    count += rows.terminated[id] | rows.truncated[id];
  }
  return {room, count};
}

[[noreturn, OSV_COLD]] inline void Blame(int env, const std::exception& error) {
  throw EnvFailure(env, error.what());
}

// Names the env in whatever `body` throws.
template <class Body>
void ForEachEnv(Block::Ids ids, Body body) {
  for (int id : ids) {
    try {
      body(id);
    } catch (const std::exception& error) {
      Blame(id, error);
    }
  }
}

[[OSV_NOINLINE]] inline float* ScratchFloats(size_t size) {
  auto& floats = PerThread<std::vector<float>, Rows>();
  floats.resize(size);
  return floats.data();
}

[[OSV_NOINLINE]] inline void StreamBytes(uint8_t* out, const uint8_t* in, size_t size) {
  WithBestSimd([=](auto simd) { Stream(simd, out, in, size); });
}

}  // namespace osv
