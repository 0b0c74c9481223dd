#include "solve/sequence_form.h"

#include <algorithm>

namespace osv::solve {

Values SequenceForm::Respond(std::span<double> policy, std::span<uint32_t> best,
                             Progress& progress) const {
  const std::span<double> reach = policy;
  std::vector<uint8_t> seats(NumSlots());
  for (size_t state = 0; state < NumStates(); ++state) {
    const uint32_t parent = parents_[state];
    for (uint32_t slot = FirstSlot(state); slot < FirstSlot(state + 1); ++slot) {
      if (!IsStart(parent)) reach[slot] *= reach[parent];
      seats[slot] = IsStart(parent) ? parent == Start(1) : seats[parent];
    }
  }
  std::vector<double> gains(NumSlots());
  SumEndings(reach, gains, progress);

  Values values{{0, 0}, {0, 0}};
  for (uint32_t slot = 0; slot < NumSlots(); ++slot) {
    values.of_policy[seats[slot]] += reach[slot] * gains[slot];
  }
  for (size_t state = NumStates(); state--;) {
    const auto top = std::max_element(gains.begin() + FirstSlot(state),
                                      gains.begin() + FirstSlot(state + 1));
    best[state] = static_cast<uint32_t>(top - gains.begin());
    const uint32_t parent = parents_[state];
    (IsStart(parent) ? values.of_best_response[seats[best[state]]] : gains[parent]) += *top;
  }
  return values;
}

}  // namespace osv::solve
