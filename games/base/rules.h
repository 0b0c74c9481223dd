// What the episode loop and the search ask of a game. docs/kernels.md describes each member.
#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/random.h"
#include "base/tensor.h"

namespace osv {

// OpenSpiel's ids for a turn that is no one player's.
inline constexpr int kChance = -1;
inline constexpr int kSimultaneous = -2;
inline constexpr int kTerminal = -4;

// A position other than the game's first. Each kind of Rules reads the form that it knows.
struct Root {
  std::string text;             // As `new_initial_state` takes it.
  const void* state = nullptr;  // An open_spiel::State.
  size_t moves_played = 0;      // How much of the episode's history leads up to it.
};

// A value of the type is one position. Reading it changes nothing, and a copy plays on alone.
template <class R>
concept Rules = std::copyable<R> && std::integral<typename R::Move> &&
                std::constructible_from<R, const typename R::Config&> &&
                requires(R position, const R seen, uint64_t* legal, double* rewards,
                         FloatWriter<Portable>& tensor) {
                  position.Reset();
                  position.Apply(int{});
                  { seen.NumActions() } -> std::convertible_to<int>;
                  { seen.Turn(legal) } -> std::same_as<int>;
                  seen.Rewards(bool{}, rewards);
                  seen.Observe(int{}, tensor);
                };

// Where `Turn` gives kChance, it lists the outcomes in OpenSpiel's order, for the caller to draw.
template <class R>
concept HasChance = requires(const R seen, void (*visit)(int action, double probability)) {
  seen.ForEachOutcome(visit);
};

// Its chance outcomes are equally likely, and it gives them as bits too.
template <class R>
concept DealsEvenly = HasChance<R> && requires(const R seen) {
  { seen.EvenOutcomes() } -> std::same_as<uint64_t>;
};

// Where `Turn` gives kSimultaneous, it takes one action for each player.
template <class R>
concept MovesJointly =
    requires(R position, std::span<const int64_t> actions) { position.ApplyJoint(actions); };

template <class R>
concept LoadsRoots = requires(R position, const Root& root) {
  { position.Load(root) } -> std::same_as<bool>;
};

// Saying so lets the compiler unroll the loops over players.
template <class R>
concept HasFixedPlayers = requires { R::kPlayers; };

// Unless it can redeal, the search refuses such a game, and none of its code is compiled for it.
template <class R>
concept HasSecrets = R::kHasSecrets;

// It rewrites the moves that led from `Reset` to it into others that its mover, `player`, cannot
// tell from them. The new moves depend only on what that seat knows, and on `random`.
template <class R>
concept RedealsHistory =
    requires(const R seen, std::vector<typename R::Move>& history, Random& random) {
      seen.Redeal(int{}, history, random);
    };

// The same for Rules that change the position itself, and cannot say which moves lead to it.
template <class R>
concept RedealsInPlace = requires(R position, Random& random) { position.Redeal(int{}, random); };

template <class R>
concept Redeals = RedealsHistory<R> || RedealsInPlace<R>;

// A large position can say what `Apply(action)` will touch. The action may be any integer.
template <class R>
concept Prefetches = requires(const R seen) { seen.Prefetch(int64_t{}); };

// It lists its legal actions anyway, so a playout need not go through their bits. As `Turn`, but a
// player's turn may give any seat, and sets `action` to the one `fraction` of the way through them.
template <class R>
concept PicksMoves = requires(const R seen, int action) { seen.PickMove(double{}, action); };

// Its `Observe` names the kind of each value, so it can write a packed row with no floats between.
template <class R>
concept WritesPacked = requires(const R seen, PackedWriter& tensor) { seen.Observe(0, tensor); };

}  // namespace osv
