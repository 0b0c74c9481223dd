// The episode loop on Rules that are no bridge, yet have three players, joint moves and weighted
// chance. It builds without Python and without OpenSpiel.
#include "block/loop.h"

#include <map>

#include "check.h"

namespace osv {
namespace {

// A coin shows 1 nine times in ten. All three then guess it at once, and score 1 if right.
class Guessing {
 public:
  using Move = uint8_t;
  struct Config {};
  explicit Guessing(const Config&) {}
  void Reset() { *this = Guessing(Config{}); }
  void Apply(int outcome) { coin_ = outcome; }
  void ApplyJoint(std::span<const int64_t> guesses) {
    guesses_.assign(guesses.begin(), guesses.end());
  }
  int NumActions() const { return 2; }
  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    visit(0, 0.1);
    visit(1, 0.9);
  }
  int Turn(uint64_t* legal) const {
    if (coin_ < 0) return kChance;
    std::fill_n(legal, 3, 0b11);
    return guesses_.empty() ? kSimultaneous : kTerminal;
  }
  void Rewards(bool over, double* out) const {
    for (int player = 0; player < 3; ++player) out[player] = over && guesses_[player] == coin_;
  }
  template <class Writer>
  void Observe(int player, Writer& out) const {
    out.Small(10 * player + coin_);
  }

 private:
  int coin_ = -1;
  std::vector<int64_t> guesses_;
};

constexpr size_t kEnvs = 2000;

struct Table {
  Table() {
    const std::pair<const char*, size_t> fields[] = {
        {"info_state", 12},     {"legal_mask", 6}, {"final_info_state", 12}, {"legal_bits", 24},
        {"rewards", 24},        {"terminated", 1}, {"episode_returns", 24},  {"current_player", 4},
        {"episode_lengths", 4}, {"truncated", 1},  {"is_first", 1}};
    for (const auto& [name, row_bytes] : fields) {
      memory[name].resize(kEnvs * row_bytes);
      columns.all.push_back({name, memory[name].data(), row_bytes});
    }
  }
  std::map<std::string, std::vector<char>> memory;
  Columns columns;
};

void PlaysSavesAndReplays() {
  const Setup setup{kEnvs, 3, 2, 1, true, true, true, Autoreset::kSameStep, 100, nullptr};
  Loop<Guessing> loop(setup, {});
  Table table;
  std::vector<int32_t> ids;
  std::vector<int64_t> guesses;
  for (size_t id = 0; id < kEnvs; ++id) {
    ids.push_back(id);
    guesses.insert(guesses.end(), {0, 1, 1});
    loop.GetDice(id).random.state = Random{id}.Next();
  }
  loop.Reset(table.columns, ids);
  const auto saved = loop.Save(table.columns, ids);
  loop.Step(table.columns, ids, guesses.data());

  const double* rewards = table.columns.Get<double>("rewards", 3);
  const float* finals = table.columns.Get<float>("final_info_state", 3);
  size_t ones = 0;
  for (int id : ids) {
    const int64_t coin = saved->GetEpisode(id).history.at(0);
    CHECK(loop.FinalHistory(id) == std::vector<int64_t>{coin, 0, 1, 1});
    CHECK(rewards[3 * id] == !coin && rewards[3 * id + 2] == coin);
    CHECK(finals[3 * id + 2] == 20 + coin);
    ones += coin;
  }
  CHECK(ones > 0.87 * kEnvs && ones < 0.93 * kEnvs);

  const auto first_time = table.memory;
  CHECK(loop.Restore(table.columns, ids, *saved, ids));
  loop.Step(table.columns, ids, guesses.data());
  CHECK(table.memory == first_time);

  CHECK(loop.Load(0, nullptr, {{1, true, true}, {0, 0, 0}, {1, 0, 0, 1}}));
  CHECK(!loop.Load(0, nullptr, {{1, true, true}, {0, 0, 0}, {1, 0, 2, 1}}));
  CHECK(!loop.Load(0, nullptr, {{0, true, false}, {0, 0, 0}, {2}}));
}

}  // namespace
}  // namespace osv

int main() { osv::PlaysSavesAndReplays(); }
