// The compiled twin of `Board` in open_spiel_vec/_tuned/go/board.py, which names the planes.
#include "python/common.h"

namespace osv::go_board {
namespace {

// With a rim round it, so that every point has four neighbours.
class Board {
 public:
  static constexpr int kPlanes = 15, kLargest = 25;

  explicit Board(int size) : size_(size), width_(size + 2), sides_{1, width_, -1, -width_} {
    stones_.fill(kRim);
  }

  void Read(const int8_t* stones, float* planes, int64_t* groups) {
    ForPoints([&](int at, int point) {
      stones_[at] = (stones[point] > 0) - (stones[point] < 0);
      group_of_[at] = counted_for_[at] = -1;
    });
    ForPoints([&](int at, int point) {
      if (group_of_[at] < 0) FindGroup(at, point);
    });
    ForPoints([&](int at, int point) {
      WritePoint(at, planes + point * kPlanes);
      groups[point] = group_of_[at];
    });
  }

 private:
  static constexpr int kRim = 2, kRoom = (kLargest + 2) * (kLargest + 2);
  struct Group {
    int size = 0, liberties = 0, sum_of_liberties = 0;
    bool touches[4] = {};  // By stone, counted from -1.
  };

  // From the highest down, since a group is named by its highest point.
  template <class Visit>
  void ForPoints(Visit visit) const {
    for (int row = size_; row--;) {
      for (int column = size_; column--;) {
        visit((row + 1) * width_ + column + 1, row * size_ + column);
      }
    }
  }

  void FindGroup(int first, int name) {
    Group group;
    int members[kRoom];
    group_of_[members[group.size++] = first] = name;
    for (int i = 0; i < group.size; ++i) {
      for (int side : sides_) {
        const int next = members[i] + side;
        group.touches[stones_[next] + 1] = true;
        if (stones_[next] == stones_[first]) {
          if (group_of_[next] < 0) group_of_[members[group.size++] = next] = name;
        } else if (!stones_[next] && std::exchange(counted_for_[next], name) != name) {
          ++group.liberties, group.sum_of_liberties += next;
        }
      }
    }
    groups_[name] = group;
  }

  struct Play {
    bool captures = false, is_safe = false, is_eye = true;
  };
  Play Try(int at, int colour) const {
    Play play;
    int first_liberty = 0, flaws = 0;
    bool is_edge = false;
    for (int i = 0; i < 4; ++i) {
      const int next = at + sides_[i], stone = stones_[next];
      flaws += stones_[next + sides_[(i + 1) % 4]] == -colour;
      is_edge |= stone == kRim;
      if (stone == kRim) continue;
      const Group& group = groups_[group_of_[next]];
      play.is_eye &= stone == colour && group.liberties != 1;
      play.captures |= stone == -colour && group.liberties == 1;
      play.is_safe |= stone == colour && group.liberties > 2;
      if (stone && (stone != colour || group.liberties != 2)) continue;
      const int liberty = stone ? group.sum_of_liberties - at : next;
      if (!first_liberty) first_liberty = liberty;
      play.is_safe |= liberty != first_liberty;
    }
    play.is_safe |= play.captures;
    play.is_eye &= flaws + is_edge < 2;
    return play;
  }

  void WritePoint(int at, float* planes) const {
    std::fill_n(planes, kPlanes, 0);
    const Group& group = groups_[group_of_[at]];
    if (const int stone = stones_[at]) {
      float* own = planes + (stone < 0);
      own[0] = 1;
      for (int most : {1, 2, 3}) own[2 * most] = group.liberties <= most;
      planes[8] = stone * std::min(group.size - 1, 2);
      return;
    }
    const Play ours = Try(at, 1), theirs = Try(at, -1);
    planes[9] = 1;
    planes[10] = group.touches[2] - group.touches[0];
    planes[11] = ours.is_eye - theirs.is_eye;
    planes[12] = ours.captures;
    planes[13] = !ours.is_safe;
    planes[14] = !theirs.is_safe;
  }

  const int size_, width_, sides_[4];
  std::array<int, kRoom> stones_, group_of_, counted_for_;
  std::array<Group, kRoom> groups_;
};

py::tuple ReadBoards(const Array<int8_t>& stones, int size) {
  const py::ssize_t points = size * size;
  Require(size > 0 && size <= Board::kLargest && stones.ndim() == 2 && stones.shape(1) == points,
          "the stones do not fit the board");
  const py::ssize_t count = stones.shape(0);
  Array<float> planes({count, points, py::ssize_t{Board::kPlanes}});
  Array<int64_t> groups({count, points});
  Board board(size);
  for (py::ssize_t i = 0; i < count; ++i) {
    board.Read(stones.data(i), planes.mutable_data(i), groups.mutable_data(i));
  }
  return py::make_tuple(planes, groups);
}

}  // namespace
}  // namespace osv::go_board

void osv::BindGoBoard(py::module_& module) { module.def("read_go_boards", &go_board::ReadBoards); }
