// Nothing of OpenSpiel is linked, so only its virtual and inline methods may be called here.
#include "bridge/bridge.h"

#include "block/loop.h"
#include "bridge/chess_replay.h"
#include "open_spiel/spiel.h"

namespace osv {
namespace {

using open_spiel::State;

// State::ApplyActions is neither virtual nor inline, so its protected parts are reached directly.
struct Insider : State {
  static void PlayJointly(State& state, std::span<const int64_t> actions) {
    (state.*&Insider::DoApplyActions)({actions.begin(), actions.end()});
    int player = 0;
    for (auto action : actions) (state.*&Insider::history_).push_back({player++, action});
    ++(state.*&Insider::move_number_);
  }
};

class Bridge {
 public:
  using Move = int32_t;
  struct Config {
    std::shared_ptr<const open_spiel::Game> game;
    Setup sizes;
    bool information_state;
    std::pair<size_t, size_t> listed_sizes{};  // For a Lister: of both tensors, or zero.
  };

  explicit Bridge(const Config& config) : config_(&config) {}
  Bridge(const Bridge& other) { *this = other; }
  Bridge& operator=(const Bridge& other) {
    config_ = other.config_;
    state_ = other.state_ ? other.state_->Clone() : nullptr;
    return *this;
  }

  void Reset() { state_ = config_->game->NewInitialState(); }
  bool Load(const Root& root) {
    if (root.state) state_ = static_cast<const State*>(root.state)->Clone();
    return root.state;
  }
  void Apply(int action) { state_->ApplyAction(action); }
  void ApplyJoint(std::span<const int64_t> actions) { Insider::PlayJointly(*state_, actions); }
  int NumActions() const { return config_->sizes.num_actions; }

  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    for (const auto& [action, probability] : state_->ChanceOutcomes()) {
      visit(static_cast<int>(action), probability);
    }
  }

  int Mover() const {
    const int player = state_->CurrentPlayer();
    return player == kChance || player == kTerminal || !state_->IsTerminal() ? player : kTerminal;
  }

  [[OSV_NOINLINE]] int Turn(uint64_t* legal) const {
    const int player = Mover();
    if (player == kChance || player == kTerminal) return player;
    if (const Setup& sizes = config_->sizes; sizes.simultaneous) {
      for (int seat = 0; seat < sizes.num_players; ++seat) {
        MarkLegal(state_->LegalActions(seat), NumActions(), legal + seat * sizes.words());
      }
      return player;
    }
    MarkLegal(ActionsOf(player), NumActions(), legal);
    return player;
  }

  [[OSV_NOINLINE]] int PickMove(double fraction, int& action) const {
    if (state_->IsTerminal()) return kTerminal;
    // A playout treats all seats alike, and asking whose turn it is can cost as much as a move.
    using Mode = open_spiel::GameType::ChanceMode;
    const bool has_chance = config_->game->GetType().chance_mode != Mode::kDeterministic;
    const int player = has_chance ? state_->CurrentPlayer() : 0;
    if (player == kChance || player == kTerminal) return player;
    const std::vector<int64_t> actions = ActionsOf(player);
    action = actions[std::min<size_t>(fraction * actions.size(), actions.size() - 1)];
    return player;
  }

  [[OSV_NOINLINE]] void Rewards(bool, double* out) const {
    const std::vector<double> rewards = state_->Rewards();
    if (std::ssize(rewards) < config_->sizes.num_players) {
      throw std::runtime_error("the game gave fewer rewards than it has players");
    }
    std::copy_n(rewards.begin(), config_->sizes.num_players, out);
  }

  void Returns(double* out) const {
    const std::vector<double> returns = state_->Returns();
    for (int seat = 0; seat < config_->sizes.num_players; ++seat) out[seat] = returns.at(seat);
  }
  std::string InformationState(int player) const { return state_->InformationStateString(player); }
  size_t HashOfTensors(int player) const {
    const auto [recalled, observed] = config_->listed_sizes;
    std::vector<float> values(recalled + observed);
    if (recalled) state_->InformationStateTensor(player, {values.data(), recalled});
    if (observed) state_->ObservationTensor(player, {values.data() + recalled, observed});
    const auto* bytes = reinterpret_cast<const char*>(values.data());
    return std::hash<std::string_view>()({bytes, values.size() * sizeof(float)});
  }

  template <class Simd>
  void Observe(int player, FloatWriter<Simd>& out) const {
    const size_t size = config_->sizes.tensor_size;
    const absl::Span<float> values(out.Floats(size), size);
    std::fill_n(values.data(), size, 0.f);  // Some games write only their ones.
    if (config_->information_state) return state_->InformationStateTensor(player, values);
    state_->ObservationTensor(player, values);
  }

 private:
  std::vector<int64_t> ActionsOf(int mover) const {
    if (mover < 0 || mover >= config_->sizes.num_players) {
      throw std::runtime_error("a turn-based game reached a node with no mover");
    }
    std::vector<int64_t> actions = state_->LegalActions();
    if (actions.empty()) throw std::runtime_error("the game is not over but has no legal action");
    return actions;
  }

  const Config* config_;
  std::unique_ptr<State> state_;
};

}  // namespace

std::shared_ptr<Block> MakeBridgeBlock(const Setup& setup, const open_spiel::Game& game,
                                       bool information_state) {
  Bridge::Config config{game.shared_from_this(), setup, information_state};
  config.sizes.deal = nullptr;  // A config may outlive its block, and die without the GIL.
  return std::make_shared<Loop<Bridge>>(setup, std::move(config));
}

solve::List MakeBridgeList(const open_spiel::Game& game) {
  Bridge::Config config{game.shared_from_this(), {}, true};
  config.sizes.num_players = game.NumPlayers();
  config.sizes.num_actions = game.NumDistinctActions();
  const open_spiel::GameType& type = game.GetType();
  config.listed_sizes = {
      type.provides_information_state_tensor ? game.InformationStateTensorSize() : 0,
      type.provides_observation_tensor ? game.ObservationTensorSize() : 0};
  return [config](size_t limit, solve::Histories* out, solve::Progress& progress) {
    Bridge root(config);
    root.Reset();
    return solve::Lister<Bridge>(limit, out, progress).Run(root);
  };
}

void PlayOn(State& state, std::span<const int64_t> moves) {
  if (PlayChessQuickly(state, moves)) return;
  while (!moves.empty()) {
    const bool is_joint = state.CurrentPlayer() == kSimultaneous;
    const size_t count = is_joint ? state.NumPlayers() : 1;
    if (moves.size() < count) throw std::invalid_argument("a joint move is cut short");
    is_joint ? Insider::PlayJointly(state, moves.first(count)) : state.ApplyAction(moves[0]);
    moves = moves.subspan(count);
  }
}

}  // namespace osv
