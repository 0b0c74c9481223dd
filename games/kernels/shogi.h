// Shogi on bitboards. Square 9 * y + x is that bit, and player 0 starts at y = 0.
#pragma once

#include "kernels/kernel.h"

namespace osv::shogi {

using Squares = Uint128;
inline constexpr int kSquares = 81, kFirstDrop = 2 * kSquares * kSquares;

// The first seven can be held in the hand, in the order of their drops' ids.
enum Piece : uint8_t {
  kPawn,
  kLance,
  kKnight,
  kSilver,
  kGold,
  kBishop,
  kRook,
  kKing,
  kPromoted,  // Added to any piece but a gold or a king.
  kHorse = kPromoted + kBishop,
  kDragon,
  kNumPieces
};
inline constexpr int kInHand = kKing, kNumActions = kFirstDrop + kInHand * kSquares;

struct Position {
  void Toggle(int player, int piece, int square);
  void Play(int action);
  Squares Occupied() const { return sides[0] | sides[1]; }
  // The pieces of the player who waits that attack a square.
  Squares Attackers(int square, Squares occupied) const;
  // Where the mover's pieces, other than the king, can go to leave no check.
  Squares Answers() const;
  // Calls `visit(from, targets)` for each of the mover's pieces.
  template <class Visit>
  void ForEachPiece(Visit visit) const;
  bool PawnMates(int square) const;
  bool MarkActions(uint64_t* legal) const;
  // These return the squares that the actions lead to.
  template <class Simd>
  Squares MarkMoves(uint64_t* legal) const;
  Squares MarkDrops(uint64_t* legal) const;
  bool HasEntered(int player) const;
  int Points(int player) const;

  Squares sides[2], pieces[kNumPieces];
  Squares checkers;
  uint64_t key;  // Of the board and the hands.
  uint8_t piece_at[kSquares], hands[2][kInHand], kings[2], mover;
};

class Shogi {
 public:
  using Move = uint16_t;
  static constexpr int kPlayers = 2;
  struct Config {};
  static std::optional<Config> Configure(const Parameters&) { return Config{}; }

  explicit Shogi(const Config&) {}
  void Reset();
  void Apply(int action);
  void Prefetch(int64_t) const {
    osv::Prefetch(this, sizeof *this);
    osv::Prefetch(keys_.data() + keys_.size());
  }
  int NumActions() const { return kNumActions; }
  int Turn(uint64_t* legal) const;
  void Rewards(bool over, double* out) const { ZeroSum(over ? Outcome() : 0, out); }
  template <class Writer>
  void Observe(int player, Writer& out) const;

 private:
  void CountRepetitions();
  bool WinsByEntering() const;
  int Outcome() const;

  Position position_{};
  int repetitions_ = 1;
  int checks_[2] = {};  // How many each player has given in a row.
  // Any position can come back, so all are kept. A clear bit in the filter spares the search.
  std::vector<uint64_t> keys_;
  std::array<uint64_t, 64> filter_ = {};
};

}  // namespace osv::shogi
