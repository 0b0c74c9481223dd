// The hands and tricks of a trick-taking game.
#pragma once

#include <array>

#include "kernels/cards/card_game.h"

namespace osv::cards {

inline constexpr int kMostSeats = 7, kFullDeck = 52;

// For decks whose cards go by rank, and by suit within a rank.
constexpr Cards SuitOf(int card) { return Cards{0x1'1111'1111'1111} << card % 4; }

// One way in which the cards could lie.
struct World {
  std::array<Cards, kMostSeats> hands{};  // With the cards that each seat has played.
  Cards aside = 0;

  // Writes the moves that deal these hands, lowest card first. `seat_at(i)` gets the i-th card.
  template <class SeatAt>
  void WriteDeal(uint8_t* moves, int count, SeatAt seat_at) {
    for (int i = 0; i < count; ++i) {
      Cards& hand = hands[seat_at(i)];
      moves[i] = static_cast<uint8_t>(std::countr_zero(hand));
      hand &= hand - 1;
    }
  }
};

class Table {
 public:
  static constexpr int kMostLastTricks = 20;  // A View has room for as many.

  Table(int seats, int deck_size) : aside_(LowBits(deck_size)), seats_(seats) {}

  Cards aside() const { return aside_; }  // Those not dealt, and those discarded.
  Cards hand(int seat) const { return hands_[seat]; }
  Cards led() const { return led_; }  // The suit to follow, or nothing if the mover leads.
  int mover() const { return mover_; }
  int won(int seat) const { return won_[seat]; }
  int num_dealt() const { return num_dealt_; }
  int num_played() const { return num_played_; }
  int num_tricks() const { return num_tricks_; }
  int card_played(int index) const { return cards_[index]; }
  int player_of(int index) const { return players_[index]; }
  int Holder(int card) const {
    int seat = 0;
    while (!(hands_[seat] & Bit(card))) ++seat;
    return seat;
  }

  void TurnTo(int seat) { mover_ = seat; }
  // To the next seat that takes part.
  void TurnOn() {
    do mover_ = mover_ + 1 == seats_ ? 0 : mover_ + 1;
    while (absent_ >> mover_ & 1);
  }
  void SitOut(int seat) { absent_ |= 1 << seat; }

  void Give(int seat, Cards cards) {
    aside_ &= ~cards;
    hands_[seat] |= cards;
  }
  void Discard(int card) {
    hands_[mover_] ^= Bit(card);
    aside_ |= Bit(card);
  }
  // To the mover, and the next card to the next seat.
  void Deal(int card) {
    Give(mover_, Bit(card));
    ++num_dealt_;
    TurnOn();
  }

  // The mover's cards among `duty`, or else all its cards.
  Cards Playable(Cards duty) const {
    const Cards hand = hands_[mover_];
    return hand & duty ? hand & duty : hand;
  }
  // Everyone now knows that the seat holds none of these.
  void RuleOut(int seat, Cards cards) { lacks_[seat] |= cards; }
  // Call it before the mover plays `card`, for each duty but that of following suit.
  void NoteDuty(Cards duty, int card) { RuleOut(mover_, duty & Bit(card) ? 0 : duty); }

  // `rank` orders the cards of a suit, and is below 127. Returns the trick if it is now complete,
  // and then the mover has won it.
  Cards Play(int card, Cards suit, Cards trumps, int rank) {
    NoteDuty(led_, card);
    if (!led_) led_ = suit, leader_ = mover_, best_ = 0;
    const int power = Select(trumps & Bit(card), 128 + rank, Select(led_ & Bit(card), 1 + rank, 0));
    winner_ = Select(power > best_, mover_, winner_);
    best_ = std::max<int>(best_, power);
    hands_[mover_] ^= Bit(card);
    trick_ |= Bit(card);
    cards_[num_played_] = card;
    rows_[num_played_] = num_tricks_ * (2 * seats_ - 1) + mover_ + seats_ * (mover_ < leader_);
    players_[num_played_++] = mover_;
    TurnOn();
    if (mover_ != leader_) return 0;
    ++won_[mover_ = winner_];
    ++num_tricks_;
    led_ = 0;
    return std::exchange(trick_, 0);
  }

  // Every trick, as the last field. Each has a row of cards for each seat, and then again for all
  // but the last seat, so that its cards stand in the order of play from the leader's row on.
  void ShowAllTricks(View& view, int deck_size) const {
    for (int i = 0; i < num_played_; ++i) view.Set(rows_[i] * deck_size + cards_[i]);
  }

  // For four seats: `count` tricks from the present one back, with rows from `player`'s seat on.
  void ShowLastTricks(View& view, int player, int count) const {
    for (int i = 4 * std::max(0, num_tricks_ + 1 - count); i < num_played_; ++i) {
      const int row = 4 * (num_tricks_ - i / 4) + ((players_[i] - player) & 3);
      view.Set(row * kFullDeck + cards_[i]);
    }
    view.Skip(count * 4 * kFullDeck);
  }

  // The cards that are `seen` or played stay where they are. The others lie anew, in any one of
  // the ways that play has not ruled out. `World::aside` holds only unseen cards.
  World Redeal(Cards seen, Random& random) const;

 private:
  Cards aside_, led_ = 0, trick_ = 0;
  uint8_t seats_, absent_ = 0, mover_ = 0, leader_ = 0, winner_ = 0, best_ = 0;
  uint8_t num_dealt_ = 0, num_played_ = 0, num_tricks_ = 0;
  uint8_t won_[kMostSeats] = {};
  Cards hands_[kMostSeats] = {}, lacks_[kMostSeats] = {};
  uint8_t cards_[kFullDeck] = {}, players_[kFullDeck] = {}, rows_[kFullDeck] = {};
};

}  // namespace osv::cards
