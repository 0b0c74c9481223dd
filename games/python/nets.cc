// The network in the loop. open_spiel_vec/search/_lookahead.py is its one caller.
#include <map>
#include <numeric>

#include "nets/self_play.h"
#include "python/common.h"
#include "python/python_rules.h"

namespace osv::nets {
namespace {

template <class T>
T Field(py::handle holder, const char* name) {
  return holder.attr(name).cast<T>();
}

template <class T>
py::array_t<T> ToArray(const std::vector<T>& values) {
  return py::array_t<T>(values.size(), values.data());
}

Inputs ToInputs(py::handle given) {
  Inputs inputs;
  auto& [features, patterns] = inputs;
#define OSV_READ(to, name) to.name = Field<decltype(to.name)>(given, #name)
  OSV_READ(features, entries), OSV_READ(features, lows), OSV_READ(features, highs);
  OSV_READ(features, contexts), OSV_READ(features, count), OSV_READ(features, tensor_size);
  OSV_READ(patterns, first_rows), OSV_READ(patterns, last_rows);
#undef OSV_READ
  Require(std::ranges::equal(patterns.first_rows, patterns.last_rows,
                             [](int first, int last) { return 0 <= first && first <= last; }),
          "a pattern is damaged");
  patterns.links.resize(features.count);
  for (auto [feature, window, step] : Field<std::vector<std::array<int, 3>>>(given, "links")) {
    Require(size_t(window) < patterns.first_rows.size() && step > 0, "a pattern is damaged");
    patterns.links.at(feature).push_back({window, step});
  }
  return inputs;
}

// `weights` has the fields of Weights, in their order.
Model ToModel(std::shared_ptr<Inputs> inputs, const std::array<Array<float>, 7>& weights,
              py::handle stakes, float spread, bool follows_forced_moves, bool hides_actions) {
  const auto& [features, patterns] = *inputs;
  const auto& [table, rows, bias, hidden, hidden_bias, output, output_bias] = weights;
  const Stakes read{Field<int>(stakes, "kind"),         Field<int>(stakes, "players"),
                    Field<bool>(stakes, "is_squashed"), Field<float>(stakes, "offset"),
                    Field<float>(stakes, "scale"),      Field<float>(stakes, "discount"),
                    Field<float>(stakes, "goal")};
  const int outputs = read.kind == Stakes::kEachAlone ? read.players : 1;
  const py::ssize_t narrow = output.size() / outputs;
  Require(rows.size() == patterns.Rows() * std::min<py::ssize_t>(bias.size(), kPatternUnits) &&
              table.size() == features.count * bias.size() &&
              (hidden_bias.size() == narrow || hidden_bias.size() == read.players * narrow) &&
              hidden.size() == hidden_bias.size() * bias.size() &&
              output_bias.size() == outputs && output.size() % (kHidden * outputs) == 0,
          "the weights do not fit the features");
  return {inputs,
          Network({Values(table), Values(rows), Values(bias), Values(hidden), Values(hidden_bias),
                   Values(output), Values(output_bias)},
                  patterns),
          read, spread, follows_forced_moves, hides_actions};
}

constexpr double kEndlessSeconds = 1e9;
constexpr int64_t kStalledSteps = 200;  // With nothing won, so long an episode teaches nothing.
// For a move of shallow self-play. In a wide game, more moves teach more than sounder ones.
constexpr int64_t kShallowPositions = 400;

struct Stop {
  std::atomic<bool> is_set = false;
};

// The line that starts at one of a Roots' positions, if somebody is to move there.
class Start {
 public:
  Start(const Model& model, py::handle roots, size_t row) {
    const py::object positions = roots.attr("positions");
    if (!py::isinstance<py::list>(positions)) {
      line = positions.cast<const Saved&>().MakeLine(row);
    } else if (const py::object state = py::list(positions)[row]; !state.is_none()) {
      const int actions = state.attr("num_distinct_actions")().cast<int>();
      config_ = {state, roots.attr("observe"), model.stakes.players, actions,
                 size_t(model.inputs->features.tensor_size)};
      line = std::make_unique<LineOf<PythonRules>>(PythonRules(*config_));
    }
    keeps_gil_ = config_ || !Field<bool>(roots, "is_thread_safe");
  }

  template <class Body>
  void Work(Body body) const {
    keeps_gil_ ? body() : WithoutGil(body);
  }

 private:
  std::optional<PythonRules::Config> config_;
  bool keeps_gil_;

 public:
  std::unique_ptr<Line> line;
};

// The action, its value, the depth, the expansions and the positions judged.
py::object Choose(const Model& model, py::handle roots, size_t row, std::vector<int> actions,
                  int64_t expansions, std::optional<double> seconds, float noise, uint64_t seed,
                  const Stop& stop) {
  Budget budget{expansions, Budget::Clock::time_point::max(), &stop.is_set, noise};
  budget.is_thorough = true;
  if (seconds && *seconds < kEndlessSeconds) {
    budget.deadline = Budget::Clock::now() + std::chrono::microseconds(int64_t(*seconds * 1e6));
  }
  const Start start(model, roots, row);
  if (!start.line) return py::none();
  Choice choice{};
  int64_t judged = 0;
  start.Work([&] {
    Judge judge(model, *start.line);
    Random random{seed};
    if (actions.empty()) start.line->Legal(0, actions);
    AlphaBeta search(model, *start.line, judge);
    choice = search.Choose(start.line->Mover(0), actions, budget, random);
    judged = judge.count();
  });
  return py::make_tuple(choice.action, model.stakes.Value(choice.score), choice.depth,
                        choice.expansions, judged);
}

// Episodes that several threads play between them. Which thread plays one makes no difference.
class Round {
 public:
  Round(const Model& model, py::handle manner, std::vector<uint64_t> seeds, const Stop& stop)
      : model_(model), seeds_(std::move(seeds)), played_(seeds_.size()) {
    manner_ = {{Field<int64_t>(manner, "simulations"), Budget::Clock::time_point::max(),
                &stop.is_set, Field<float>(manner, "noise")},
               Field<size_t>(manner, "breadth"),
               Field<int>(manner, "random_moves"),
               Field<float>(manner, "random_share"),
               Field<float>(manner, "td_lambda"),
               Field<int64_t>(manner, "max_episode_steps")};
    int64_t& positions = manner_.budget.positions = manner_.breadth;
    if (manner_.budget.expansions <= 1) positions = std::min(positions, kShallowPositions);
  }

  // Returns once no episode is left to begin. `roots` holds any position of the game.
  void Help(py::handle roots) {
    const Start start(model_, roots, 0);
    Require(bool(start.line), "nobody is to move in the first position");
    start.Work([&] {
      SelfPlay player(model_, manner_, *start.line);
      for (size_t i; (i = next_++) < seeds_.size();) played_[i] = player.Play(seeds_[i]);
    });
  }

  // Once every thread has returned: the rows' columns, and the sums of the episodes.
  py::tuple Collect() const {
    Played all;
    std::map<std::string, double> sums;
    const auto extend = [](auto& to, auto& from) { to.insert(to.end(), from.begin(), from.end()); };
    for (const Played& each : played_) {
      extend(all.features, each.features), extend(all.viewers, each.viewers);
      extend(all.actions, each.actions), extend(all.targets, each.targets);
      extend(all.draws, each.draws), extend(all.freedoms, each.freedoms);
      sums["steps"] += each.steps, sums["judged"] += each.judged, sums["surprise"] += each.surprise;
      sums["surprises"] += each.surprises, sums["busy_seconds"] += each.busy_seconds;
      sums["episodes"] += each.is_whole, sums["episode_length"] += each.is_whole * each.steps;
      sums["first_seat_return"] += each.is_whole * each.first_seat_return;
      sums["stalled"] += each.steps >= kStalledSteps && each.first_seat_return == 0;
    }
    py::dict rows;
    rows["features"] = ToArray(all.features), rows["viewers"] = ToArray(all.viewers);
    rows["actions"] = ToArray(all.actions), rows["targets"] = ToArray(all.targets);
    rows["draws"] = ToArray(all.draws), rows["freedoms"] = ToArray(all.freedoms);
    return py::make_tuple(rows, sums);
  }

 private:
  const Model& model_;
  Manner manner_;
  std::vector<uint64_t> seeds_;
  std::vector<Played> played_;
  std::atomic<size_t> next_ = 0;
};

// For `embedding_bag`: each position's rows of a table, and each row's positions.
class Lists {
 public:
  explicit Lists(size_t table_size) : starts_(table_size + 1) {}
  void Begin() { offsets_.push_back(rows_.size()); }
  void Add(int row) { rows_.push_back(row); }

  void Transpose() {
    for (int row : rows_) ++starts_.at(row);
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    holders_.assign(rows_.size(), 0);
    for (size_t i = offsets_.size(), at = rows_.size(); i--;) {
      while (at > size_t(offsets_[i])) holders_[--starts_[rows_[--at]]] = i;
    }
    starts_.pop_back();
  }

  py::tuple ToArrays() const {
    return py::make_tuple(ToArray(rows_), ToArray(offsets_), ToArray(holders_), ToArray(starts_));
  }

 private:
  std::vector<int32_t> rows_, offsets_, holders_, starts_;
};

// The lists of the features, and those of the patterns. Position `i` is `bits[places[i]]`, with
// feature `f` renamed as `names[turns[i]][f]`.
py::tuple List(const Inputs& inputs, const Array<uint64_t>& bits, const Array<int64_t>& places,
               const Array<int32_t>& names, const Array<int64_t>& turns) {
  const Patterns& patterns = inputs.patterns;
  const size_t words = bits.shape(1), count = inputs.features.count, size = places.size();
  std::vector<int> codes(patterns.last_rows.size());
  Lists features(count), rows(patterns.Rows());
  WithoutGil([&] {
    for (size_t i = 0; i < size; ++i) {
      if (i + 8 < size) PrefetchLine<false>(bits.data() + places.data()[i + 8] * words);
      features.Begin(), rows.Begin();
      const int32_t* name = names.data(turns.at(i));
      ForEachAction({bits.data(places.at(i)), words}, [&](size_t f) {
        Require(f < count, "a row has a feature that the network lacks");
        features.Add(name[f]);
        for (const auto [window, step] : patterns.links[name[f]]) codes[window] += step;
      });
      for (size_t w = 0; w < codes.size(); ++w) {
        if (codes[w]) rows.Add(patterns.Row(w, std::exchange(codes[w], 0)));
      }
    }
    features.Transpose(), rows.Transpose();
  });
  return py::make_tuple(features.ToArrays(), rows.ToArrays());
}

}  // namespace
}  // namespace osv::nets

void osv::BindNets(py::module_& parent) {
  using namespace nets;
  py::module_ module = parent.def_submodule("nets");
  py::class_<Inputs, std::shared_ptr<Inputs>>(module, "Inputs", py::module_local())
      .def(py::init(&ToInputs))
      .def("list", &List);
  py::class_<Model>(module, "Model", py::module_local())
      .def(py::init(&ToModel))
      .def("choose", &Choose);
  py::class_<Stop>(module, "Stop", py::module_local())
      .def(py::init())
      .def("set", [](Stop& stop) { stop.is_set = true; });
  py::class_<Round>(module, "Round", py::module_local())
      .def(py::init<const Model&, py::handle, std::vector<uint64_t>, const Stop&>(),
           py::keep_alive<1, 2>(), py::keep_alive<1, 5>())
      .def("help", &Round::Help)
      .def("collect", &Round::Collect);
}
