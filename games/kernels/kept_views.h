// Each player's tensor of zeros and ones, for games where a move changes only a few of its values.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace osv {

template <class Words>
class BasicViews {
 public:
  BasicViews() = default;
  BasicViews(int players, int size) : size_(size), words_((size + 63) / 64) {
    if constexpr (!kIsInPlace) bits_.resize(players * words_);
  }

  void Flip(int player, unsigned at) {
    bits_[player * Stride() + at / 64] ^= uint64_t{1} << at % 64;
  }
  void FlipForAll(unsigned at) {
    for (size_t word = at / 64; word < bits_.size(); word += Stride()) {
      bits_[word] ^= uint64_t{1} << at % 64;
    }
  }
  template <class Writer>
  void Write(int player, Writer& out) const {
    out.Plane(&bits_[player * Stride()], size_);
  }

 private:
  static constexpr bool kIsInPlace = std::is_trivially_copyable_v<Words>;
  size_t Stride() const { return kIsInPlace ? bits_.size() / 2 : words_; }

  Words bits_{};
  int size_ = 0, words_ = 0;
};

using KeptViews = BasicViews<std::vector<uint64_t>>;
// For two players and up to 256 values. They lie inside the position, which spares a cache miss.
using SmallViews = BasicViews<std::array<uint64_t, 8>>;

}  // namespace osv
