// Shogi on bitboards. Square 9 * y + x is that bit, and player 0 starts at y = 0.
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

constexpr int kRepetitionsToEnd = 4, kPerpetualChecks = 6, kPointsToWin = 28;

Squares Bit(int square) { return Squares{1} << square; }
const Squares kBoard = Bit(kSquares) - 1, kFirstFile = kBoard / 511;

// The `count` ranks furthest from a player.
Squares FarRanks(int player, int count) {
  return (Bit(9 * count) - 1) << (player ? 0 : kSquares - 9 * count);
}

// Whether a square is in the other's camp, where pieces promote.
bool InCamp(int player, int square) { return player ? square < 27 : square >= 54; }

// Where an unpromoted piece could never move again.
Squares DeadEnds(int player, int piece) {
  return FarRanks(player, piece <= kLance ? 1 : piece == kKnight ? 2 : 0);
}

template <class Body>
void ForEachSquare(Squares squares, Body body) {
  for (; squares != 0; squares &= squares - 1) body(LowestBit(squares));
}

// The first four lead to higher squares, and the others are their opposites. Odd ones are diagonal.
constexpr int kUp = 0, kDirections[8][2] = {{0, 1},  {1, 1},   {1, 0},  {-1, 1},
                                            {0, -1}, {-1, -1}, {-1, 0}, {1, -1}};

struct Tables {
  Tables() {
    constexpr unsigned kAsGold = 0b01011111, kAsSilver = 0b10101011, kAsKing = 0xff;
    constexpr unsigned kSteps[kNumPieces] = {1,       0,       0,       kAsSilver, kAsGold,
                                             0,       0,       kAsKing, kAsGold,   kAsGold,
                                             kAsGold, kAsGold, 0,       kAsKing,   kAsKing};
    for (int square = 0; square < kSquares; ++square) {
      const auto at = [&](int dx, int dy) {
        const int x = square % 9 + dx, y = square / 9 + dy;
        return x >= 0 && x < 9 && y >= 0 && y < 9 ? Bit(9 * y + x) : Squares{0};
      };
      for (int direction = 0; direction < 8; ++direction) {
        const auto [dx, dy] = kDirections[direction];
        for (int n = 1; n < 9; ++n) rays[square][direction] |= at(n * dx, n * dy);
        for (int piece = 0; piece < kNumPieces; ++piece) {
          if (!(kSteps[piece] >> direction & 1)) continue;
          steps[0][piece][square] |= at(dx, dy);
          steps[1][piece][square] |= at(dx, -dy);
        }
      }
      steps[0][kKnight][square] = at(-1, 2) | at(1, 2);
      steps[1][kKnight][square] = at(-1, -2) | at(1, -2);
      for (int player : {0, 1}) AddReach(player, square);
      for (int i = 0; i < 35; ++i) nearby[square] |= at(i % 5 - 2, i / 5 - 3);
    }
  }
  void AddReach(int player, int square) {
    for (int piece = 0; piece < kNumPieces; ++piece) {
      Squares& all = reach[player][piece][square] = steps[player][piece][square];
      if (piece == kLance) all |= rays[square][kUp + 4 * player];
      for (int direction = 0; direction < 8; ++direction) {
        if (piece % kPromoted == (direction % 2 ? kBishop : kRook)) all |= rays[square][direction];
      }
    }
  }

  Squares nearby[kSquares] = {};  // From where a step or a jump reaches a square or its neighbours.
  Squares reach[2][kNumPieces][kSquares] = {};  // On an empty board.
  Squares rays[kSquares][8] = {}, steps[2][kNumPieces][kSquares] = {};
};
const Tables kTables;

// Up to the first occupied square, and with it.
Squares Slide(int square, int direction, Squares occupied) {
  const Squares ray = kTables.rays[square][direction], blockers = ray & occupied;
  if (direction < 4) return ray & (blockers ^ (blockers - 1));
  const auto high = static_cast<uint64_t>(blockers >> 64);
  const int nearest =
      high ? 63 + std::bit_width(high) : std::bit_width(static_cast<uint64_t>(blockers) | 1) - 1;
  return ray ^ kTables.rays[nearest][direction];
}

Squares Attacks(int player, int piece, int square, Squares occupied) {
  Squares attacks = kTables.steps[player][piece][square];
  if (piece == kLance) return Slide(square, kUp + 4 * player, occupied);
  if (const int kind = piece % kPromoted; kind == kBishop || kind == kRook) {
    for (int direction = kind == kBishop; direction < 8; direction += 2) {
      attacks |= Slide(square, direction, occupied);
    }
  }
  return attacks;
}

// Keys are added, so that a hand's key follows its counts. The hand counts as square 81.
uint64_t Key(int player, int piece, int square) {
  return Random{uint64_t((square * 2 + player) * kNumPieces + piece)}.Next();
}

struct Position {
  void Toggle(int player, int piece, int square) {
    sides[player] ^= Bit(square);
    pieces[piece] ^= Bit(square);
    key += (sides[player] & Bit(square)) != 0 ? Key(player, piece, square)
                                              : 0 - Key(player, piece, square);
    piece_at[square] = piece;
    if (piece == kKing) kings[player] = square;
  }

  [[OSV_NOINLINE]] void Play(int action) {
    if (action >= kFirstDrop) {
      const int piece = (action - kFirstDrop) / kSquares;
      --hands[mover][piece];
      key -= Key(mover, piece, kSquares);
      Toggle(mover, piece, action % kSquares);
    } else {
      const int from = action / 2 / kSquares, to = action / 2 % kSquares, piece = piece_at[from];
      if ((sides[!mover] & Bit(to)) != 0) {
        const int taken = piece_at[to];
        Toggle(!mover, taken, to);
        ++hands[mover][taken % kPromoted];
        key += Key(mover, taken % kPromoted, kSquares);
      }
      Toggle(mover, piece, from);
      Toggle(mover, piece + action % 2 * kPromoted, to);
    }
    mover = !mover;
    checkers = Attackers(kings[mover], Occupied());
  }

  Squares Occupied() const { return sides[0] | sides[1]; }

  // The pieces of the player who waits that can slide against this direction.
  Squares Sliders(int direction) const {
    Squares sliders =
        direction % 2 ? pieces[kBishop] | pieces[kHorse] : pieces[kRook] | pieces[kDragon];
    if (direction == kUp + 4 * mover) sliders |= pieces[kLance];
    return sliders & sides[!mover];
  }

  // The pieces of the player who waits that attack a square.
  [[OSV_NOINLINE]] Squares Attackers(int square, Squares occupied) const {
    const auto& steps = kTables.steps[mover];
    Squares golds = pieces[kGold], found = 0;
    for (int piece : {kPawn, kLance, kKnight, kSilver}) {
      golds |= pieces[kPromoted + piece];
      found |= steps[piece][square] & pieces[piece];
    }
    found |= steps[kGold][square] & golds;
    found |= steps[kKing][square] & (pieces[kKing] | pieces[kHorse] | pieces[kDragon]);
    for (int direction = 0; direction < 8; ++direction) {
      const Squares sliders = Sliders(direction) & kTables.rays[square][direction];
      if (sliders != 0) found |= sliders & Slide(square, direction, occupied);
    }
    return found & sides[!mover];
  }

  // Where the mover's pieces, other than the king, can go to leave no check.
  Squares Answers() const {
    if (checkers == 0) return kBoard ^ sides[mover];
    if ((checkers & (checkers - 1)) != 0) return 0;
    for (int direction = 0; direction < 8; ++direction) {
      const int king = kings[mover];
      if ((kTables.rays[king][direction] & checkers) != 0) return Slide(king, direction, checkers);
    }
    return checkers;
  }

  // Calls `visit(from, targets)` for each of the mover's pieces.
  template <class Visit>
  void ForEachPiece(Visit visit) const {
    const int king = kings[mover];
    const Squares occupied = Occupied(), answers = Answers();
    Squares pinned = 0, escapes = kTables.steps[mover][kKing][king] & ~sides[mover];
    for (int direction = 0; direction < 8; ++direction) {
      const Squares snipers = Sliders(direction) & kTables.rays[king][direction];
      if (snipers == 0) continue;
      const Squares shield = Slide(king, direction, occupied) & sides[mover];
      if ((Slide(king, direction, occupied ^ shield) & snipers) != 0) pinned |= shield;
    }
    const Squares sliders =
        pieces[kLance] | pieces[kBishop] | pieces[kRook] | pieces[kHorse] | pieces[kDragon];
    ForEachSquare(sides[!mover] & (kTables.nearby[king] | sliders), [&](int from) {
      if ((kTables.reach[!mover][piece_at[from]][from] & escapes) == 0) return;
      escapes &= ~Attacks(!mover, piece_at[from], from, occupied ^ Bit(king));
    });
    visit(king, escapes);
    // The kinds go apart, since a branch on each piece's would often be guessed wrong.
    const Squares others = sides[mover] ^ Bit(king), stepping = others & ~(sliders | pinned);
    ForEachSquare(stepping, [&](int from) {
      visit(from, kTables.steps[mover][piece_at[from]][from] & answers);
    });
    ForEachSquare(others ^ stepping, [&](int from) {
      Squares targets = Attacks(mover, piece_at[from], from, occupied) & answers;
      if ((pinned & Bit(from)) != 0) {
        for (Squares ray : kTables.rays[king]) {
          if ((ray & Bit(from)) != 0) targets &= ray;
        }
      }
      visit(from, targets);
    });
  }

  [[OSV_NOINLINE]] bool PawnMates(int square) const {
    Position next = *this;
    next.Play(kFirstDrop + kPawn * kSquares + square);
    Squares replies = 0;
    next.ForEachPiece([&](int, Squares targets) { replies |= targets; });
    return replies == 0;
  }

  // False if there is no legal action. It is compiled once, and not into each of its callers.
  [[OSV_NOINLINE]] bool MarkActions(uint64_t* legal) const {
    bool any;
    WithBestSimd([&]<class Simd>(Simd) { any = (MarkMoves<Simd>(legal) | MarkDrops(legal)) != 0; });
    return any;
  }

  // These return the squares that the actions lead to.
  // Each target has two actions, without promotion and with. They are set with no loop over them.
  template <class Simd>
  Squares MarkMoves(uint64_t* legal) const {
    Squares any = 0, may_stay[kNumPieces];
    for (int piece = 0; piece < kNumPieces; ++piece) may_stay[piece] = ~DeadEnds(mover, piece);
    const Squares may_promote[] = {0, FarRanks(mover, 3), kBoard};
    ForEachPiece([&](int from, Squares targets) {
      const int piece = piece_at[from];
      const bool promotes = (piece < kKing) & (piece != kGold);
      const Squares plain = targets & may_stay[piece];
      const Squares promoting = targets & may_promote[promotes << InCamp(mover, from)];
      any |= targets;
      const unsigned first = 2 * kSquares * from;
      uint64_t *word = legal + first / 64, carry = 0;
      for (int at = 0; at < kSquares; at += 32) {
        const uint64_t actions = Interleave(Simd{}, static_cast<uint32_t>(plain >> at),
                                            static_cast<uint32_t>(promoting >> at));
        *word++ |= carry | actions << first % 64;
        carry = actions >> 1 >> (63 - first % 64);
      }
      *word |= carry;
    });
    return any;
  }

  Squares MarkDrops(uint64_t* legal) const {
    Squares any = 0;
    const Squares open = Answers() & ~Occupied();
    for (int piece = 0; piece < kInHand; ++piece) {
      if (!hands[mover][piece]) continue;
      Squares targets = open & ~DeadEnds(mover, piece);
      if (piece == kPawn) {
        unsigned files = 0;
        for (int y = 0; y < 9; ++y)
          files |= static_cast<unsigned>((pieces[kPawn] & sides[mover]) >> 9 * y);
        targets &= ~(kFirstFile * (files & 511));
        const Squares check = targets & kTables.steps[!mover][kPawn][kings[!mover]];
        if (check != 0 && PawnMates(LowestBit(check))) targets ^= check;
      }
      any |= targets;
      MarkBits(legal, kFirstDrop + piece * kSquares, targets);
    }
    return any;
  }

  bool HasEntered(int player) const { return InCamp(player, kings[player]); }

  // For the pieces in the hand and in the other's camp.
  [[OSV_NOINLINE]] int Points(int player) const {
    constexpr int kWorth[kPromoted] = {1, 1, 1, 1, 1, 5, 5, 0};
    int points = 0;
    for (int piece = 0; piece < kInHand; ++piece) points += hands[player][piece] * kWorth[piece];
    ForEachSquare(sides[player] & FarRanks(player, 3),
                  [&](int square) { points += kWorth[piece_at[square] % kPromoted]; });
    return points;
  }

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

  [[OSV_NOINLINE]] void Reset() {
    constexpr Piece kBackRank[9] = {kLance, kKnight, kSilver, kGold, kKing,
                                    kGold,  kSilver, kKnight, kLance};
    position_ = {};
    for (int player : {0, 1}) {
      const auto put = [&](int piece, int square) {
        position_.Toggle(player, piece, player ? 80 - square : square);
      };
      for (int x = 0; x < 9; ++x) put(kBackRank[x], x), put(kPawn, 18 + x);
      put(kBishop, 10);
      put(kRook, 16);
    }
    checks_[0] = checks_[1] = 0;
    keys_.clear();
    filter_ = {};
    CountRepetitions();
  }

  void Apply(int action) {
    int& checks = checks_[position_.mover];
    position_.Play(action);
    checks = position_.checkers != 0 ? checks + 1 : 0;
    CountRepetitions();
  }

  void Prefetch(int64_t) const {
    osv::Prefetch(this, sizeof *this);
    osv::Prefetch(keys_.data() + keys_.size());
  }
  int NumActions() const { return kNumActions; }

  int Turn(uint64_t* legal) const {
    const bool is_impasse = position_.HasEntered(0) && position_.HasEntered(1);
    if (repetitions_ >= kRepetitionsToEnd || is_impasse || WinsByEntering()) return kTerminal;
    return position_.MarkActions(legal) ? position_.mover : kTerminal;
  }

  void Rewards(bool over, double* out) const { ZeroSum(over ? Outcome() : 0, out); }

  template <class Writer>
  void Observe(int, Writer& out) const {
    static constexpr uint8_t kPlanes[] = {kKing,
                                          kLance,
                                          kKnight,
                                          kSilver,
                                          kGold,
                                          kPawn,
                                          kBishop,
                                          kRook,
                                          kPromoted + kLance,
                                          kPromoted + kKnight,
                                          kPromoted + kSilver,
                                          kPromoted + kPawn,
                                          kHorse,
                                          kDragon};
    const auto write = [&](Squares squares) {
      out.Bits(static_cast<uint64_t>(squares), 64);
      out.Bits(static_cast<uint64_t>(squares >> 64), kSquares - 64);
    };
    for (size_t plane = 0; plane < 2 * std::size(kPlanes); ++plane) {
      write(position_.pieces[kPlanes[plane / 2]] & position_.sides[1 - plane % 2]);
    }
    write(kBoard ^ position_.Occupied());
    out.Level(repetitions_ - 1, kSquares, 2);
    out.Flag(position_.mover, kSquares);
    for (int player : {1, 0}) {
      for (int count : position_.hands[player]) out.Level(std::min(count, 16), kSquares, 16);
    }
  }

 private:
  [[OSV_NOINLINE]] void CountRepetitions() {
    const uint64_t key = position_.key + position_.mover, bit = uint64_t{1} << key % 64;
    uint64_t& seen = filter_[key / 64 % filter_.size()];
    repetitions_ = 1 + (seen & bit ? static_cast<int>(std::ranges::count(keys_, key)) : 0);
    seen |= bit;
    keys_.push_back(key);
  }

  bool WinsByEntering() const {
    return position_.HasEntered(!position_.mover) &&
           position_.Points(!position_.mover) >= kPointsToWin;
  }

  [[OSV_NOINLINE]] int Outcome() const {
    if (repetitions_ >= kRepetitionsToEnd) {
      return checks_[0] >= kPerpetualChecks ? -1 : checks_[1] >= kPerpetualChecks;
    }
    uint64_t legal[kNumActions / 64 + 1] = {};
    return WinsByEntering() || !position_.MarkActions(legal) ? 2 * position_.mover - 1 : 0;
  }

  Position position_{};
  int repetitions_ = 1;
  int checks_[2] = {};  // How many each player has given in a row.
  // Any position can come back, so all are kept. A clear bit in the filter spares the search.
  std::vector<uint64_t> keys_;
  std::array<uint64_t, 64> filter_ = {};
};

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Shogi>("shogi");

}  // namespace osv::shogi
