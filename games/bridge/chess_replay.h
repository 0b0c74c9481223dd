// OpenSpiel's chess lists all legal moves before it plays one, only to see that the game goes on,
// and that is nine tenths of a replay. So its cache of that list is given the move to be played.
#pragma once

#include <span>
#include <string_view>
#include <typeinfo>

#include "open_spiel/spiel.h"

#ifdef OSV_CHESS_CACHES_MOVES
#include "open_spiel/games/chess/chess.h"

namespace osv {

using open_spiel::chess::ChessState;

// An explicit instantiation may name a private member.
auto& CachedMoves(ChessState& state);
template <auto kMember>
struct Exposed {
  friend auto& CachedMoves(ChessState& state) { return state.*kMember; }
};
template struct Exposed<&ChessState::cached_legal_actions_>;

// False, with nothing played, for any other game. Its type_info is not linked, so it goes by name.
inline bool PlayChessQuickly(open_spiel::State& state, std::span<const int64_t> moves) {
  if (std::string_view(typeid(state).name()) != "N10open_spiel5chess10ChessStateE") return false;
  for (int64_t move : moves) {
    CachedMoves(static_cast<ChessState&>(state)).emplace(1, move);
    state.ApplyAction(move);  // This empties the cache.
  }
  return true;
}

}  // namespace osv
#else
namespace osv {
inline bool PlayChessQuickly(open_spiel::State&, std::span<const int64_t>) { return false; }
}  // namespace osv
#endif
