#include "thread_pool.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

namespace osv {
namespace {

using Clock = std::chrono::steady_clock;

// Long enough to bridge the gap between two steps of a tight loop; after it, threads sleep.
constexpr std::chrono::microseconds kSpin{500};
// Below this much work, waking another thread costs more than it saves.
constexpr ThreadPool::Seconds kWorthSharing = std::chrono::microseconds{8};
// A sent job costs more, since the caller must be woken too.
constexpr ThreadPool::Seconds kWorthSending = std::chrono::microseconds{50};
constexpr size_t kChunksPerWorker = 8;

template <class Condition>
void SpinUntil(Condition done) {
  const auto deadline = Clock::now() + kSpin;
  while (!done() && Clock::now() < deadline) std::this_thread::yield();
}

}  // namespace

// Each worker starts on its own lane, which keeps envs in one core's cache, then helps the others.
struct ThreadPool::Job {
  struct alignas(64) Lane {
    std::atomic<size_t> next;
    size_t end;
  };

  Job(const Rows& out, std::span<const int32_t> envs, std::span<const int64_t> moves,
      size_t workers, bool is_sent)
      : rows(out),
        ids(envs.begin(), envs.end()),
        actions(moves.begin(), moves.end()),
        lanes(workers),
        chunk(workers == 1 && !is_sent
                  ? ids.size()
                  : std::max<size_t>(1, ids.size() / (workers * kChunksPerWorker))),
        sent(is_sent),
        left(ids.size()) {
    for (size_t i = 0; i < lanes.size(); ++i) {
      lanes[i].next = ids.size() * i / lanes.size();
      lanes[i].end = ids.size() * (i + 1) / lanes.size();
    }
  }

  const Rows rows;
  const std::vector<int32_t> ids;
  const std::vector<int64_t> actions;
  std::vector<Lane> lanes;
  const size_t chunk;
  const bool sent;
  std::atomic<size_t> left;
};

// Outlives the pool if a thread is stuck.
struct ThreadPool::Shared {
  std::shared_ptr<Block> block;
  size_t num_workers = 1;
  std::atomic<double> seconds_per_env{1};
  std::atomic<bool> has_jobs{false}, stopping{false};

  std::mutex mutex;
  // Worker 0 serves only sent jobs, since the caller takes its place in Run.
  std::condition_variable wake_first, wake_others, progress;
  std::deque<std::shared_ptr<Job>> jobs;
  std::vector<int32_t> finished;
  std::optional<EnvFailure> failure;
  size_t running = 0, wanted = 0;

  void StepChunk(Job& job, size_t begin, size_t end) {
    const std::span<const int32_t> ids(job.ids.data() + begin, end - begin);
    try {
      block->Step(job.rows, ids, job.actions.data() + begin * block->setup().seats());
    } catch (const EnvFailure& error) {
      const std::lock_guard lock(mutex);
      if (!failure) failure = error;
    }
    const bool last = job.left.fetch_sub(ids.size()) == ids.size();
    if (!job.sent && !last) return;
    const std::lock_guard lock(mutex);
    if (job.sent) finished.insert(finished.end(), ids.begin(), ids.end());
    if (!job.sent || finished.size() >= wanted) progress.notify_all();
  }

  void Work(Job& job, size_t worker) {
    const auto started = Clock::now();
    size_t stepped = 0;
    for (size_t i = 0; i < job.lanes.size(); ++i) {
      Job::Lane& lane = job.lanes[(worker + i) % job.lanes.size()];
      for (size_t begin; !stopping && (begin = lane.next.fetch_add(job.chunk)) < lane.end;) {
        const size_t end = std::min(begin + job.chunk, lane.end);
        StepChunk(job, begin, end);
        stepped += end - begin;
      }
    }
    if (!stepped) return;
    // Falls fast and rises slowly: one preempted step must not look like a costly game.
    const double seconds = Seconds(Clock::now() - started).count() / stepped;
    const double known = seconds_per_env;
    seconds_per_env = std::min(seconds, known * 1.5 + 1e-9);
  }

  void Retire(const std::shared_ptr<Job>& job) {
    const std::lock_guard lock(mutex);
    std::erase(jobs, job);
    has_jobs = !jobs.empty();
  }

  void Serve(size_t worker) {
    while (true) {
      // Worker 0 shares a core with the caller, which has its own work between steps.
      if (worker) SpinUntil([&] { return has_jobs || stopping; });
      std::unique_lock lock(mutex);
      (worker ? wake_others : wake_first).wait(lock, [&] {
        return stopping || (!jobs.empty() && (worker || jobs.front()->sent));
      });
      if (stopping) {
        --running;
        return progress.notify_all();
      }
      const std::shared_ptr<Job> job = jobs.front();
      lock.unlock();
      Work(*job, worker);
      Retire(job);
    }
  }
};

ThreadPool::ThreadPool(std::shared_ptr<Block> block, int num_workers)
    : shared_(std::make_shared<Shared>()) {
  shared_->block = std::move(block);
  shared_->num_workers = num_workers;
}

ThreadPool::~ThreadPool() { Stop(Seconds(0)); }

ThreadPool::Seconds ThreadPool::Cost(size_t num_envs) const {
  return Seconds(num_envs * shared_->seconds_per_env);
}

void ThreadPool::Post(const std::shared_ptr<Job>& job) {
  {
    const std::lock_guard lock(shared_->mutex);
    while (threads_.size() < shared_->num_workers) {
      threads_.emplace_back(&Shared::Serve, shared_, threads_.size());
      ++shared_->running;
    }
    shared_->jobs.push_back(job);
    shared_->has_jobs = true;
  }
  shared_->wake_others.notify_all();
  if (job->sent) shared_->wake_first.notify_all();
}

void ThreadPool::Run(const Rows& rows, std::span<const int32_t> ids,
                     std::span<const int64_t> actions) {
  const size_t workers =
      Cost(ids.size()) < kWorthSharing ? 1 : std::min(shared_->num_workers, ids.size());
  const auto job = std::make_shared<Job>(rows, ids, actions, workers, false);
  if (workers > 1) Post(job);
  shared_->Work(*job, 0);
  if (workers > 1) shared_->Retire(job);
  const auto done = [&] { return job->left == 0; };
  SpinUntil(done);
  std::unique_lock lock(shared_->mutex);
  shared_->progress.wait(lock, done);
  if (shared_->failure) throw *shared_->failure;
}

void ThreadPool::Send(const Rows& rows, std::span<const int32_t> ids,
                      std::span<const int64_t> actions) {
  const auto job = std::make_shared<Job>(rows, ids, actions, shared_->num_workers, true);
  Cost(ids.size()) < kWorthSending ? shared_->Work(*job, 0) : Post(job);
}

std::vector<int32_t> ThreadPool::Collect(Seconds timeout, size_t wanted) {
  // No spinning here: every core already has a worker.
  std::unique_lock lock(shared_->mutex);
  shared_->wanted = wanted;
  shared_->progress.wait_for(lock, timeout, [&] { return shared_->finished.size() >= wanted; });
  if (shared_->failure) throw *shared_->failure;
  return std::exchange(shared_->finished, {});
}

bool ThreadPool::Stop(Seconds timeout) {
  std::unique_lock lock(shared_->mutex);
  shared_->stopping = true;
  shared_->wake_first.notify_all();
  shared_->wake_others.notify_all();
  const bool stopped = shared_->progress.wait_for(lock, timeout, [&] { return !shared_->running; });
  lock.unlock();
  for (std::thread& thread : threads_) stopped ? thread.join() : thread.detach();
  threads_.clear();
  return stopped;
}

}  // namespace osv
