// How the bridge's module hands C++ objects to the main one. They are built together, from the
// same headers, and open_spiel_vec/_system/native.py checks that before it pairs them.
#pragma once

#include "block/block.h"
#include "solve/histories.h"

namespace osv {

// Each travels in a capsule of that name.
using MakeBlock = std::function<std::shared_ptr<Block>(const Setup&)>;
inline constexpr char kMakeBlockCapsule[] = "open_spiel_vec.MakeBlock";
inline constexpr char kListCapsule[] = "open_spiel_vec.List";
inline constexpr char kStateCapsule[] = "open_spiel_vec.State";

}  // namespace osv
