// Search trees. open_spiel_vec/search/_searcher.py is their one caller.
#include <deque>

#include "python/common.h"
#include "python/python_rules.h"
#include "search/forest.h"
#include "search/worlds.h"

namespace osv::search {
namespace {

Settings ToSettings(const py::dict& given) {
  Settings settings;
  const auto read = [&]<class T>(const char* name, T& field) { field = given[name].cast<T>(); };
#define OSV_READ(name) read(#name, settings.name)
  OSV_READ(num_players), OSV_READ(num_actions), OSV_READ(tensor_size), OSV_READ(all_views);
  OSV_READ(is_gumbel), OSV_READ(plays_out), OSV_READ(simulations), OSV_READ(leaves_per_call);
  OSV_READ(discount), OSV_READ(max_num_considered_actions), OSV_READ(gumbel_scale);
  OSV_READ(value_scale), OSV_READ(maxvisit_init), OSV_READ(rescale_values), OSV_READ(pb_c_init);
  OSV_READ(pb_c_base), OSV_READ(dirichlet_alpha), OSV_READ(dirichlet_fraction);
  OSV_READ(temperature), OSV_READ(solve), OSV_READ(worst_return), OSV_READ(best_return);
  OSV_READ(pb_c_per_action), OSV_READ(values_every_seat), OSV_READ(most_growing);
  OSV_READ(is_greedy), OSV_READ(span_of_returns), OSV_READ(memory_size), OSV_READ(stakes);
#undef OSV_READ
  settings.playout = {given["has_rewards_on_the_way"].cast<bool>(), settings.discount};
  if (const py::object runs = given["packing"]; !runs.is_none()) {
    settings.packing = ToPacking(runs.cast<GivenRuns>(), settings.tensor_size);
  }
  return settings;
}

template <class T>
T* Rows(py::array array, size_t rows, size_t row_bytes) {
  Require(array.flags() & py::array::c_style && size_t(array.nbytes()) == rows * row_bytes,
          "an array does not have the size that the search writes");
  return static_cast<T*>(array.mutable_data());
}

template <class T>
T* Rows(py::handle holder, const char* name, size_t rows, size_t row_bytes) {
  return Rows<T>(holder.attr(name).cast<py::array>(), rows, row_bytes);
}

// The caller keeps the arguments of `Begin` alive until it has called `End`.
template <class Search>
class Trees {
 public:
  Trees(const py::dict& settings, size_t num_envs, int num_workers)
      : forest_(std::make_unique<Forest<Search>>(ToSettings(settings), num_envs, num_workers)) {}
  ~Trees() {
    // A forked child has the locks but not the threads, so it must leave them alone.
    if (ProcessMark() != owner_) void(forest_.release());
  }

  // `roots` is a Roots, and `result` a SearchResult.
  void Begin(py::handle roots, const Array<uint64_t>& seeds, py::handle result) {
    const Settings& settings = forest_->settings();
    const size_t rows = seeds.size(), actions = settings.num_actions;
    const auto envs =
        CheckedIds(result.attr("env_ids").cast<Array<int32_t>>(), forest_->num_envs());
    Require(envs.size() == rows, "wrong number of seeds");
    needs_gil_ = py::isinstance<py::list>(roots.attr("positions"));
    const bool may_use_threads =
        roots.attr("is_thread_safe").cast<bool>() && ProcessMark() == owner_;
    forest_->Begin({envs,
                    seeds.data(),
                    Rows<int64_t>(roots, "origins", rows, 8),
                    needs_gil_ ? FromStates(roots) : FromCopies(roots, rows),
                    may_use_threads && !needs_gil_,
                    {Rows<int64_t>(result, "actions", rows, 8),
                     Rows<float>(result, "policy", rows, 4 * actions),
                     Rows<int32_t>(result, "visits", rows, 4 * actions),
                     Rows<float>(result, "values", rows, 4 * settings.num_players)}});
  }

  size_t MostLeaves() const { return forest_->MostLeaves(); }

  // The last five are the fields of a Leaves. Returns how many of their rows it has written.
  size_t Advance(const Array<float>& logits, const Array<float>& values, const Array<float>& kept,
                 py::array views, py::array masks, py::array players, py::array env_ids,
                 py::array memory) {
    const Settings& settings = forest_->settings();
    const size_t waiting = forest_->NumWaiting(), rows = MostLeaves();
    Require(Values(logits).size() == waiting * settings.num_actions &&
                Values(values).size() == waiting * settings.num_players &&
                Values(kept).size() == waiting * settings.memory_size,
            "the evaluation does not fit the waiting leaves");
    const Leaves out{Rows<uint8_t>(views, rows, forest_->view_bytes()),
                     Rows<uint8_t>(masks, rows, forest_->mask_bytes()),
                     Rows<int32_t>(players, rows, 4), Rows<int32_t>(env_ids, rows, 4),
                     Rows<float>(memory, rows, 4 * settings.memory_size)};
    Work([&] { forest_->Advance(logits.data(), values.data(), kept.data(), out); });
    return forest_->NumWaiting();
  }

  void PlayOut(double seconds) {
    Work([&] { forest_->PlayOut(Seconds(seconds)); });
  }
  void End() { forest_->End(); }

  // Fills in the details of `result`, the SearchResult of the run that has just finished.
  void Explain(py::handle result) const {
    const auto ids = result.attr("env_ids").cast<Array<int32_t>>();
    const auto envs = CheckedIds(ids, forest_->num_envs());
    const size_t rows = envs.size(), width = forest_->settings().num_actions;
    const int64_t* actions = Rows<int64_t>(result, "actions", rows, 8);
    float* values = Rows<float>(result, "action_values", rows, 4 * width);
    float* priors = Rows<float>(result, "priors", rows, 4 * width);
    bool* is_proven = Rows<bool>(result, "is_proven", rows, 1);
    const py::list lines = result.attr("lines");
    for (size_t row = 0; row < rows; ++row) {
      if (actions[row] < 0) continue;
      const Search& tree = forest_->tree(envs[row]);
      lines[row] = tree.Explain(actions[row], values + row * width, priors + row * width);
      is_proven[row] = tree.is_proven();
    }
  }

 private:
  using Starts = std::function<Start(size_t row)>;

  Starts FromCopies(py::handle roots, size_t rows) const {
    const py::object positions = roots.attr("positions");
    const Saved& saved = positions.cast<const Saved&>();
    const bool* have_paid = Rows<bool>(roots, "have_paid", rows, 1);
    return [&saved, have_paid, keeps = !forest_->settings().is_gumbel](size_t row) {
      Start start{[&saved, row] { return saved.MakeWalker(row); }, {}, have_paid[row]};
      if (keeps) start.history = saved.GetEpisode(row).history;
      return start;
    };
  }

  Starts FromStates(py::handle roots) const {
    struct Held {
      explicit Held(PythonRules::Config given) : config(std::move(given)) {}
      PythonRules::Config config;
      PythonRules root{config};
    };
    const auto held = std::make_shared<std::deque<Held>>();
    return [held, roots, &settings = forest_->settings()](size_t row) {
      const py::object state = py::list(roots.attr("positions"))[row];
      if (state.is_none()) return Start{[] { return std::unique_ptr<Walker>(); }, {}, false};
      held->emplace_back(PythonRules::Config{state, roots.attr("observe"), settings.num_players,
                                             settings.num_actions, settings.tensor_size,
                                             roots.attr("redeal")});
      const PythonRules& root = held->back().root;
      return Start{[&root] { return std::make_unique<WalkerOf<PythonRules>>(root); },
                   state.attr("history")().cast<std::vector<int64_t>>(),
                   roots.attr("have_paid").cast<Array<bool>>().at(row)};
    };
  }

  template <class Body>
  void Work(Body body) {
    try {
      needs_gil_ ? body() : WithoutGil(body);
    } catch (const TreeFailure& failure) {
      if (!failure.is_evaluators) throw EnvFailure(failure.env, failure.what());
      const std::string message = std::string("evaluate returned ") + failure.what() +
                                  ", at a leaf of env " + std::to_string(failure.env);
      py::set_error(py::module_::import("open_spiel_vec.errors").attr("UsageError"),
                    message.c_str());
      throw py::error_already_set();
    }
  }

  const int64_t owner_ = ProcessMark();
  std::unique_ptr<Forest<Search>> forest_;
  bool needs_gil_ = false;
};

template <class Search>
void BindTrees(py::module_& module, const char* name) {
  using Bound = Trees<Search>;
  py::class_<Bound>(module, name, py::module_local())
      .def(py::init<const py::dict&, size_t, int>())
      .def("begin", &Bound::Begin)
      .def("most_leaves", &Bound::MostLeaves)
      .def("advance", &Bound::Advance)
      .def("play_out", &Bound::PlayOut)
      .def("end", &Bound::End)
      .def("explain", &Bound::Explain)
      .attr("NODE_BYTES") = sizeof(Node);
}

}  // namespace
}  // namespace osv::search

void osv::BindSearch(py::module_& module) {
  py::class_<Walker>(module, "Walker", py::module_local())
      .def("redeal",
           [](Walker& walker, int player, uint64_t seed) {
             Random random{seed};
             walker.Redeal(player, random);
           })
      .def("rewind", &Walker::Rewind)
      .def("observe", [](const Walker& walker, int player, Array<float> out) {
        walker.Observe(player, out.mutable_data());
      });
  search::BindTrees<search::Tree>(module, "Trees");
  search::BindTrees<search::Worlds>(module, "Worlds");
}
