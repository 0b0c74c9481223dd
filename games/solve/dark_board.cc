// The walk follows only the order in which stones are placed, and in the abrupt forms the turns
// that are lost. Given that order, where one player tried in vain does not depend on where the
// other did. So it carries a list of each player's possible tries, and never pairs the two lists.
#include <algorithm>
#include <array>
#include <bit>

#include "solve/sequence_form.h"

namespace osv::solve {
namespace {

using Cells = uint32_t;

// A player's cells in the order of its tries: four bits each, which hold the cell plus one. Nobody
// moves after a ninth try, so that one may overflow.
using Tries = uint32_t;

// One way in which a player may have got here.
struct Past {
  uint32_t slot;  // Of its last try. Once it is to move: the first slot of its state.
  Tries tries;
  uint16_t tried;
  bool has_failed;
};
using Pasts = std::vector<Past>;

int Below(Cells cells, int cell) { return std::popcount(cells & ((1u << cell) - 1)); }

Past After(const Past& past, int cell, bool has_failed) {
  return {past.slot + Below(~Cells{past.tried}, cell), past.tries << 4 | (cell + 1),
          static_cast<uint16_t>(past.tried | 1 << cell), has_failed};
}

// A history that is being played out.
struct Position {
  Cells stones[2] = {}, tried[2] = {};
  int mover = 0;

  // True if the try fails.
  bool Try(int cell, bool is_abrupt) {
    const bool has_failed = stones[1 - mover] >> cell & 1;
    tried[mover] |= 1u << cell;
    if (!has_failed) stones[mover] |= 1u << cell;
    if (is_abrupt || !has_failed) mover = 1 - mover;
    return has_failed;
  }
};

// `enter(seat, past, other's past)` gives the first slot of the state in which that seat moves.
// `end(seat, its pasts, other's pasts)` hears that the seat has won.
template <class Enter, class End>
class Walk {
 public:
  Walk(const DarkBoard& board, Enter enter, End end, Progress& progress)
      : board_(board), enter_(enter), end_(end), progress_(progress) {}

  // Returns how many steps it took.
  size_t Run(const Past& first, const Past& second) {
    Visit(0, 0, 0, {first}, {second});
    return steps_;
  }

 private:
  void Visit(int depth, Cells own, Cells theirs, const Pasts& arriving, const Pasts& others) {
    const int seat = depth % 2;
    Pasts &moving = moving_[depth], &moved = moved_[depth];
    const auto add_failures = [&](Past past, Pasts& out) {
      for (Cells left = theirs & ~past.tried; left; left &= left - 1) {
        out.push_back(After(past, std::countr_zero(left), true));
      }
    };
    moving = arriving;
    for (size_t i = 0; i < moving.size(); ++i) {
      moving[i].slot = enter_(seat, moving[i], others[0]);
      if (!board_.is_abrupt) add_failures(moving[i], moving);
    }
    steps_ += moving.size();
    progress_.Add(moving.size());

    const Cells empty = ((1u << board_.cells) - 1) & ~(own | theirs);
    for (Cells left = empty; left; left &= left - 1) {
      const int cell = std::countr_zero(left);
      const Cells grown = own | 1u << cell;
      moved.resize(moving.size());
      for (size_t i = 0; i < moving.size(); ++i) moved[i] = After(moving[i], cell, false);
      if (board_.wins[seat][grown]) {
        end_(seat, moved, others);
      } else if (!std::has_single_bit(empty)) {  // A draw adds nothing.
        Visit(depth + 1, theirs, grown, others, moved);
      }
    }
    if (!board_.is_abrupt) return;
    moved.clear();
    for (const Past& past : moving) add_failures(past, moved);
    if (!moved.empty()) Visit(depth + 1, theirs, own, others, moved);
  }

  const DarkBoard& board_;
  Enter enter_;
  End end_;
  Progress& progress_;
  std::array<Pasts, 2 * DarkBoard::kMostCells> moving_, moved_;
  size_t steps_ = 0;
};

class DarkSolver final : public SequenceForm {
 public:
  DarkSolver(DarkBoard board, Progress& progress) : board_(std::move(board)) {
    const auto enter = [&](int seat, const Past& past, const Past& other) {
      if (const uint32_t known = Next(*this, past); known != kUnseen) return known;
      const uint32_t first = NumSlots();
      Next(*this, past) = first;
      AddState(board_.cells - std::popcount(past.tried), past.slot);
      tries_.push_back({seat ? other.tries : past.tries, seat ? past.tries : other.tries});
      next_.resize(NumSlots(), {kUnseen, kUnseen});
      return first;
    };
    const auto end = [](int, const Pasts&, const Pasts&) {};
    steps_ = Walk(board_, enter, end, progress).Run(First(0), First(1));
  }

  size_t NumSteps() const override { return steps_; }

  void Describe(size_t state, Decision& out) const override {
    std::array<Tries, 2> left = tries_[state];
    Position position;
    out.history.clear();
    while (Tries tries = left[position.mover]) {
      const int shift = (std::bit_width(tries) - 1) & ~3, cell = (tries >> shift) - 1;
      left[position.mover] &= (1u << shift) - 1;
      position.Try(cell, board_.is_abrupt);
      out.history.push_back(cell);
    }
    out.seat = position.mover;
    out.legal.clear();
    for (int cell = 0; cell < board_.cells; ++cell) {
      if (!(position.tried[out.seat] >> cell & 1)) out.legal.push_back(cell);
    }
  }

  size_t Find(std::span<const int64_t> history) const override {
    Past pasts[2] = {First(0), First(1)};
    Position position;
    for (int64_t move : history) {
      const int cell = static_cast<int>(move);
      Past& past = pasts[position.mover];
      past.slot = Next(*this, past);
      RequireKnown(past.slot != kUnseen && cell >= 0 && cell < board_.cells &&
                   !(past.tried >> cell & 1));
      past = After(past, cell, position.Try(cell, board_.is_abrupt));
    }
    const uint32_t first = Next(*this, pasts[position.mover]);
    RequireKnown(first != kUnseen);
    return std::ranges::lower_bound(first_slots_, first) - first_slots_.begin();
  }

 private:
  static constexpr uint32_t kUnseen = ~uint32_t{0};
  static Past First(int seat) { return {Start(seat), 0, 0, false}; }

  template <class Self>
  static auto Next(Self& self, const Past& past) -> decltype(self.openings_[0]) {
    if (IsStart(past.slot)) return self.openings_[past.slot == Start(1)];
    return self.next_[past.slot][past.has_failed];
  }

  void SumEndings(std::span<const double> reach, std::span<double> gains,
                  Progress& progress) const override {
    const auto enter = [&](int, const Past& past, const Past&) { return Next(*this, past); };
    const auto end = [&](int, const Pasts& winners, const Pasts& losers) {
      double winning = 0, losing = 0;
      for (const Past& past : losers) losing += reach[past.slot];
      for (const Past& past : winners) winning += reach[past.slot], gains[past.slot] += losing;
      for (const Past& past : losers) gains[past.slot] -= winning;
    };
    Walk(board_, enter, end, progress).Run(First(0), First(1));
  }

  DarkBoard board_;
  size_t steps_ = 0;
  std::vector<std::array<Tries, 2>> tries_;  // Both seats', in one history of each state.
  // The first slot of a player's next state: at the start, and after a slot's try holds or fails.
  std::array<uint32_t, 2> openings_{kUnseen, kUnseen};
  std::vector<std::array<uint32_t, 2>> next_;
};

}  // namespace

std::unique_ptr<Solver> ListDarkBoard(DarkBoard board, Progress& progress) {
  return std::make_unique<DarkSolver>(std::move(board), progress);
}

}  // namespace osv::solve
