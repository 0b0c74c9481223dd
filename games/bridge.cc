// Nothing of OpenSpiel is linked, so only its virtual and inline methods may be called here.
#include "bridge.h"

#include <algorithm>

#include "block_loop.h"
#include "open_spiel/spiel.h"

namespace osv {
namespace {

// State::ApplyActions is neither virtual nor inline, so its protected parts are reached directly.
struct JointMove : open_spiel::State {
  static void Apply(open_spiel::State& state, const std::vector<open_spiel::Action>& actions) {
    (state.*&JointMove::DoApplyActions)(actions);
    int player = 0;
    for (auto action : actions) (state.*&JointMove::history_).push_back({player++, action});
    ++(state.*&JointMove::move_number_);
  }
};

}  // namespace

Bridge::Bridge(const Setup& setup) : setup_(&setup) {}
Bridge::Bridge(Bridge&&) noexcept = default;
Bridge::~Bridge() = default;

void Bridge::Reset(const open_spiel::Game& game) { state_ = game.NewInitialState(); }

void Bridge::Load(const open_spiel::State& state) { state_ = state.Clone(); }

void Bridge::Apply(const int64_t* actions, std::vector<Move>& moves) {
  if (player_ != kSimultaneous) {
    const int64_t action = actions[setup_->simultaneous ? player_ : 0];
    moves.push_back(static_cast<Move>(action));
    return state_->ApplyAction(action);
  }
  const std::vector<open_spiel::Action> joint(actions, actions + setup_->num_players);
  moves.insert(moves.end(), joint.begin(), joint.end());
  JointMove::Apply(*state_, joint);
}

void Bridge::ResolveChance(Random& random, std::vector<Move>& moves) {
  while ((player_ = state_->CurrentPlayer()) == kChance) {
    double left = random.Uniform();
    open_spiel::Action chosen = -1;
    for (const auto& [action, probability] : state_->ChanceOutcomes()) {
      if (probability <= 0) continue;
      chosen = action;
      if ((left -= probability) < 0) break;
    }
    if (chosen < 0) throw std::runtime_error("a chance node has no possible outcome");
    moves.push_back(static_cast<Move>(chosen));
    state_->ApplyAction(chosen);
  }
}

int Bridge::Turn(uint64_t* legal) {
  if (player_ == kTerminal || state_->IsTerminal()) return kTerminal;
  if (setup_->simultaneous) {
    for (int player = 0; player < setup_->num_players; ++player) {
      MarkLegal(state_->LegalActions(player), legal + player * setup_->words());
    }
    return player_;
  }
  if (player_ < 0) throw std::runtime_error("a turn-based game reached a node with no mover");
  const auto actions = state_->LegalActions();
  if (actions.empty()) throw std::runtime_error("the game is not over but has no legal action");
  MarkLegal(actions, legal);
  return player_;
}

void Bridge::MarkLegal(const std::vector<int64_t>& actions, uint64_t* legal) const {
  for (int64_t action : actions) {
    if (action < 0 || action >= setup_->num_actions) {
      throw std::runtime_error("legal action " + std::to_string(action) +
                               " is outside the game's num_distinct_actions");
    }
    legal[action / 64] |= uint64_t{1} << (action % 64);
  }
}

void Bridge::Rewards(double* out) const {
  const std::vector<double> rewards = state_->Rewards();
  if (std::ssize(rewards) < setup_->num_players) {
    throw std::runtime_error("the game gave fewer rewards than it has players");
  }
  std::copy_n(rewards.begin(), setup_->num_players, out);
}

void Bridge::WriteTensor(int player, float* out) const {
  std::fill_n(out, setup_->tensor_size, 0.f);  // Some games write only their ones.
  const absl::Span<float> values(out, setup_->tensor_size);
  if (setup_->information_state) return state_->InformationStateTensor(player, values);
  state_->ObservationTensor(player, values);
}

GamePtr ShareGame(const open_spiel::Game* game) { return game->shared_from_this(); }

std::shared_ptr<Block> MakeBridgeBlock(Setup setup) {
  return std::make_shared<BlockLoop<Bridge>>(setup, setup);
}

}  // namespace osv
