// Steps a block on a ParallelFor, in lock-step or first-ready.
#include <condition_variable>
#include <mutex>

#include "base/parallel_for.h"
#include "python/common.h"

namespace osv {
namespace {

// The sent envs that have finished, in that order.
struct Arrivals {
  std::mutex mutex;
  std::condition_variable enough;
  std::vector<int32_t> ids;
  size_t wanted = 0;
  std::optional<EnvFailure> failure;
};

// The threads that made the last lock-step, while no call is using them. The GIL guards this.
ParallelFor* idle_threads = nullptr;

class Threads {
 public:
  Threads(std::shared_ptr<Block> block, int num_workers)
      : block_(std::move(block)), threads_(std::make_unique<ParallelFor>(num_workers)) {}
  ~Threads() { Stop(); }

  void Run(const py::dict& arrays, const Array<int32_t>& given, const Array<int64_t>& actions) {
    const Setup& setup = block_->setup();
    const Columns columns = Borrow(arrays, setup.num_envs);
    const Block::Ids ids = CheckedIds(given, setup.num_envs);
    const int64_t* moves = CheckedActions(actions, ids, setup);
    WithoutGil([&, &threads = Live()] {
      threads.Run(ids.size(), [&](size_t begin, size_t end) {
        block_->Step(columns, ids.subspan(begin, end - begin), moves + begin * setup.seats());
      });
    });
    idle_threads = threads_.get();
  }

  void Send(const py::dict& arrays, const Array<int32_t>& given, const Array<int64_t>& actions) {
    const Setup& setup = block_->setup();
    const Block::Ids checked = CheckedIds(given, setup.num_envs);
    const int64_t* first = CheckedActions(actions, checked, setup);
    auto step = [block = block_, arrivals = arrivals_, columns = Borrow(arrays, setup.num_envs),
                 all = std::vector(checked.begin(), checked.end()),
                 moves = std::vector(first, first + actions.size())](size_t begin, size_t end) {
      const Block::Ids ids(&all[begin], end - begin);
      std::optional<EnvFailure> failure;
      try {
        block->Step(columns, ids, &moves[begin * block->setup().seats()]);
      } catch (const EnvFailure& error) {
        failure = error;
      }
      const std::lock_guard lock(arrivals->mutex);
      if (!arrivals->failure) arrivals->failure = failure;
      arrivals->ids.insert(arrivals->ids.end(), ids.begin(), ids.end());
      if (arrivals->ids.size() >= arrivals->wanted) arrivals->enough.notify_all();
    };
    arrays_ = arrays;
    WithoutGil([&, &threads = Live()] { threads.Send(checked.size(), std::move(step)); });
  }

  // Waits up to `timeout` for `wanted` envs. It does not spin: every core already has a worker.
  Array<int32_t> Collect(double timeout, size_t wanted) {
    std::vector<int32_t> ids;
    WithoutGil([&, &arrivals = *arrivals_] {
      std::unique_lock lock(arrivals.mutex);
      arrivals.wanted = wanted;
      arrivals.enough.wait_for(lock, Seconds(timeout),
                               [&] { return arrivals.ids.size() >= wanted; });
      if (arrivals.failure) throw *arrivals.failure;
      ids.swap(arrivals.ids);
    });
    return Array<int32_t>(ids.size(), ids.data());
  }

  void Stop() {
    if (!threads_) return;
    idle_threads = nullptr;
    // A forked child has the locks but not the threads, so it must leave them alone.
    if (ProcessMark() != owner_) return void(threads_.release());
    const auto threads = std::move(threads_);
    bool stopped = false;
    // A thread may be waiting for the GIL, to explain a mistake in a user's own rules.
    WithoutGil([&] { stopped = threads->Stop(Seconds(1)); });
    if (!stopped && arrays_) arrays_.attr("copy")().release();
  }

 private:
  ParallelFor& Live() {
    Require(threads_ != nullptr, "the threads were stopped");
    idle_threads = nullptr;
    return *threads_;
  }

  const int64_t owner_ = ProcessMark();
  py::object arrays_;  // Kept alive for as long as a thread may write to them.
  const std::shared_ptr<Block> block_;
  const std::shared_ptr<Arrivals> arrivals_ = std::make_shared<Arrivals>();
  std::unique_ptr<ParallelFor> threads_;
};

}  // namespace

void OverRows(size_t count, size_t bytes, const std::function<void(size_t, size_t)>& body) {
  constexpr size_t kWorthSharing = 24 << 10;
  idle_threads&& bytes >= kWorthSharing ? idle_threads->FollowUp(count, body) : body(0, count);
}

void BindThreads(py::module_& module) {
  py::class_<Threads>(module, "Threads", py::module_local())
      .def(py::init<std::shared_ptr<Block>, int>())
      .def("run", &Threads::Run)
      .def("send", &Threads::Send)
      .def("collect", &Threads::Collect)
      .def("stop", &Threads::Stop);
}

}  // namespace osv
