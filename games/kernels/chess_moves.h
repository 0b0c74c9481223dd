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
constexpr int FirstId(int square) { return (square % 8 * 8 + square / 8) * kIdsPerSquare; }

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

// Indexed by the slider's file and by the six inner squares of its rank.
inline constexpr auto kRankReach = [] {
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

inline Squares Sideways(Squares from) { return (from & ~kFileA) >> 1 | (from & ~kFileH) << 1; }

inline Squares KingReach(Squares from) {
  const Squares row = from | Sideways(from);
  return Sideways(from) | row << 8 | row >> 8;
}

inline Squares KnightReach(Squares from) {
  const Squares one = Sideways(from);
  const Squares two = (from & ~(kFileA | kFileA << 1)) >> 2 | (from & ~(kFileH | kFileH >> 1)) << 2;
  return one << 16 | one >> 16 | two << 8 | two >> 8;
}

// Subtraction borrows up to the first blocker; mirroring the board does the same downwards.
inline Squares Slide(int from, Line line, Squares occupied) {
  const Squares mask = kLines[from][line], blockers = occupied & mask;
  return ((blockers - Bit(from)) ^ Mirror(Mirror(blockers) - Bit(from ^ 56))) & mask;
}

inline Squares RookReach(int from, Squares occupied) {
  const int row = from & 56;
  return Slide(from, kFile, occupied) | Squares{kRankReach[from & 7][occupied >> (row + 1) & 63]}
                                            << row;
}

inline Squares BishopReach(int from, Squares occupied) {
  return Slide(from, kDiagonal, occupied) | Slide(from, kAntidiagonal, occupied);
}

inline Squares LineThrough(int from, Squares other) {
  Squares found = 0;
  for (Squares line : kLines[from]) found |= line & other ? line : 0;
  return found;
}

inline Squares Between(int a, int b) {
  return LineThrough(a, Bit(b)) & ((Bit(a) - 1) ^ (Bit(b) - 1)) & ~Bit(b);
}

inline Squares Attackers(const Position& position, int square, Squares occupied) {
  const auto& pieces = position.pieces;
  return position.theirs & occupied &
         ((RookReach(square, occupied) & (pieces[kRook] | pieces[kQueen])) |
          (BishopReach(square, occupied) & (pieces[kBishop] | pieces[kQueen])) |
          (KnightReach(Bit(square)) & pieces[kKnight]) | (KingReach(Bit(square)) & pieces[kKing]) |
          (Sideways(Bit(square)) << 8 & pieces[kPawn]));
}

class MoveGenerator {
 public:
  // Sets the bit of each legal action in `legal`, which must be zero.
  MoveGenerator(const Position& position, uint64_t* legal)
      : position_(position),
        legal_(legal),
        occupied_(position.ours | position.theirs),
        king_(std::countr_zero(Ours(kKing))),
        checkers_(Attackers(position, king_, occupied_)) {
    KingMoves();
    if (checkers_ & (checkers_ - 1)) return;
    allowed_ = checkers_ ? checkers_ | Between(king_, std::countr_zero(checkers_)) : ~position.ours;
    FindPins();
    PieceMoves();
    PawnMoves(Ours(kPawn) & ~pinned_, allowed_);
    ForEachBit(Ours(kPawn) & pinned_, [&](int from) { PawnMoves(Bit(from), Allowed(from)); });
    EnPassant();
  }

  bool any() const { return any_; }
  bool in_check() const { return checkers_; }

 private:
  Squares Ours(Piece piece) const { return position_.pieces[piece] & position_.ours; }
  Squares Theirs(Piece piece) const { return position_.pieces[piece] & position_.theirs; }

  Squares Allowed(int from) const {
    return pinned_ & Bit(from) ? allowed_ & LineThrough(king_, Bit(from)) : allowed_;
  }

  void Add(unsigned id) {
    legal_[id / 64] |= uint64_t{1} << id % 64;
    any_ = true;
  }

  // Adds all of a piece's moves at once: `ids` are the 64 that follow its underpromotions.
  void AddAll(int from, uint64_t ids) {
    const unsigned first = FirstId(from) + kUnderpromotions;
    legal_[first / 64] |= ids << first % 64;
    legal_[first / 64 + 1] |= ids >> 1 >> (63 - first % 64);
    any_ |= ids != 0;
  }

  // From eight squares in a row to the 14 steps, -7 to 7, of a piece on square `at` of them.
  static uint64_t Steps(uint64_t row, int at, Line line) {
    const uint64_t centred = row << (7 - at);
    return ((centred & 0x7f) | (centred >> 8 << 7)) << 14 * line;
  }
  static uint64_t StraightIds(int from, Squares to) {
    const int file = from & 7, rank = from >> 3;
    return Steps((to >> file & kFileA) * 0x0102040810204080 >> 56, rank, kFile) |
           Steps(to >> 8 * rank & 0xff, file, kRank);
  }
  static uint64_t DiagonalIds(int from, Squares to) {
    return Steps((to & kLines[from][kDiagonal]) * kFileA >> 56, from & 7, kDiagonal) |
           Steps((to & kLines[from][kAntidiagonal]) * kFileA >> 56, from & 7, kAntidiagonal);
  }
  static uint64_t JumpIds(int from, Squares to) {
    const Squares around = std::rotr(to, from);
    uint64_t ids = 0;
    for (int i = 0; i < 8; ++i) ids |= (around >> (kJumps[i] & 63) & 1) << (56 + i);
    return ids;
  }

  void KingMoves() {
    const Squares through_king = occupied_ ^ Bit(king_);
    Squares danger =
        Sideways(Theirs(kPawn)) >> 8 | KnightReach(Theirs(kKnight)) | KingReach(Theirs(kKing));
    ForEachBit(Theirs(kRook) | Theirs(kQueen),
               [&](int s) { danger |= RookReach(s, through_king); });
    ForEachBit(Theirs(kBishop) | Theirs(kQueen),
               [&](int s) { danger |= BishopReach(s, through_king); });
    const Squares to = KingReach(Bit(king_)) & ~(danger | position_.ours);
    AddAll(king_, StraightIds(king_, to) | DiagonalIds(king_, to));
    if (position_.castles & kQueenside && !((occupied_ & 0x0e) | (danger & 0x1c))) {
      Add(kFirstCastle);
    }
    if (position_.castles & kKingside && !((occupied_ & 0x60) | (danger & 0x70))) {
      Add(kFirstCastle + 1);
    }
  }

  void FindPins() {
    const Squares snipers =
        (RookReach(king_, position_.theirs) & (Theirs(kRook) | Theirs(kQueen))) |
        (BishopReach(king_, position_.theirs) & (Theirs(kBishop) | Theirs(kQueen)));
    ForEachBit(snipers, [&](int sniper) {
      const Squares shield = Between(king_, sniper) & occupied_;
      if (!(shield & (shield - 1))) pinned_ |= shield;
    });
  }

  void PieceMoves() {
    ForEachBit(Ours(kRook) | Ours(kQueen), [&](int from) {
      AddAll(from, StraightIds(from, RookReach(from, occupied_) & Allowed(from)));
    });
    ForEachBit(Ours(kBishop) | Ours(kQueen), [&](int from) {
      AddAll(from, DiagonalIds(from, BishopReach(from, occupied_) & Allowed(from)));
    });
    ForEachBit(Ours(kKnight) & ~pinned_,
               [&](int from) { AddAll(from, JumpIds(from, KnightReach(Bit(from)) & allowed_)); });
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
        if (ways[id % 3] & Bit(from)) Add(FirstId(from) + id);
      }
    });
  }

  // Two pawns leave one rank, so the capture is tried on the board instead of reasoned about.
  void EnPassant() {
    const Squares target = position_.en_passant, victim = target >> 8;
    ForEachBit(Sideways(victim) & Ours(kPawn), [&](int from) {
      if (Attackers(position_, king_, occupied_ ^ Bit(from) ^ victim ^ target)) return;
      AddAll(from, uint64_t{1} << (Bit(from) < victim ? kTakeRight : kTakeLeft));
    });
  }

  const Position& position_;
  uint64_t* const legal_;
  const Squares occupied_;
  const int king_;
  const Squares checkers_;
  Squares allowed_ = 0, pinned_ = 0;
  bool any_ = false;
};

}  // namespace osv::chess
