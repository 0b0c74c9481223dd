// Each player's tensor of zeros and ones, for games where a move changes only a few of its values.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

namespace osv {

class KeptViews {
 public:
  // Past this many values in a view, a game goes to the bridge.
  static constexpr int kMostValues = 1 << 24;

  KeptViews() = default;
  KeptViews(int players, int size)
      : bits_(players * ((size + 63) / 64)), size_(size), words_((size + 63) / 64) {}

  // Takes the values of views of the same size.
  void Assign(const KeptViews& other) {
    std::memcpy(bits_.data(), other.bits_.data(), bits_.size() * sizeof(uint64_t));
  }
  void Flip(int player, unsigned at) { bits_[player * words_ + at / 64] ^= uint64_t{1} << at % 64; }
  void FlipForAll(unsigned at) {
    for (size_t word = at / 64; word < bits_.size(); word += words_) {
      bits_[word] ^= uint64_t{1} << at % 64;
    }
  }
  template <class Writer>
  void Write(int player, Writer& out) const {
    out.Plane(&bits_[player * words_], size_);
  }

 private:
  std::vector<uint64_t> bits_;
  int size_ = 0, words_ = 0;
};

}  // namespace osv
