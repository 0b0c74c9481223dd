// Legal chess moves, generated straight into OpenSpiel's action ids.
//
// Everything here is seen from the mover's side, as the ids are: the mover's pawns go up.
// A square is 8 * rank + file. Each square owns 73 ids: 9 underpromotions, 14 steps along each
// of the file, rank, diagonal and antidiagonal, and 8 knight jumps.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "base/bits.h"

namespace osv::chess {

using Squares = uint64_t;
enum Piece { kKing, kQueen, kRook, kBishop, kKnight, kPawn, kNumPieces };  // In plane order.
enum Line { kFile, kRank, kDiagonal, kAntidiagonal };
enum Castle { kQueenside = 1, kKingside = 2 };

inline constexpr int kIdsPerSquare = 73, kUnderpromotions = 9, kFirstCastle = 4672;
inline constexpr Squares kFileA = 0x0101010101010101, kFileH = kFileA << 7;
inline constexpr Squares kRank1 = 0xff, kRank8 = kRank1 << 56;
inline constexpr int kLineStride[4] = {8, 1, 9, -7};
inline constexpr int kJumps[8] = {-10, 6, -17, 15, -6, 10, -15, 17};
inline constexpr int kUnderpromotionStride[3] = {8, 9, 7};

struct Position {
  std::array<Squares, kNumPieces> pieces;
  Squares ours, theirs;
  Squares en_passant;  // The target square, when one of our pawns stands beside the victim.
  int castles;
};

constexpr Squares Bit(int square) { return Squares{1} << square; }
constexpr Squares Mirror(Squares squares) { return ByteSwap(squares); }
inline constexpr auto kFirstIds = [] {
  std::array<uint16_t, 64> ids{};
  for (int square = 0; square < 64; ++square)
    ids[square] = (square % 8 * 8 + square / 8) * kIdsPerSquare;
  return ids;
}();

inline constexpr auto kLines = [] {
  std::array<std::array<Squares, 4>, 64> lines{};
  for (int from = 0; from < 64; ++from) {
    for (int to = 0; to < 64; ++to) {
      const int dx = to % 8 - from % 8, dy = to / 8 - from / 8;
      if (to == from) continue;
      if (dx == 0) lines[from][kFile] |= Bit(to);
      if (dy == 0) lines[from][kRank] |= Bit(to);
      if (dx == dy) lines[from][kDiagonal] |= Bit(to);
      if (dx == -dy) lines[from][kAntidiagonal] |= Bit(to);
    }
  }
  return lines;
}();

// Indexed by a slider's place in a row of eight, and by the six inner squares of that row.
inline constexpr auto kRowReach = [] {
  std::array<std::array<uint8_t, 64>, 8> reach{};
  for (int file = 0; file < 8; ++file) {
    for (int inner = 0; inner < 64; ++inner) {
      for (int step : {-1, 1}) {
        for (int to = file + step; to >= 0 && to < 8; to += step) {
          reach[file][inner] |= 1 << to;
          if (inner << 1 >> to & 1) break;
        }
      }
    }
  }
  return reach;
}();

// From a slider's place in a row of eight, and squares of that row, to the 14 steps from -7 to 7.
inline constexpr auto kSteps = [] {
  std::array<std::array<uint16_t, 256>, 8> steps{};
  for (int i = 0; i < 2048; ++i) {
    const int centred = i % 256 << (7 - i / 256);
    steps[i / 256][i % 256] = (centred & 0x7f) | centred >> 8 << 7;
  }
  return steps;
}();

// How far each of a square's 73 ids moves the piece.
inline constexpr auto kStrides = [] {
  std::array<int8_t, kIdsPerSquare> strides{};
  int id = 0;
  for (; id < kUnderpromotions; ++id) strides[id] = kUnderpromotionStride[id % 3];
  for (int stride : kLineStride) {
    for (int steps = -7; steps <= 7; ++steps) {
      if (steps) strides[id++] = steps * stride;
    }
  }
  for (int jump : kJumps) strides[id++] = jump;
  return strides;
}();

constexpr Squares Sideways(Squares from) { return (from & ~kFileA) >> 1 | (from & ~kFileH) << 1; }

constexpr Squares KingReach(Squares from) {
  const Squares row = from | Sideways(from);
  return Sideways(from) | row << 8 | row >> 8;
}

constexpr Squares KnightReach(Squares from) {
  const Squares one = Sideways(from);
  const Squares two = (from & ~(kFileA | kFileA << 1)) >> 2 | (from & ~(kFileH | kFileH >> 1)) << 2;
  return one << 16 | one >> 16 | two << 8 | two >> 8;
}

inline constexpr auto kKnightReach = [] {
  std::array<Squares, 64> reach{};
  for (int from = 0; from < 64; ++from) reach[from] = KnightReach(Bit(from));
  return reach;
}();

// A line's squares as a row of eight bits, in the order of their files, or ranks if it is a file.
// The square `from` has place `Place` in it.
constexpr int Place(int from, Line line) { return line == kFile ? from >> 3 : from & 7; }
inline uint64_t Row(Squares squares, int from, Line line) {
  if (line == kRank) return squares >> (from & 56) & 255;
  if (line == kFile) return (squares >> (from & 7) & kFileA) * 0x0102040810204080 >> 56;
  return (squares & kLines[from][line]) * kFileA >> 56;
}

inline Squares LineThrough(int from, Squares other) {
  Squares found = 0;
  for (Squares line : kLines[from]) found |= line & other ? line : 0;
  return found;
}

// Each lane is one direction, up the board or down it. It turns `squares` into all that pieces on
// them reach, which includes the first square that is not `open`.
template <bool kUp>
void Slide(WordLanes& squares, Squares open) {
  const Squares all = ~Squares{0}, east = ~kFileA, west = ~kFileH;
  const WordLanes inside = {all, kUp ? east : west, kUp ? east : west, kUp ? west : east};
  const WordLanes step = {8, 1, 9, 7};
  WordLanes passable = inside & open, stride = step;
  for (int doubling = 0; doubling < 3; ++doubling, stride = stride + stride) {
    squares = squares | (passable & (kUp ? squares << stride : squares >> stride));
    passable = passable & (kUp ? passable << stride : passable >> stride);
  }
  squares = inside & (kUp ? squares << step : squares >> step);
}

// What their pieces do to our king.
struct Threats {
  Squares danger;    // Where it would be attacked.
  Squares checkers;  // Their king is none of these.
  Squares shields;   // The empty squares that lead to a checker, and our pinned pieces.
};

inline Threats FindThreats(const Position& position, Squares occupied) {
  const Squares theirs = position.theirs & occupied, king = position.pieces[kKing] & position.ours;
  const auto their = [&](Piece piece) { return position.pieces[piece] & theirs; };
  const Squares straight = their(kRook) | their(kQueen), askew = their(kBishop) | their(kQueen);
  const WordLanes sliders = {straight, straight, askew, askew};
  WordLanes up = sliders, down = sliders, above = {king, king, king, king}, below = above;
  const Squares open = ~occupied | king;
  Slide<true>(up, open), Slide<true>(above, open);
  Slide<false>(down, open), Slide<false>(below, open);
  const auto merged = [](const WordLanes& lanes) {
    return lanes[0] | lanes[1] | lanes[2] | lanes[3];
  };
  const Squares lines =
      merged((((above & down) | (below & up)) & ~theirs) | ((above | below) & sliders));
  return {merged(up | down) | Sideways(their(kPawn)) >> 8 | KnightReach(their(kKnight)) |
              KingReach(their(kKing)),
          (lines & theirs) | (kKnightReach[std::countr_zero(king)] & their(kKnight)) |
              (Sideways(king) << 8 & their(kPawn)),
          lines & ~theirs};
}

class MoveGenerator {
 public:
  // Sets the bit of each legal action in `legal`, which must be zero.
  MoveGenerator(const Position& position, uint64_t* legal)
      : position_(position),
        legal_(legal),
        occupied_(position.ours | position.theirs),
        king_(std::countr_zero(Ours(kKing))) {
    const auto [danger, checkers, shields] = FindThreats(position, occupied_);
    checkers_ = checkers;
    KingMoves(danger);
    if (checkers & (checkers - 1)) return;
    allowed_ = checkers ? checkers | (shields & ~occupied_) : ~position.ours;
    pinned_ = shields & occupied_;
    PieceMoves();
    PawnMoves(Ours(kPawn) & ~pinned_, allowed_);
    ForEachBit(Ours(kPawn) & pinned_, [&](int from) { PawnMoves(Bit(from), Allowed(from)); });
    EnPassant();
  }

  bool any() const { return any_; }
  bool in_check() const { return checkers_; }

 private:
  Squares Ours(Piece piece) const { return position_.pieces[piece] & position_.ours; }

  Squares Allowed(int from) const {
    return pinned_ & Bit(from) ? allowed_ & LineThrough(king_, Bit(from)) : allowed_;
  }

  void Add(unsigned id) {
    legal_[id / 64] |= uint64_t{1} << id % 64;
    any_ = true;
  }

  // Adds all of a piece's moves at once: `ids` are the 64 that follow its underpromotions.
  void AddAll(int from, uint64_t ids) {
    const unsigned first = kFirstIds[from] + kUnderpromotions;
    legal_[first / 64] |= ids << first % 64;
    legal_[first / 64 + 1] |= ids >> 1 >> (63 - first % 64);
    any_ |= ids != 0;
  }

  // The ids of a slider's moves along one line.
  uint64_t LineIds(int from, Line line, Squares allowed) const {
    const int at = Place(from, line);
    const uint64_t reach = kRowReach[at][Row(occupied_, from, line) >> 1 & 63];
    return uint64_t{kSteps[at][reach & Row(allowed, from, line)]} << 14 * line;
  }
  static uint64_t JumpIds(int from, Squares to) {
    const Squares around = std::rotr(to, from);
    uint64_t ids = 0;
    for (int i = 0; i < 8; ++i) ids |= (around >> (kJumps[i] & 63) & 1) << (56 + i);
    return ids;
  }

  void KingMoves(Squares danger) {
    // For each of the three ranks around a king, the ids of its steps to three squares there.
    static constexpr auto kIds = [] {
      std::array<std::array<uint64_t, 8>, 3> ids{};
      for (int id = 0; id < 56; ++id) {
        if (id % 14 != 6 && id % 14 != 7) continue;
        const int to = kStrides[kUnderpromotions + id] + 9;
        for (int row = 0; row < 8; ++row) ids[to / 8][row] |= uint64_t(row >> to % 8 & 1) << id;
      }
      return ids;
    }();
    const Squares to = std::rotr(KingReach(Bit(king_)) & ~(danger | position_.ours), king_ - 9);
    AddAll(king_, kIds[0][to & 7] | kIds[1][to >> 8 & 7] | kIds[2][to >> 16 & 7]);
    if (!position_.castles) return;
    if (position_.castles & kQueenside && !((occupied_ & 0x0e) | (danger & 0x1c))) {
      Add(kFirstCastle);
    }
    if (position_.castles & kKingside && !((occupied_ & 0x60) | (danger & 0x70))) {
      Add(kFirstCastle + 1);
    }
  }

  void PieceMoves() {
    const Squares straight = Ours(kRook) | Ours(kQueen), askew = Ours(kBishop) | Ours(kQueen);
    ForEachBit(straight | askew, [&](int from) {
      const Squares allowed = Allowed(from);
      const Squares as_rook = allowed & -(straight >> from & 1);
      const Squares as_bishop = allowed & -(askew >> from & 1);
      AddAll(from, LineIds(from, kFile, as_rook) | LineIds(from, kRank, as_rook) |
                       LineIds(from, kDiagonal, as_bishop) |
                       LineIds(from, kAntidiagonal, as_bishop));
    });
    ForEachBit(Ours(kKnight) & ~pinned_,
               [&](int from) { AddAll(from, JumpIds(from, kKnightReach[from] & allowed_)); });
  }

  static constexpr int kPush = 7, kDoublePush = 8, kTakeRight = 35, kTakeLeft = 48;

  void PawnMoves(Squares pawns, Squares allowed) {
    const Squares free = ~occupied_ & allowed, prey = position_.theirs & allowed;
    const Squares push = pawns & free >> 8;
    const Squares leap = pawns & kRank1 << 8 & ~occupied_ >> 8 & free >> 16;
    const Squares right = pawns & ~kFileH & prey >> 9, left = pawns & ~kFileA & prey >> 7;
    const Squares movers = push | leap | right | left;
    ForEachBit(movers, [&](int from) {
      AddAll(from, (push >> from & 1) << kPush | (leap >> from & 1) << kDoublePush |
                       (right >> from & 1) << kTakeRight | (left >> from & 1) << kTakeLeft);
    });
    ForEachBit(movers & kRank8 >> 8, [&](int from) {
      const Squares ways[3] = {push, right, left};
      for (int id = 0; id < kUnderpromotions; ++id) {
        if (ways[id % 3] & Bit(from)) Add(kFirstIds[from] + id);
      }
    });
  }

  // Two pawns leave one rank, so the capture is tried on the board instead of reasoned about.
  void EnPassant() {
    const Squares target = position_.en_passant, victim = target >> 8;
    ForEachBit(Sideways(victim) & Ours(kPawn), [&](int from) {
      if (FindThreats(position_, occupied_ ^ Bit(from) ^ victim ^ target).checkers) return;
      AddAll(from, uint64_t{1} << (Bit(from) < victim ? kTakeRight : kTakeLeft));
    });
  }

  const Position& position_;
  uint64_t* const legal_;
  const Squares occupied_;
  const int king_;
  Squares checkers_ = 0, allowed_ = 0, pinned_ = 0;
  bool any_ = false;
};

}  // namespace osv::chess
