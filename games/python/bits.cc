// The compiled twins of the functions in open_spiel_vec/_system/bits.py.
#include "base/bits.h"

#include "base/memory.h"
#include "python/common.h"

namespace osv {
namespace {

// The sets of legal actions in an array whose last axis holds one set.
struct LegalSets {
  explicit LegalSets(const Array<uint64_t>& bits)
      : words(bits.shape(bits.ndim() - 1)), count(bits.size() / words), all(Values(bits)) {}
  LegalSet operator[](size_t i) const { return all.subspan(i * words, words); }
  size_t words, count;
  LegalSet all;
};

py::ssize_t FirstIllegal(const Array<uint64_t>& bits, const Array<int32_t>& ids,
                         Array<int64_t> actions) {
  const LegalSets sets(bits);
  constexpr size_t kAhead = 24;  // Another core wrote these bits, so each read is a slow one.
  const size_t num_envs = bits.shape(0), seats = sets.count / num_envs;
  Require(Values(actions).size() == ids.size() * seats, "wrong number of actions");
  int64_t* const first = actions.mutable_data();
  int64_t* action = first;
  const Block::Ids all = Values(ids);
  for (size_t row = 0; row < all.size(); ++row) {
    if (seats == 1 && sets.words > 1 && row + kAhead < all.size()) {
      const size_t word = all[row + kAhead] * sets.words + static_cast<size_t>(action[kAhead]) / 64;
      Prefetch</*kToWrite=*/false>(sets.all.data() + std::min(word, sets.all.size()));
    }
    const size_t id = all[row];
    Require(id < num_envs, "an env id is outside the pool");
    for (size_t seat = 0; seat < seats; ++seat, ++action) {
      if (Contains(sets[id * seats + seat], *action)) continue;
      if (Count(sets[id * seats + seat])) return action - first;
      *action = 0;
    }
  }
  return -1;
}

Array<int64_t> PickLegal(const Array<uint64_t>& bits, const Array<double>& fractions) {
  const LegalSets sets(bits);
  Require(Values(fractions).size() == sets.count, "wrong number of fractions");
  Array<int64_t> actions(sets.count);
  std::vector<int32_t> totals(sets.words / kWordsPerGroup + 1);
  WithBestSimd([&, in = fractions.data(), out = actions.mutable_data()]<class Simd>(Simd) {
    for (size_t i = 0; i < sets.count; ++i) {
      if (sets.words > kWordsPerGroup && i + 4 < sets.count) {
        Prefetch</*kToWrite=*/false>(sets[i + 4].data(), sizeof(uint64_t) * sets.words);
      }
      out[i] = Pick<Simd>(sets[i], in[i], totals.data());
    }
  });
  return actions;
}

py::tuple ListLegal(const Array<uint64_t>& bits) {
  const LegalSets sets(bits);
  Array<int64_t> offsets(sets.count + 1);
  int64_t* const ends = offsets.mutable_data();
  ends[0] = 0;
  WithBestSimd([&](auto) {
    for (size_t i = 0; i < sets.count; ++i) ends[i + 1] = ends[i] + Count(sets[i]);
  });
  Array<int32_t> actions(ends[sets.count]);
  int32_t* out = actions.mutable_data();
  for (size_t i = 0; i < sets.count; ++i) {
    ForEachAction(sets[i], [&](int action) { *out++ = action; });
  }
  return py::make_tuple(actions, offsets);
}

}  // namespace

void BindBits(py::module_& module) {
  module.def("first_illegal", &FirstIllegal);
  module.def("pick_legal", &PickLegal);
  module.def("list_legal", &ListLegal);
}

}  // namespace osv
