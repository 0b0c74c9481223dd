#include "nets/self_play.h"

namespace osv::nets {
namespace {

// Unless the tensor hides actions, the search never leans on the score of a position that chance has
// just made, but others may.
constexpr double kShareAfterChance = 1. / 16;
// Moves are narrowed while the network knows little, so then the result says more than it does.
constexpr float kNarrowedLambda = 0.96f;
// A seat's freedom is how many moves it is going to have, less the others', in logarithms. They are
// smoothed twice at this rate, since once would mostly tell whose turn is next.
constexpr float kFreedomFade = 0.08f;

}  // namespace

Played SelfPlay::Play(uint64_t seed) {
  const int players = model_.stakes.players;
  const int64_t judged = judge_.count();
  const auto began = Budget::Clock::now();
  random_ = {seed}, played_ = {};
  steps_.clear(), numbers_.clear();
  const int opening = random_.Below(manner_.random_moves + 1);
  std::vector<double> rewards(players);
  int mover = line_.Restart();
  bool is_after_chance = mover == kChance;
  mover = Roll(mover, kNoRow);
  while (mover != kTerminal && played_.steps < manner_.max_episode_steps &&
         !*manner_.budget.is_stopped) {
    const bool explores = played_.steps < opening || random_.Uniform() < manner_.random_share;
    const bool records =
        !is_after_chance || model_.hides_actions || random_.Uniform() < kShareAfterChance;
    const int action = Decide(mover, explores, records);
    const int last_mover = std::exchange(mover, line_.Advance(action));
    const size_t step = played_.steps++;
    if ((is_after_chance = mover == kChance)) {
      judge_.Score(0, last_mover, action, last_mover);
      steps_[step].row_after = AddRow(last_mover);
      for (int seat = 0; seat < players; ++seat) {
        Numbers(step, kBaseline)[seat] = judge_.Reward(0, mover, seat);
      }
      mover = Roll(mover, steps_[step].row_after);
    }
    if (model_.stakes.is_squashed && mover != kTerminal) continue;
    for (int seat = 0; seat < players; ++seat) {
      Numbers(step, kReward)[seat] = judge_.Reward(0, mover, seat);
    }
    line_.Rewards(0, mover == kTerminal, rewards.data());
    played_.first_seat_return += rewards[0];
  }
  LookBack(mover == kTerminal);
  played_.judged = judge_.count() - judged;
  played_.busy_seconds = std::chrono::duration<double>(Budget::Clock::now() - began).count();
  played_.is_whole = mover == kTerminal || played_.steps == manner_.max_episode_steps;
  return std::move(played_);
}

// Searches, notes the values that it found, and returns the move to play.
int SelfPlay::Decide(int mover, bool explores, bool records) {
  const Stakes& stakes = model_.stakes;
  line_.Legal(0, actions_);
  const int choices = actions_.size();
  const bool is_narrowed = actions_.size() > manner_.breadth;
  if (is_narrowed) {
    for (size_t i = 0; i < manner_.breadth; ++i) {
      std::swap(actions_[i], actions_[i + random_.Below(actions_.size() - i)]);
    }
    actions_.resize(manner_.breadth);
  }
  const Choice choice = search_.Choose(mover, actions_, manner_.budget, random_);
  const int action = explores ? actions_[random_.Below(actions_.size())] : choice.action;
  steps_.push_back({action != choice.action, is_narrowed, mover, choices});
  numbers_.resize(numbers_.size() + kNumbers * stakes.players);

  float* found = Numbers(played_.steps, kFound);
  const float discount = stakes.is_squashed ? stakes.discount : 1;
  const float value = discount * stakes.Value(choice.score);
  for (int seat = 0; seat < stakes.players; ++seat) {
    found[seat] = stakes.AreRivals(seat, mover) ? -value : value;
  }
  if (stakes.kind == Stakes::kEachAlone) {  // The search has found only the mover's.
    const int next = line_.Play(0, choice.action);
    for (int seat = 0; seat < stakes.players; ++seat) {
      if (seat == mover) continue;
      found[seat] = judge_.Reward(1, next, seat);
      if (next == kTerminal) continue;
      const float score = next == kChance ? judge_.Score(1, mover, choice.action, seat)
                                          : judge_.Score(1, next, -1, seat);
      found[seat] += stakes.discount * stakes.Value(score);
    }
  }
  if (records) {
    const float score = judge_.Score(0, mover, -1, mover);
    const float change = std::abs(std::clamp(choice.score - score, -1.f, 1.f));
    played_.surprise += change, ++played_.surprises;
    steps_.back().row_before = AddRow(mover, choice.action);
  }
  return action;
}

// Plays on until it is no longer chance's turn. The row notes the first draw, if it is a fair one.
int SelfPlay::Roll(int mover, int64_t row) {
  for (; mover == kChance; row = kNoRow) {
    line_.Outcomes(0, outcomes_);
    double left = random_.Uniform();
    size_t drawn = 0;
    while (drawn + 1 < outcomes_.size() && (left -= outcomes_[drawn].probability) >= 0) ++drawn;
    if (row != kNoRow && std::ranges::count(outcomes_, outcomes_[0].probability,
                                            &ChanceOutcome::probability) == std::ssize(outcomes_)) {
      played_.draws[2 * row] = drawn, played_.draws[2 * row + 1] = outcomes_.size();
    }
    mover = line_.Advance(outcomes_[drawn].action);
  }
  return mover;
}

// For the position that was last scored for this viewer.
int64_t SelfPlay::AddRow(int viewer, int action) {
  const LegalSet bits = judge_.Bits(viewer);
  played_.features.insert(played_.features.end(), bits.begin(), bits.end());
  played_.targets.resize(played_.targets.size() + model_.stakes.players);
  played_.viewers.push_back(viewer), played_.actions.push_back(action);
  played_.draws.insert(played_.draws.end(), {0, 1}), played_.freedoms.push_back(0);
  return played_.viewers.size() - 1;
}

void SelfPlay::SetTargets(int64_t row, const float* by_seat, const float* freedoms) {
  if (row == kNoRow) return;
  played_.freedoms[row] = freedoms[played_.viewers[row]];
  const int players = model_.stakes.players;
  std::rotate_copy(by_seat, by_seat + played_.viewers[row], by_seat + players,
                   &played_.targets[row * players]);
}

// The targets are TD(lambda) returns of what the search found. A random move ends the sum, since
// what follows it says nothing about the position before it.
void SelfPlay::LookBack(bool has_ended) {
  const int players = model_.stakes.players;
  const float discount = model_.stakes.discount;
  std::vector<float> later(players), after(players), soon(players), freedoms(players);
  for (size_t step = steps_.size(); step--;) {
    const float *found = Numbers(step, kFound), *baseline = Numbers(step, kBaseline);
    const float* reward = Numbers(step, kReward);
    const bool was_explored = steps_[step].was_explored;
    const float lambda = std::max(manner_.td_lambda, steps_[step].was_narrowed * kNarrowedLambda);
    const bool is_cut = !has_ended && step + 1 == steps_.size();
    for (int seat = 0; seat < players; ++seat) {
      const float earned = is_cut ? found[seat] : reward[seat] + discount * later[seat];
      after[seat] = model_.stakes.is_squashed ? earned : (earned - baseline[seat]) / discount;
      later[seat] = was_explored ? found[seat] : std::lerp(found[seat], earned, lambda);
    }
    SetTargets(steps_[step].row_after, after.data(), freedoms.data());
    const float choice = std::log(float(steps_[step].choices));
    for (int seat = 0; seat < players; ++seat) {
      const float own = seat == steps_[step].mover ? choice : -choice / (players - 1);
      soon[seat] = std::lerp(soon[seat], own, kFreedomFade);
      freedoms[seat] = std::lerp(freedoms[seat], soon[seat], kFreedomFade);
    }
    SetTargets(steps_[step].row_before, later.data(), freedoms.data());
  }
}

}  // namespace osv::nets
