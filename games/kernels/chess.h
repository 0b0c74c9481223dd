// Standard chess on bitboards.
#pragma once

#include "kernels/chess_moves.h"
#include "kernels/kernel.h"

namespace osv::chess {

class Chess {
 public:
  using Move = uint16_t;
  static constexpr int kPlayers = 2;
  struct Config {};
  static std::optional<Config> Configure(const Parameters& parameters);

  explicit Chess(const Config&) {}
  void Reset();
  // False for a FEN that no standard game could reach in a way that matters to the move generator.
  bool Load(const Root& root);
  void Apply(int action);
  void Prefetch(int64_t) const { osv::Prefetch(keys_[!mover_] + num_keys_[!mover_]); }
  int NumActions() const { return kFirstCastle + 2; }
  int Turn(uint64_t* legal) const;
  int Mover() const;
  void Rewards(bool over, double* out) const { ZeroSum(over ? Outcome() : 0, out); }
  template <class Writer>
  void Observe(int player, Writer& out) const;

 private:
  static constexpr int kBlack = 0, kWhite = 1, kDrawClock = 100;

  bool LoadPieces(const std::string& placement);
  bool LoadCastles(const std::string& rights);
  bool LoadEnPassant(const std::string& square);
  Position SeenBy(int colour) const;
  int PieceAt(int square) const;
  void Toggle(int colour, int piece, int square);
  void Castle(bool kingside);
  void MovePiece(int action);
  void CountRepetitions();
  bool IsDead() const;
  bool HasMove() const;
  int Outcome() const;

  std::array<Squares, kNumPieces> pieces_ = {};
  Squares colours_[2] = {};
  Squares castling_rooks_ = 0;
  Squares en_passant_ = 0;
  uint64_t pieces_key_ = 0;
  int mover_ = kWhite, clock_ = 0, repetitions_ = 1;
  // The positions since the last capture or pawn move, apart for each side to move.
  int num_keys_[2] = {};
  uint64_t filter_[4] = {};  // Two bits of each key. A clear one spares the search.
  uint64_t keys_[2][kDrawClock / 2 + 1] = {};
};

}  // namespace osv::chess
