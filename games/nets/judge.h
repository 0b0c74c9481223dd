// Scores the positions of a line with the network. A thread needs one.
#pragma once

#include <cmath>
#include <memory>

#include "nets/network.h"

namespace osv::nets {

// What the seats play for. A value is what a seat is yet to earn, as `(return - offset) / scale`.
struct Stakes {
  enum Kind { kDuel, kTeam, kEachAlone };
  int kind, players;
  // The game pays only at its end, from -1 to 1, and a score is the value's inverse tanh. Otherwise
  // a score is a value.
  bool is_squashed;
  float offset, scale, discount;
  float goal;  // To end the game with so large a reward is to win it, which is worth 1 more.

  bool AreRivals(int seat, int other) const { return kind == kDuel && seat != other; }
  float Value(float score) const { return is_squashed ? std::tanh(score) : score; }
  float Score(float value) const {
    return is_squashed ? std::atanh(std::clamp(value, -0.99999f, 0.99999f)) : value;
  }
};

struct Inputs {
  Features features;
  Patterns patterns;
};

struct Model {
  std::shared_ptr<const Inputs> inputs;
  Network network;
  Stakes stakes;
  float spread;  // By how much a search usually changes a position's score.
  // Where the only move is often a capture, a position is best judged after it. Elsewhere, counting
  // the moves of every position would cost more than it gains.
  bool follows_forced_moves;
  // A move can hand over to chance and leave the tensor as it was, as a choice of dice to throw does.
  bool hides_actions;
};

class Judge {
 public:
  Judge(const Model& model, Line& line)
      : model_(model), line_(line), rewards_(model.stakes.players) {
    const auto& [features, patterns] = *model.inputs;
    const Packing layout = line.Layout(features.tensor_size);
    for (int seat = 0; seat < model.stakes.players; ++seat) {
      seats_.push_back(
          {FeatureSet(features, seat, layout), PatternSet(patterns), model.network.bias()});
    }
  }

  // A position is seen by its mover. Where that is chance, it is seen by the seat that just played
  // `action`. This returns the score for `seat`.
  float Score(int ply, int viewer, int action, int seat) {
    ++count_;
    const Stakes& stakes = model_.stakes;
    const int context = action < 0 ? kNoContext : model_.inputs->features.contexts[viewer][action];
    const int place = seat - viewer + (seat < viewer ? stakes.players : 0);
    const int output = stakes.kind == Stakes::kEachAlone ? place : 0;
    const float score = WithWidestSimd([&]<class Simd>(Simd) {
      Seat& own = seats_[viewer];
      own.features.template Read<Simd>(line_, ply, context);
      const uint64_t key = own.features.key() + output;
      Known& known = known_[key & (known_.size() - 1)];
      if (known.key == key) return known.score;
      CatchUp<Simd>(own);
      known = {key, model_.network.template Output<Simd>(own.sums.data(), viewer, output)};
      return known.score;
    });
    return stakes.AreRivals(seat, viewer) ? -score : score;
  }

  // Moves in another order, and each deeper pass of a search, meet the same positions again.
  void Remember(size_t scores) { known_.resize(std::bit_ceil(scores)); }

  // These two are of the last position that it scored for this viewer.
  uint64_t Key(int viewer) const { return seats_[viewer].features.key(); }
  LegalSet Bits(int viewer) {
    WithWidestSimd([&]<class Simd>(Simd) { CatchUp<Simd>(seats_[viewer]); });
    return seats_[viewer].features.bits();
  }
  int64_t count() const { return count_; }

  // What the move into this position paid, as a value. Where chance is to move, the game cannot say
  // yet, so this is what it pays if chance takes its first outcomes. The network learns the rest.
  float Reward(int ply, int mover, int seat) {
    const Stakes& stakes = model_.stakes;
    if (stakes.is_squashed && mover != kTerminal) return 0;
    for (int rolls = 0; mover == kChance; ++rolls) {
      if (rolls == kMostRolls) return 0;
      line_.Outcomes(ply, outcomes_);
      mover = line_.Play(ply++, outcomes_[0].action);
    }
    line_.Rewards(ply, mover == kTerminal, rewards_.data());
    const double own = rewards_[seat];
    const double gain =
        stakes.kind == Stakes::kDuel ? (own - rewards_[!seat]) / 2 : own - stakes.offset;
    return static_cast<float>(gain / stakes.scale + (mover == kTerminal && own >= stakes.goal));
  }

 private:
  static constexpr int kMostRolls = 32;  // A first outcome may only ever lead to another roll.
  struct Seat {
    FeatureSet features;
    PatternSet patterns;
    std::vector<Piece> sums;
  };
  struct Known {
    uint64_t key = 0;
    float score = 0;
  };

  template <class Simd>
  void CatchUp(Seat& seat) const {
    if (!seat.features.Take()) return;
    model_.network.template Update<Simd>(seat.features, seat.patterns, seat.sums.data());
  }

  const Model& model_;
  Line& line_;
  std::vector<Seat> seats_;
  std::vector<Known> known_ = {{}};
  std::vector<double> rewards_;
  std::vector<ChanceOutcome> outcomes_;
  int64_t count_ = 0;
};

}  // namespace osv::nets
