#include "kernels/chess.h"

#include <cctype>
#include <sstream>

namespace osv::chess {
namespace {

constexpr Squares kDarkSquares = 0xaa55aa55aa55aa55;
constexpr Piece kUnderpromotedTo[3] = {kRook, kBishop, kKnight};

constexpr auto kPieceKeys = [] {
  std::array<uint64_t, 2 * kNumPieces * 64> keys{};
  Random random{1};
  for (uint64_t& key : keys) key = random.Next();
  return keys;
}();

}  // namespace

std::optional<Chess::Config> Chess::Configure(const Parameters& parameters) {
  if (parameters.at("chess960")) return std::nullopt;
  return Config{};
}

void Chess::Reset() {
  static const Chess kOpening = [] {
    Chess opening{Config{}};
    opening.Load({"rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"});
    return opening;
  }();
  *this = kOpening;
}

[[OSV_NOINLINE]] bool Chess::Load(const Root& root) {
  *this = Chess(Config{});
  std::string placement, side, rights, en_passant;
  std::istringstream fields(root.text);
  fields >> placement >> side >> rights >> en_passant;
  if (!fields.eof() && !(fields >> clock_)) return false;
  mover_ = side == "w" ? kWhite : kBlack;
  if (clock_ < 0 || !LoadPieces(placement) || !LoadCastles(rights) || !LoadEnPassant(en_passant)) {
    return false;
  }
  CountRepetitions();
  const Position waiting = SeenBy(!mover_);
  const Squares king = waiting.pieces[kKing] & waiting.ours;
  return !(FindThreats(waiting, waiting.ours | waiting.theirs).danger & king);
}

bool Chess::LoadPieces(const std::string& placement) {
  int rank = 7, file = 0;
  for (unsigned char letter : placement) {
    if (letter == '/') {
      --rank;
      file = 0;
    } else if (std::isdigit(letter)) {
      file += letter - '0';
    } else {
      const size_t piece = std::string_view("kqrbnp").find(std::tolower(letter));
      if (piece == std::string_view::npos || rank < 0 || file > 7) return false;
      Toggle(std::isupper(letter) ? kWhite : kBlack, piece, 8 * rank + file++);
    }
  }
  return std::has_single_bit(pieces_[kKing] & colours_[kWhite]) &&
         std::has_single_bit(pieces_[kKing] & colours_[kBlack]) &&
         !(pieces_[kPawn] & (kRank1 | kRank8));
}

bool Chess::LoadCastles(const std::string& rights) {
  if (rights == "-") return true;
  for (char letter : rights) {
    const size_t right = std::string_view("qkQK").find(letter);
    if (right == std::string_view::npos) return false;
    const int colour = right / 2, home = colour == kWhite ? 0 : 56;
    const Squares corner = Bit(home + right % 2 * 7);
    const Squares wing = Squares{right % 2 ? 0xe0u : 0x0fu} << home;
    if ((pieces_[kKing] & colours_[colour]) != Bit(home + 4)) return false;
    if ((pieces_[kRook] & colours_[colour] & wing) != corner) return false;
    castling_rooks_ |= corner;
  }
  return true;
}

bool Chess::LoadEnPassant(const std::string& square) {
  if (square == "-") return true;
  const bool white = mover_ == kWhite;
  if (square.size() != 2 || square[0] < 'a' || square[0] > 'h') return false;
  if (square[1] != (white ? '6' : '3')) return false;
  const Squares target = Bit(8 * (square[1] - '1') + square[0] - 'a');
  const Squares victim = white ? target >> 8 : target << 8;
  if (Sideways(victim) & pieces_[kPawn] & colours_[mover_]) en_passant_ = target;
  return (victim & pieces_[kPawn] & colours_[!mover_]) && !(target & (colours_[0] | colours_[1]));
}

Position Chess::SeenBy(int colour) const {
  const Squares if_black = -Squares{colour == kBlack};  // A branch would be a guess in a block.
  const auto seen = [&](Squares squares) {
    return squares ^ ((squares ^ Mirror(squares)) & if_black);
  };
  Position position;
  for (int piece = 0; piece < kNumPieces; ++piece) position.pieces[piece] = seen(pieces_[piece]);
  position.ours = seen(colours_[colour]);
  position.theirs = seen(colours_[!colour]);
  position.en_passant = seen(en_passant_);
  const Squares rooks = seen(castling_rooks_);
  position.castles = (rooks & Bit(0) ? kQueenside : 0) | (rooks & Bit(7) ? kKingside : 0);
  return position;
}

int Chess::PieceAt(int square) const {
  int found = 0;
  for (int piece = 1; piece < kNumPieces; ++piece) found += piece * (pieces_[piece] >> square & 1);
  return found;
}

void Chess::Toggle(int colour, int piece, int square) {
  pieces_[piece] ^= Bit(square);
  colours_[colour] ^= Bit(square);
  pieces_key_ ^= kPieceKeys[(colour * kNumPieces + piece) * 64 + square];
}

void Chess::Apply(int action) {
  ++clock_;
  if (action >= kFirstCastle) {
    Castle(action > kFirstCastle);
  } else {
    MovePiece(action);
  }
  for (int& count : num_keys_) count = Select(clock_, count, 0);
  for (uint64_t& word : filter_) word &= -uint64_t{clock_ != 0};
  mover_ = !mover_;
  CountRepetitions();
}

void Chess::Castle(bool kingside) {
  const int home = mover_ == kWhite ? 0 : 56;
  Toggle(mover_, kKing, home + 4);
  Toggle(mover_, kKing, home + (kingside ? 6 : 2));
  Toggle(mover_, kRook, home + (kingside ? 7 : 0));
  Toggle(mover_, kRook, home + (kingside ? 5 : 3));
  castling_rooks_ &= ~(kRank1 << home);
  en_passant_ = 0;
}

void Chess::MovePiece(int action) {
  const int home = mover_ == kWhite ? 0 : 56;
  const unsigned origin = unsigned(action) / kIdsPerSquare, id = unsigned(action) % kIdsPerSquare;
  const int seen_from = origin % 8 * 8 + origin / 8;
  const int from = seen_from ^ home, to = (seen_from + kStrides[id]) ^ home;
  const Squares target = en_passant_;
  int piece = PieceAt(from);
  en_passant_ = 0;
  Toggle(mover_, piece, from);
  if (colours_[!mover_] & Bit(to)) {
    Toggle(!mover_, PieceAt(to), to);
    clock_ = 0;
  }
  castling_rooks_ &= ~(Bit(from) | Bit(to) | (piece == kKing ? kRank1 << home : 0));
  if (piece == kPawn) {
    clock_ = 0;
    if (Bit(to) == target) Toggle(!mover_, kPawn, to ^ 8);
    if (Bit(to) & (kRank1 | kRank8)) {
      piece = id < kUnderpromotions ? kUnderpromotedTo[id / 3] : kQueen;
    }
    // An enemy pawn alongside makes the square count, even if that pawn is pinned.
    if (kStrides[id] == 16 && Sideways(Bit(to)) & pieces_[kPawn] & colours_[!mover_]) {
      en_passant_ = Bit(to ^ 8);
    }
  }
  Toggle(mover_, piece, to);
}

void Chess::CountRepetitions() {
  const uint64_t key = pieces_key_ ^ Random{castling_rooks_ | en_passant_}.Next();
  uint64_t* keys = keys_[mover_];
  int& count = num_keys_[mover_];
  uint64_t& seen = filter_[2 * mover_ + (key >> 63)];
  const uint64_t bits = Bit(key % 64) | Bit(key / 64 % 64);
  repetitions_ = 1 + (bits & ~seen ? 0 : std::count(keys, keys + count, key));
  seen |= bits;
  keys[count++] = key;
}

// Drawn by repetition or for want of material, which OpenSpiel tests before it looks for mate.
bool Chess::IsDead() const {
  const Squares knights = pieces_[kKnight], bishops = pieces_[kBishop];
  if (repetitions_ >= 3) return true;
  if (pieces_[kQueen] | pieces_[kRook] | pieces_[kPawn]) return false;
  if (knights) return std::has_single_bit(knights | bishops);
  return !(bishops & kDarkSquares) || !(bishops & ~kDarkSquares);
}

int Chess::Turn(uint64_t* legal) const {
  if (IsDead()) return kTerminal;
  const Position position = SeenBy(mover_);
  return MoveGenerator(position, legal).any() && clock_ < kDrawClock ? mover_ : kTerminal;
}

// Nearly always the king is not in check, and a pawn that is on no line with it can advance.
int Chess::Mover() const {
  if (IsDead() || clock_ >= kDrawClock) return kTerminal;
  const Squares ours = colours_[mover_], theirs = colours_[!mover_], occupied = ours | theirs;
  const Squares king = pieces_[kKing] & ours, pawns = pieces_[kPawn];
  const int at = std::countr_zero(king);
  Squares checkers = kKnightReach[at] & pieces_[kKnight], lines = 0;
  checkers |= (mover_ == kWhite ? Sideways(king) << 8 : Sideways(king) >> 8) & pawns;
  bool is_checked = checkers & theirs;
  for (auto line : {kFile, kRank, kDiagonal, kAntidiagonal}) {
    const Squares sliders = pieces_[line < kDiagonal ? kRook : kBishop] | pieces_[kQueen];
    const uint64_t reach = kRowReach[Place(at, line)][Row(occupied, at, line) >> 1 & 63];
    is_checked |= (reach & Row(sliders & theirs, at, line)) != 0;
    lines |= kLines[at][line];
  }
  const Squares unblocked = mover_ == kWhite ? ~occupied >> 8 : ~occupied << 8;
  return (!is_checked && pawns & ours & unblocked & ~lines) || HasMove() ? mover_ : kTerminal;
}

[[OSV_NOINLINE]] bool Chess::HasMove() const {
  uint64_t legal[kFirstCastle / 64 + 1] = {};
  return WithBestSimd([&](auto) { return Turn(legal); }) != kTerminal;
}

[[OSV_NOINLINE]] int Chess::Outcome() const {
  uint64_t legal[kFirstCastle / 64 + 1] = {};
  const Position position = SeenBy(mover_);
  const MoveGenerator moves(position, legal);
  if (IsDead() || moves.any() || !moves.in_check()) return 0;
  return mover_ == kWhite ? 1 : -1;
}

template <class Writer>
void Chess::Observe(int, Writer& out) const {
  for (Squares squares : pieces_) {
    out.Bits(squares & colours_[kWhite], 64);
    out.Bits(squares & colours_[kBlack], 64);
  }
  out.Bits(~(colours_[kWhite] | colours_[kBlack]), 64);
  out.Level(repetitions_ - 1, 64, 2);
  out.Flag(mover_, 64);
  out.Level(clock_, 64, 101);
  for (int corner : {0, 7, 56, 63}) out.Flag(castling_rooks_ >> corner & 1, 64);
}

[[maybe_unused]] static const bool kRegistered = RegisterKernel<Chess>("chess");

}  // namespace osv::chess
