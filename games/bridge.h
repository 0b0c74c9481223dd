// Any of OpenSpiel's C++ games, played through the virtual methods of its State.
#pragma once

#include "block.h"
#include "random.h"

namespace osv {

class Bridge {
 public:
  using Move = int32_t;
  using Config = Setup;

  explicit Bridge(const Setup& setup);
  Bridge(Bridge&&) noexcept;
  ~Bridge();

  void Reset(const open_spiel::Game& game);
  void Load(const open_spiel::State& state);
  // Applies one action, or one for each player, and appends what it applied to `moves`.
  void Apply(const int64_t* actions, std::vector<Move>& moves);
  void ResolveChance(Random& random, std::vector<Move>& moves);
  int Turn(uint64_t* legal);
  void Rewards(double* out) const;
  template <class Simd>
  void Observe(int player, float* out) const {
    WriteTensor(player, out);
  }

 private:
  void WriteTensor(int player, float* out) const;
  void MarkLegal(const std::vector<int64_t>& actions, uint64_t* legal) const;

  const Setup* setup_;
  std::unique_ptr<open_spiel::State> state_;
  int player_ = kTerminal;
};

GamePtr ShareGame(const open_spiel::Game* game);
std::shared_ptr<Block> MakeBridgeBlock(Setup setup);

}  // namespace osv
