// What is the same for every tree of a search. docs/search.md explains the constants.
#pragma once

#include <optional>

#include "base/walker.h"

namespace osv::search {

struct Settings {
  int num_players = 0, num_actions = 0;
  size_t tensor_size = 0;
  bool all_views = false;
  std::optional<Packing> packing;

  bool is_gumbel = true;
  bool plays_out = false;         // There is no evaluator.
  bool values_every_seat = true;  // Or else the evaluator knows only the mover's.
  Playout playout;
  int simulations = 0, leaves_per_call = 1;
  size_t most_growing = SIZE_MAX;  // The other trees wait until some of these are done.
  float discount = 1;
  bool solve = false;
  float worst_return = 0, best_return = 0;  // Infinite where no such bound holds for a node.

  int max_num_considered_actions = 0;
  float gumbel_scale = 0, value_scale = 0, maxvisit_init = 0;
  bool rescale_values = true;

  float pb_c_init = 0, pb_c_base = 0, dirichlet_alpha = 0, dirichlet_fraction = 0, temperature = 0;
  float pb_c_per_action = 0;  // Added to `pb_c_init` for each legal action of a node.

  size_t memory_size = 0;  // With secrets: the floats that the evaluator keeps for each seat.
  std::vector<float> stakes;  // With secrets: what each seat's reward is worth to each seat.
  bool is_greedy = false;  // With secrets: the others play on by their likeliest moves.
  float span_of_returns = 1;
};

}  // namespace osv::search
