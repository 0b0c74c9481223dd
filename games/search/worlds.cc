#include "search/worlds.h"

namespace osv::search {
namespace {

constexpr int kMostWorlds = 1 << 16;
constexpr int kTrialsWithNoChoice = 16;  // They only give the position a value.
// The others may not play by our policy, so no move of theirs rules a world out.
constexpr double kShareOfSlips = 0.02;
// A trial's return is a TD(lambda) mix of the mover's values at its next turns. The later ones
// count most, since the nearest hold little that the policy has not learned from them already.
constexpr int kHorizon = 8;
constexpr double kLambda = 0.9;
// Without noise, a gain of this many standard errors raises a move's logit by one.
constexpr double kErrorsPerLogit = 0.35;
constexpr double kLeastTemperature = 0.002;  // As a share of the span of returns.
// A policy that is drawn from must stay mixed, however sure the trials are. This is a share of
// their spread.
constexpr double kMixedTemperature = 0.125;

// The stream of one of many things, whatever the order in which they are asked for.
Random Nth(Random all, uint64_t index) { return {Random{all.state + index}.Next()}; }

double Gumbel(Random& random) { return -std::log(-std::log(random.Uniform())); }

double LogTotal(const float* logits, LegalSet legal) {
  float highest = -INFINITY;
  ForEachAction(legal, [&](int action) {
    if (!(logits[action] < INFINITY)) RefuseLogit(logits[action], action);
    highest = std::max(highest, logits[action]);
  });
  if (highest == -INFINITY) throw BadEvaluation("a logit of -inf for every legal action");
  double total = 0;
  ForEachAction(legal, [&](int action) { total += std::exp(logits[action] - highest); });
  return highest + std::log(total);
}

void Play(Walker& walker, int move) { walker.Follow(false, {&move, 1}); }

}  // namespace

void Worlds::Begin(uint64_t seed, int64_t, Start start) {
  *this = Worlds(*settings_);
  make_walker_ = std::move(start.make_walker);
  random_ = {seed}, deals_ = {random_.Next()}, trials_ = {random_.Next()};
  first_fraction_ = random_.Uniform();
  simulations_left_ = settings_->simulations;
  stage_ = Stage::kRoot, num_jobs_ = 1;
}

Worlds::World Worlds::Deal(Walker& dealer, uint64_t index) const {
  Random random = Nth(deals_, index);
  const uint64_t seed = random.state;
  dealer.Redeal(mover_, random);
  return {seed, dealer.Rewind()};
}

void Worlds::Enter(Walker& walker, const World& world) const {
  if (Random random{world.seed}; world.past.empty()) return walker.Redeal(mover_, random);
  walker.Rewind();
  walker.Follow(false, world.past);
}

int Worlds::Descend(Walker& dealer, Workspace& room) {
  if (stage_ == Stage::kRoot && !next_job_) mover_ = dealer.Read(room.reading);
  if (ready_.empty() && next_job_ < num_jobs_) {
    if (idle_.empty()) {
      if (std::ssize(walks_) == settings_->leaves_per_call) return Tree::kBlocked;
      idle_.push_back(static_cast<int>(walks_.size()));
      walks_.push_back({make_walker_()});
    }
    ready_.push_back(idle_.back()), idle_.pop_back();
    BeginJob(walks_[ready_.back()], dealer);
  }
  if (ready_.empty()) {
    if (idle_.size() < walks_.size()) return Tree::kBlocked;
    if (stage_ == Stage::kRoot) BeginWeighing(dealer);
    else if (stage_ == Stage::kWeighing) EndWeighing();
    else EndRound();
    return Tree::kNoLeaf;
  }
  const int leaf = ready_.back();
  ready_.pop_back();
  Walk& walk = walks_[leaf];
  if (stage_ == Stage::kRoot) {
    if (settings_->memory_size && Retrace(walk, room.reading)) return leaf;
    walk.player = walk.walker->Read(room.reading);
    if (!settings_->plays_out) return leaf;
    ListChoices(std::vector<float>(settings_->num_actions).data(), room.reading);
  } else if (stage_ == Stage::kWeighing ? Retrace(walk, room.reading) : PlayOn(walk, room)) {
    return leaf;
  }
  idle_.push_back(leaf);
  return Tree::kNoLeaf;
}

void Worlds::BeginJob(Walk& walk, Walker& dealer) {
  const size_t job = next_job_++;
  walk.moves = 0;
  if (stage_ == Stage::kRoot) {
    if (!settings_->memory_size) return Enter(*walk.walker, Deal(dealer, 0));
    worlds_ = {Deal(dealer, 0)};  // The mover saw the same in every world, so any gives its memory.
    root_memory_.resize(settings_->num_players * settings_->memory_size);
  }
  if (stage_ != Stage::kTrying) {
    walk.index = job, walk.memory = root_memory_;
    return void(walk.walker->Rewind());
  }
  walk.choice = static_cast<int>(job % num_in_), walk.index = first_trial_ + job / num_in_;
  if (settings_->plays_out) {
    if (!walk.choice) worlds_ = {Deal(dealer, walk.index)};
    Enter(*walk.walker, worlds_[0]);
  } else {
    const double fraction = std::fmod(first_fraction_ + walk.index * kGoldenRatio, 1.0);
    const double drawn = fraction * worlds_.back().weight;
    const World& world = *std::ranges::lower_bound(worlds_, drawn, {}, &World::weight);
    Enter(*walk.walker, world), walk.memory = world.memory;
  }
  // Every choice has the same luck in a trial, so that most of it cancels in their differences.
  Random stream = Nth(trials_, walk.index);
  walk.dice = {stream.Next()}, walk.luck = {stream.Next()}, walk.weight = 1;
  walk.turns.assign(settings_->num_players, 0), walk.returns.assign(settings_->num_players, 0);
  Play(*walk.walker, choices_[walk.choice].action);
}

// For the root it stops at the mover's turns, and to weigh a world at those of the others.
bool Worlds::Retrace(Walk& walk, Reading& reading) {
  for (const std::vector<int>& past = worlds_[walk.index].past; walk.moves < past.size();) {
    walk.player = walk.moves < shared_moves_ ? kChance : walk.walker->Read(reading);
    const bool is_wanted = walk.player >= 0 && (walk.player == mover_) == (stage_ == Stage::kRoot);
    if (is_wanted && NeedsEvaluator(reading)) return true;
    Play(*walk.walker, past[walk.moves++]);
  }
  worlds_[walk.index].memory = walk.memory;
  return false;
}

bool Worlds::PlayOn(Walk& walk, Workspace& room) {
  Reading& reading = room.reading;
  for (; walk.weight > 0 && walk.moves < Playout::kMostMoves; ++walk.moves) {
    if ((walk.player = walk.walker->Read(reading)) == kChance) {
      Play(*walk.walker, walk.walker->Outcome(walk.dice.Uniform()));
      continue;
    }
    const float* stakes = settings_->stakes.data();
    for (float& earned : walk.returns) {
      for (double reward : reading.rewards) earned += float(walk.weight * reward * *stakes++);
    }
    if (walk.player == kTerminal) break;
    walk.weight *= settings_->discount;
    if (settings_->plays_out) {
      std::ranges::fill(room.values, 0.f);
      walk.walker->PlayOut(settings_->playout, walk.luck, reading, room.values.data());
      Credit(walk, room.values.data(), 1);
    } else if (NeedsEvaluator(reading)) {
      return true;
    } else {
      ForEachAction(reading.legal, [&](int only) { Play(*walk.walker, only); });
    }
  }
  Choice& choice = choices_[walk.choice];
  choice.returns[walk.index] = walk.returns[mover_];
  for (size_t p = 0; p < walk.returns.size(); ++p) choice.totals[p] += walk.returns[p];
  return false;
}

// Lets these values stand for that share of all that is still to come.
void Worlds::Credit(Walk& walk, const float* values, double share) const {
  for (size_t p = 0; p < walk.returns.size(); ++p) {
    if (!(std::abs(values[p]) < kLargestValue)) RefuseValue(values[p]);
    walk.returns[p] += static_cast<float>(walk.weight * share * values[p]);
  }
  walk.weight *= 1 - share;
}

void Worlds::Expand(int leaf, const float* logits, const float* values, Workspace& room) {
  Walk& walk = walks_[leaf];
  walk.walker->Read(room.reading);
  const LegalSet legal = room.reading.legal;
  const double log_total = LogTotal(logits, legal);
  const bool is_past = stage_ != Stage::kTrying && !worlds_.empty() &&
                       walk.moves < worlds_[walk.index].past.size();
  (stage_ == Stage::kRoot && !is_past ? idle_ : ready_).push_back(leaf);
  if (is_past) {
    World& world = worlds_[walk.index];
    const int move = world.past[walk.moves++];
    const double meant = (1 - kShareOfSlips) * std::exp(logits[move] - log_total);
    if (walk.player != mover_) world.weight += std::log(meant + kShareOfSlips / Count(legal));
    return Play(*walk.walker, move);
  }
  if (stage_ == Stage::kRoot) {
    walk.returns.assign(settings_->num_players, 0);
    Credit(walk, values, 1);
    root_values_ = walk.returns, root_memory_ = walk.memory;
    return ListChoices(logits, room.reading);
  }
  // Only where it moves itself is the mover's value sure to have been learned.
  const int turn = walk.turns[walk.player]++;
  if (walk.player == mover_) {
    Credit(walk, values, turn + 1 < kHorizon ? 1 - kLambda : 1);
  }
  const Random luck = Nth(walk.luck, uint64_t(turn) * settings_->num_players + walk.player);
  const bool is_greedy = walk.player == mover_ ? !settings_->gumbel_scale : settings_->is_greedy;
  std::pair<double, int> best(-INFINITY, 0);
  ForEachAction(legal, [&](int action) {
    Random own = Nth(luck, action);
    best = std::max(best, {logits[action] + (is_greedy ? 0 : Gumbel(own)), -action});
  });
  ++walk.moves;
  Play(*walk.walker, -best.second);
}

void Worlds::ListChoices(const float* logits, const Reading& reading) {
  const double log_total = LogTotal(logits, reading.legal);
  ForEachAction(reading.legal, [&](int action) {
    const double log_prior = logits[action] - log_total;
    choices_.push_back({action, log_prior, log_prior + 1e-9 * random_.Uniform()});
  });
  std::ranges::stable_sort(choices_, std::greater(), &Choice::score);
  // A move's rank cannot rise by more than its trials can show.
  const double least = choices_[0].log_prior - std::log(settings_->simulations) - 1;
  num_in_ = std::ranges::count_if(choices_, [&](auto& each) { return each.log_prior >= least; });
  num_in_ = std::min<size_t>({num_in_, size_t(settings_->max_num_considered_actions),
                              size_t(settings_->simulations)});
}

void Worlds::BeginWeighing(Walker& dealer) {
  effective_worlds_ = INFINITY;
  if (num_in_ == 1) simulations_left_ = std::min(simulations_left_, kTrialsWithNoChoice);
  if (settings_->plays_out) return BeginRound();
  if (num_in_ == 1) return void(stage_ = Stage::kDone);
  shared_moves_ = settings_->memory_size ? 0 : SIZE_MAX;
  while (std::ssize(worlds_) < std::min(settings_->simulations, kMostWorlds)) {
    const std::vector<int>& past = worlds_.emplace_back(Deal(dealer, worlds_.size())).past;
    const size_t shared = std::ranges::mismatch(past, worlds_[0].past).in1 - past.begin();
    shared_moves_ = std::min(shared_moves_, shared);
  }
  stage_ = Stage::kWeighing, next_job_ = 0, num_jobs_ = worlds_.size();
}

// After many moves a few worlds have all the weight. It is then flattened until the root of their
// number share it, so that a larger search comes nearer to the true weights.
void Worlds::EndWeighing() {
  const double highest = std::ranges::max_element(worlds_, {}, &World::weight)->weight;
  std::vector<double> weights(worlds_.size());
  double power = 1;
  do {
    double total = 0, squares = 0;
    for (size_t i = 0; i < weights.size(); ++i) {
      const double own = std::exp(power * (worlds_[i].weight - highest));
      weights[i] = total += own, squares += own * own;
    }
    effective_worlds_ = total * total / squares, power *= 0.8;
  } while (effective_worlds_ * effective_worlds_ < weights.size());
  for (size_t i = 0; i < weights.size(); ++i) worlds_[i].weight = weights[i];
  BeginRound();
}

// Sequential halving: the rounds have equal shares of the simulations.
void Worlds::BeginRound() {
  const size_t rounds = std::max<size_t>(1, std::bit_width(num_in_ - 1));
  const size_t trials = std::max<size_t>(1, simulations_left_ / rounds / num_in_);
  first_trial_ = choices_[0].returns.size();
  for (Choice& choice : std::span(choices_).first(num_in_)) {
    choice.returns.resize(first_trial_ + trials), choice.totals.resize(settings_->num_players);
  }
  stage_ = Stage::kTrying, next_job_ = 0, num_jobs_ = trials * num_in_;
  simulations_left_ -= static_cast<int>(num_jobs_);
}

// A move's score is its log prior, plus its gain over the leader at a temperature. That is the best
// policy for a penalty on its divergence from the prior, which is firmer the less the trials show.
void Worlds::EndRound() {
  const Choice& leader = choices_[0];
  double squares = 0, count = 0, expected = 0, tried = 0;
  for (Choice& choice : choices_) {
    choice.score = 0;
    for (size_t i = 0; i < choice.returns.size(); ++i) {
      const double gain = choice.returns[i] - leader.returns[i];
      choice.score += gain / choice.returns.size(), squares += gain * gain;
      count += &choice != &leader;
    }
    if (choice.returns.empty()) continue;
    const double prior = std::exp(choice.log_prior);
    expected += prior * Mean(choice, mover_), tried += prior;
  }
  // Worlds with no past cannot be weighed. The root's own value tells how far off they are.
  const bool is_blind = !settings_->plays_out && worlds_[0].past.empty();
  const double doubt = is_blind ? std::abs(expected / tried - root_values_[mover_]) : 0;
  // The untried moves come last. They keep their odds against the likeliest.
  double untried = 0, likeliest = -INFINITY;
  const double spread = std::sqrt(squares / std::max(1., count));
  for (Choice& choice : choices_) {
    const double trials = std::min<double>(choice.returns.size(), effective_worlds_);
    double error = trials ? spread / std::sqrt(trials) : 0;
    if (settings_->gumbel_scale && !settings_->plays_out) {  // Noise alone must not unbalance it.
      choice.score -= std::clamp(choice.score, -error, error);
      error = std::max(error, kMixedTemperature * spread);
    } else if (!settings_->plays_out) {
      error *= kErrorsPerLogit;
    }
    choice.score /= error + doubt + kLeastTemperature * settings_->span_of_returns;
    if (!trials) choice.score = settings_->plays_out ? -INFINITY : untried;
    if (choice.log_prior > likeliest) likeliest = choice.log_prior, untried = choice.score;
    choice.score += choice.log_prior;
  }
  std::ranges::stable_sort(std::span(choices_).first(num_in_), std::greater(), &Choice::score);
  num_in_ = std::min<size_t>((num_in_ + 1) / 2, std::max(0, simulations_left_));
  num_in_ > 1 ? BeginRound() : void(stage_ = Stage::kDone);
}

void Worlds::Write(const Answer& answer, Workspace&) {
  const double highest = std::ranges::max_element(choices_, {}, &Choice::score)->score;
  double total = 0, tried = 0, best = -INFINITY;
  for (const Choice& choice : choices_) total += std::exp(choice.score - highest);
  *answer.action = choices_[0].action;
  for (const Choice& choice : choices_) {
    const double share = std::exp(choice.score - highest) / total;
    answer.policy[choice.action] = static_cast<float>(share);
    answer.visits[choice.action] = static_cast<int32_t>(choice.returns.size());
    const double key = choice.score + settings_->gumbel_scale * Gumbel(random_);
    if (settings_->gumbel_scale && key > best) best = key, *answer.action = choice.action;
    if (choice.returns.empty()) continue;
    tried += share + 1e-30;
    for (int p = 0; p < settings_->num_players; ++p) {
      const double change = Mean(choice, p) - answer.values[p];
      answer.values[p] += static_cast<float>((share + 1e-30) / tried * change);
    }
  }
  if (!tried) std::ranges::copy(root_values_, answer.values);
  Forget();
}

std::vector<int> Worlds::Explain(int action, float* values, float* priors) const {
  for (const Choice& choice : choices_) {
    priors[choice.action] = static_cast<float>(std::exp(choice.log_prior));
    if (!choice.returns.empty()) values[choice.action] = static_cast<float>(Mean(choice, mover_));
  }
  return {action};
}

}  // namespace osv::search
