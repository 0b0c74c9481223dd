#include "base/parallel_for.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

namespace osv {
namespace {

// Long enough to bridge the gap between two steps of a tight loop; after it, threads sleep.
constexpr Seconds kSpin = std::chrono::microseconds{500};
// Below this much work, waking another thread costs more than it saves.
constexpr Seconds kWorthSharing = std::chrono::microseconds{8};
// A sent job costs more, since the caller must be woken too.
constexpr Seconds kWorthSending = std::chrono::microseconds{50};
constexpr size_t kChunksPerWorker = 8;

}  // namespace

// Each worker starts on its own lane, which keeps items in one core's cache, then helps the others.
struct ParallelFor::Job {
  struct alignas(64) Lane {
    std::atomic<size_t> next;
    size_t end;
  };

  Job(size_t count, Body work, size_t workers, bool is_sent)
      : body(std::move(work)),
        lanes(workers),
        chunk(std::max<size_t>(
            1, workers == 1 && !is_sent ? count : count / (workers * kChunksPerWorker))),
        sent(is_sent),
        left(count) {
    for (size_t i = 0; i < lanes.size(); ++i) {
      lanes[i].next = count * i / lanes.size();
      lanes[i].end = count * (i + 1) / lanes.size();
    }
  }

  const Body body;
  std::vector<Lane> lanes;
  const size_t chunk;
  const bool sent;
  std::atomic<size_t> left;
  std::exception_ptr failure;
};

// Outlives its owner if a thread is stuck.
struct ParallelFor::Shared {
  size_t num_workers = 1;
  std::atomic<double> seconds_per_item{1};
  std::atomic<bool> has_jobs{false}, stopping{false};

  std::mutex mutex;
  // Worker 0 serves only sent jobs, since the caller takes its place in Run.
  std::condition_variable wake_first, wake_others, progress;
  std::deque<std::shared_ptr<Job>> jobs;
  size_t running = 0;

  void RunChunk(Job& job, size_t begin, size_t end) {
    try {
      job.body(begin, end);
    } catch (const std::exception&) {
      const std::lock_guard lock(mutex);
      if (!job.failure) job.failure = std::current_exception();
    }
    if (job.left.fetch_sub(end - begin) != end - begin || job.sent) return;
    const std::lock_guard lock(mutex);
    progress.notify_all();
  }

  void Work(Job& job, size_t worker) {
    const auto started = Clock::now();
    size_t done = 0;
    for (size_t i = 0; i < job.lanes.size(); ++i) {
      Job::Lane& lane = job.lanes[(worker + i) % job.lanes.size()];
      for (size_t begin; !stopping && (begin = lane.next.fetch_add(job.chunk)) < lane.end;) {
        const size_t end = std::min(begin + job.chunk, lane.end);
        RunChunk(job, begin, end);
        done += end - begin;
      }
    }
    if (!done) return;
    // Falls fast and rises slowly: one preempted item must not make them all look costly.
    const double seconds = Seconds(Clock::now() - started).count() / done;
    const double known = seconds_per_item;
    seconds_per_item = std::min(seconds, known * 1.5 + 1e-9);
  }

  void Retire(const std::shared_ptr<Job>& job) {
    const std::lock_guard lock(mutex);
    std::erase(jobs, job);
    has_jobs = !jobs.empty();
  }

  void Serve(size_t worker) {
    Spinner spinner(kSpin);
    while (true) {
      // Worker 0 shares a core with the caller, which has its own work between jobs.
      if (worker) spinner.Until([&] { return has_jobs || stopping; });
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

ParallelFor::ParallelFor(int num_workers) : shared_(std::make_shared<Shared>()), spinner_(kSpin) {
  shared_->num_workers = num_workers;
}

ParallelFor::~ParallelFor() { Stop(Seconds(0)); }

Seconds ParallelFor::Cost(size_t count) const { return Seconds(count * shared_->seconds_per_item); }

void ParallelFor::Post(const std::shared_ptr<Job>& job) {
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

void ParallelFor::Run(size_t count, Body body) {
  const size_t workers = Cost(count) < kWorthSharing ? 1 : std::min(shared_->num_workers, count);
  const auto job = std::make_shared<Job>(count, std::move(body), workers, false);
  if (workers > 1) Post(job);
  shared_->Work(*job, 0);
  if (workers > 1) shared_->Retire(job);
  const auto done = [&] { return job->left == 0; };
  if (!spinner_.Until(done)) {
    std::unique_lock lock(shared_->mutex);
    shared_->progress.wait(lock, done);
  }
  if (job->failure) std::rethrow_exception(job->failure);
}

void ParallelFor::Send(size_t count, Body body) {
  const auto job = std::make_shared<Job>(count, std::move(body), shared_->num_workers, true);
  Cost(count) < kWorthSending ? shared_->Work(*job, 0) : Post(job);
}

bool ParallelFor::Stop(Seconds timeout) {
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
