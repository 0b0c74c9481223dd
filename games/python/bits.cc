// The compiled twins of the functions in open_spiel_vec/_system/bits.py.
#include "base/bits.h"

#include <atomic>
#include <numeric>

#include "base/memory.h"
#include "python/common.h"

namespace osv {
namespace {

// The sets of legal actions in an array whose last axis holds one set.
struct LegalSets {
  explicit LegalSets(const Array<uint64_t>& bits)
      : words(bits.shape(bits.ndim() - 1)), count(bits.size() / words), all(Values(bits)) {}
  LegalSet operator[](size_t i) const { return all.subspan(i * words, words); }
  void LookAhead(size_t i, size_t end) const {
    if (words <= 8 || i + 4 >= end) return;
    Prefetch</*kToWrite=*/false>((*this)[i + 4].data(), sizeof(uint64_t) * words);
  }
  size_t words, count;
  LegalSet all;
};

Array<int64_t> PickLegal(const Array<uint64_t>& bits, const Array<double>& fractions) {
  const LegalSets sets(bits);
  Require(Values(fractions).size() == sets.count, "wrong number of fractions");
  Array<int64_t> actions(py::array::ShapeContainer(fractions.shape(), fractions.shape() + fractions.ndim()));
  const auto pick = [&, in = fractions.data(), out = actions.mutable_data()](size_t begin,
                                                                             size_t end) {
    auto& room = PerThread<std::vector<int32_t>, LegalSets>();
    room.resize(sets.words / kWordsPerGroup + 1);
    WithBestSimd([=, room = room.data()]<class Simd>(Simd) {
      for (size_t i = begin; i < end; ++i) {
        sets.LookAhead(i, end);
        out[i] = Pick<Simd>(sets[i], in[i], room);
      }
    });
  };
  OverRows(sets.count, bits.nbytes() + 2 * actions.nbytes(), std::ref(pick));
  return actions;
}

py::tuple ListLegal(const Array<uint64_t>& bits) {
  const LegalSets sets(bits);
  Array<int64_t> offsets(sets.count + 1);
  int64_t* const starts = offsets.mutable_data();
  starts[0] = 0;
  OverRows(sets.count, bits.nbytes(), [&](size_t begin, size_t end) {
    WithBestSimd([=](auto) {
      for (size_t i = begin; i < end; ++i) starts[i + 1] = Count(sets[i]);
    });
  });
  std::partial_sum(starts, starts + sets.count + 1, starts);
  Array<int32_t> actions(starts[sets.count]);
  int32_t* const all = actions.mutable_data();
  OverRows(sets.count, bits.nbytes() + actions.nbytes(), [&](size_t begin, size_t end) {
    WithBestSimd([=]<class Simd>(Simd) {
      int32_t* out = all + starts[begin];
      for (size_t i = begin; i < end; ++i) {
        ForEachAction<Simd>(sets[i], [&](int action) { *out++ = action; });
      }
    });
  });
  return py::make_tuple(actions, offsets);
}

}  // namespace

py::ssize_t FirstIllegal(const Array<uint64_t>& bits, const Array<int32_t>& given,
                         Array<int64_t> actions) {
  const LegalSets sets(bits);
  const Block::Ids ids = CheckedIds(given, bits.shape(0));
  const size_t seats = sets.count / bits.shape(0);
  Require(Values(actions).size() == ids.size() * seats, "wrong number of actions");
  std::atomic<size_t> first = SIZE_MAX;
  const auto check = [=, &first, all = actions.mutable_data()](size_t begin, size_t end) {
    const auto among = [&, sets, ids, all](size_t seats_each) -> size_t {
      for (size_t row = begin; row < end; ++row) {
        for (size_t seat = 0; seat < seats_each; ++seat) {
          const LegalSet legal = sets[ids[row] * seats_each + seat];
          const size_t at = row * seats_each + seat;
          if (Contains(legal, all[at])) [[likely]]
            continue;
          if (Count(legal)) return at;
          all[at] = 0;
        }
      }
      return SIZE_MAX;
    };
    const size_t found = seats == 1 ? among(1) : among(seats);  // The constant spares a loop.
    for (size_t known = first; found < known && !first.compare_exchange_weak(known, found);)
      continue;
  };
  const size_t bytes_read = std::min(sizeof(uint64_t) * (1 + sets.words), kCacheLine);
  OverRows(ids.size(), ids.size() * seats * bytes_read, std::ref(check));
  return static_cast<py::ssize_t>(first.load());
}

void BindBits(py::module_& module) {
  module.def("first_illegal", &FirstIllegal);
  module.def("pick_legal", &PickLegal);
  module.def("list_legal", &ListLegal);
}

}  // namespace osv
