// Any of OpenSpiel's C++ games as Rules, played through the virtual methods of its State.
#pragma once

#include <memory>

#include "block/block.h"
#include "solve/histories.h"

namespace open_spiel {
class Game;
class State;
}  // namespace open_spiel

namespace osv {

std::shared_ptr<Block> MakeBridgeBlock(const Setup& setup, const open_spiel::Game& game,
                                       bool information_state);

solve::List MakeBridgeList(const open_spiel::Game& game);

// Applies moves that are known to be legal.
void PlayOn(open_spiel::State& state, std::span<const int64_t> moves);

}  // namespace osv
