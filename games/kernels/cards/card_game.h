// What all the card games in this folder share: sets of cards, and views of zeros and ones.
#pragma once

#include "kernels/kernel.h"

namespace osv::cards {

// A card's bit is its action.
using Cards = uint64_t;

// A tensor that is filled one field after another. Some of OpenSpiel's indices stray into the
// field beside theirs, and so may these. One just past the tensor's end is left out.
class View {
 public:
  static constexpr int kMostValues = 5'200;

  explicit View(int size) : size_(size) { std::fill_n(words_, size / 64 + 2, 0); }

  // Counts from the start of the present field.
  void Set(int index) {
    const unsigned at = field_ + index;
    words_[at / 64] |= Bit(at % 64);
  }
  void Skip(int width) { field_ += width; }
  void OneHot(int index, int width) {
    Set(index);
    Skip(width);
  }
  void Bits(uint64_t bits, int width) {
    words_[field_ / 64] |= bits << field_ % 64;
    words_[field_ / 64 + 1] |= bits >> 1 >> (63 - field_ % 64);
    Skip(width);
  }

  template <class Writer>
  void Write(Writer& out) const {
    out.Plane(words_, size_);
  }

 private:
  uint64_t words_[kMostValues / 64 + 2];
  int size_;
  unsigned field_ = 0;
};

// `Game` has `Show(player)`, which returns a View, and `Score(out)` for a game that is over. Those
// are compiled once, where the members of Rules are compiled into every loop that calls them.
template <class Game>
struct CardGame : EvenChance<Game> {
  using Move = uint8_t;
  static constexpr bool kHasSecrets = true;

  void Rewards(bool over, double* out) const {
    std::fill_n(out, game().Players(), 0);
    if (over) game().Score(out);
  }
  template <class Writer>
  void Observe(int player, Writer& out) const {
    game().Show(player).Write(out);
  }
  int Players() const { return Game::kPlayers; }

 private:
  const Game& game() const { return static_cast<const Game&>(*this); }
};

}  // namespace osv::cards
