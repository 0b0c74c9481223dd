#include "base/parallel_for.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/compiler.h"

namespace osv {
namespace {

// Long enough to bridge the gap between two steps of a tight loop; after it, threads sleep.
constexpr Seconds kSpin = std::chrono::microseconds{500};
// Below this much work, waking another thread costs more than it saves.
constexpr Seconds kWorthSharing = std::chrono::microseconds{10};
// Above this much it surely pays, and between the two a trial decides.
constexpr Seconds kSurelyWorthSharing = std::chrono::microseconds{500};
// What a shared job costs after its end, when the caller reads what another core has written.
constexpr Seconds kAftermath = std::chrono::microseconds{3};
// A sent job costs more, since the caller must be woken too.
constexpr Seconds kWorthSending = std::chrono::microseconds{50};
// A chunk is a part of what is left in a lane, so the workers end together after few of them.
constexpr size_t kPartOfRest = 4, kLeastPartOfLane = 32;

// The gate's word: the number of the run, whether it may be joined, and how many have joined.
constexpr uint64_t kOpen = uint64_t{1} << 31, kNextRun = 2 * kOpen;

// Looks often between the spinner's turns, since each of those is a system call.
template <class Condition>
bool SpinUntil(Spinner& spinner, Condition done) {
  return spinner.Until([&] {
    for (int i = 0; i < 32 && !done(); ++i) Pause();
    return done();
  });
}

}  // namespace

// Each worker starts on its own lane, which keeps items in one core's cache, then helps the others.
struct ParallelFor::Job {
  struct alignas(64) Lane {
    std::atomic<size_t> next;
    size_t end;
  };

  explicit Job(size_t workers) : lanes(workers) {}

  void Prepare(size_t count, const Body& work) {
    body = &work;
    least = std::max<size_t>(1, count / (lanes.size() * kLeastPartOfLane));
    for (size_t i = 0; i < lanes.size(); ++i) {
      lanes[i].next.store(count * i / lanes.size(), std::memory_order_relaxed);
      lanes[i].end = count * (i + 1) / lanes.size();
    }
  }

  const Body* body = nullptr;
  Body kept_body;  // That of a sent job, which outlives the call.
  std::vector<Lane> lanes;
  size_t least = 1;
  std::exception_ptr failure;
};

// Outlives its owner if a thread is stuck.
struct ParallelFor::Shared {
  explicit Shared(size_t workers) : run(workers) {}

  // Threads join and leave a run with no lock, since one that waited for a lock would sleep.
  alignas(64) std::atomic<uint64_t> gate{0};
  std::atomic<bool> has_sent_jobs{false}, caller_sleeps{false};
  std::atomic<int> sleepers{0};
  alignas(64) Job run;
  std::atomic<bool> stopping{false};

  alignas(64) std::atomic<double> seconds_per_item{1};
  std::mutex mutex;
  // Worker 0 serves only sent jobs, since the caller takes its place in a run.
  std::condition_variable wake_first, wake_others, progress;
  std::deque<std::shared_ptr<Job>> sent_jobs;
  size_t running = 0;

  // Returns how many items it did.
  size_t Work(Job& job, size_t worker) {
    size_t done = 0;
    for (size_t i = 0; i < job.lanes.size(); ++i) {
      Job::Lane& lane = job.lanes[(worker + i) % job.lanes.size()];
      for (size_t begin = lane.next; !stopping && begin < lane.end; begin = lane.next) {
        const size_t chunk = std::max(job.least, (lane.end - begin) / kPartOfRest);
        if ((begin = lane.next.fetch_add(chunk)) >= lane.end) break;
        const size_t end = std::min(begin + chunk, lane.end);
        try {
          (*job.body)(begin, end);
        } catch (const std::exception&) {
          const std::lock_guard lock(mutex);
          if (!job.failure) job.failure = std::current_exception();
        }
        done += end - begin;
      }
    }
    return done;
  }

  // Falls fast and rises slowly: one preempted item must not make them all look costly.
  void NoteCost(double seconds) {
    seconds_per_item = std::min(seconds, seconds_per_item * 1.5 + 1e-9);
  }

  void WorkOnSent(Job& job, size_t worker) {
    const auto started = Clock::now();
    if (const size_t done = Work(job, worker)) {
      NoteCost(Seconds(Clock::now() - started).count() / done);
    }
  }

  // Helps with the present run if it is still open, and returns its number.
  uint64_t Join(size_t worker) {
    uint64_t seen = gate;
    while (seen & kOpen && !gate.compare_exchange_weak(seen, seen + 1)) continue;
    if (seen & kOpen) {
      Work(run, worker);
      if (--gate % kOpen == 0 && caller_sleeps) {
        const std::lock_guard lock(mutex);
        progress.notify_all();
      }
    }
    return seen / kNextRun;
  }

  void Serve(size_t worker) {
    Spinner spinner(kSpin);
    uint64_t last_run = 0;
    const auto has_news = [&] {
      return stopping || has_sent_jobs || (worker && gate / kNextRun != last_run);
    };
    while (!stopping) {
      // Worker 0 shares a core with the caller, which has its own work between jobs.
      if (!worker || !SpinUntil(spinner, has_news)) {
        std::unique_lock lock(mutex);
        sleepers += worker > 0;
        (worker ? wake_others : wake_first).wait(lock, has_news);
        sleepers -= worker > 0;
      }
      if (worker && gate / kNextRun != last_run) last_run = Join(worker);
      if (has_sent_jobs) ServeSent(worker);
    }
    const std::lock_guard lock(mutex);
    --running;
    progress.notify_all();
  }

  void ServeSent(size_t worker) {
    std::unique_lock lock(mutex);
    if (sent_jobs.empty()) return;
    const std::shared_ptr<Job> job = sent_jobs.front();
    lock.unlock();
    WorkOnSent(*job, worker);
    lock.lock();
    std::erase(sent_jobs, job);
    has_sent_jobs = !sent_jobs.empty();
    lock.unlock();
  }
};

ParallelFor::ParallelFor(int num_workers)
    : shared_(std::make_shared<Shared>(num_workers)), spinner_(kSpin) {}

ParallelFor::~ParallelFor() { Stop(Seconds(0)); }

Seconds ParallelFor::Cost(size_t count) const { return Seconds(count * shared_->seconds_per_item); }

void ParallelFor::StartThreads() {
  while (threads_.size() < shared_->run.lanes.size()) {
    const std::lock_guard lock(shared_->mutex);
    threads_.emplace_back(&Shared::Serve, shared_, threads_.size());
    ++shared_->running;
  }
}

// Returns how long the caller's own items took, each.
double ParallelFor::Share(size_t count, const Body& body, bool may_wake) {
  Shared& shared = *shared_;
  shared.run.Prepare(count, body);
  shared.gate += kNextRun + kOpen;
  if (may_wake && shared.sleepers) {
    std::unique_lock(shared.mutex).unlock();  // One that is about to sleep now does.
    shared.wake_others.notify_all();
  }
  const auto started = Clock::now();
  const size_t done = shared.Work(shared.run, 0);
  const double seconds = Seconds(Clock::now() - started).count();
  shared.gate -= kOpen;
  const auto all_have_left = [&] { return shared.gate % kOpen == 0; };
  if (!SpinUntil(spinner_, all_have_left)) {
    std::unique_lock lock(shared.mutex);
    shared.caller_sleeps = true;
    shared.progress.wait(lock, all_have_left);
    shared.caller_sleeps = false;
  }
  if (shared.run.failure) std::rethrow_exception(std::exchange(shared.run.failure, nullptr));
  return done ? seconds / done : shared.seconds_per_item.load();
}

void ParallelFor::Run(size_t count, const Body& body) {
  if (!count) return;
  const bool may_share = count > 1 && shared_->run.lanes.size() > 1 && Cost(count) >= kWorthSharing;
  const bool is_on_trial = may_share && Cost(count) < kSurelyWorthSharing;
  last_was_shared_ = is_on_trial ? trial_.Shares() : may_share;
  const auto started = Clock::now();
  if (last_was_shared_) {
    StartThreads();
    shared_->NoteCost(Share(count, body, /*may_wake=*/true));
  } else {
    body(0, count);
  }
  const double seconds = Seconds(Clock::now() - started).count() / count;
  if (!last_was_shared_) shared_->NoteCost(seconds);
  if (is_on_trial) trial_.Note(seconds + last_was_shared_ * kAftermath.count() / count);
}

void ParallelFor::FollowUp(size_t count, const Body& body) {
  if (!last_was_shared_ || shared_->sleepers) return body(0, count);
  Share(count, body, /*may_wake=*/false);
}

void ParallelFor::Send(size_t count, Body body) {
  last_was_shared_ = false;
  const auto job = std::make_shared<Job>(shared_->run.lanes.size());
  job->Prepare(count, job->kept_body = std::move(body));
  if (Cost(count) < kWorthSending) return shared_->WorkOnSent(*job, 0);
  StartThreads();
  {
    const std::lock_guard lock(shared_->mutex);
    shared_->sent_jobs.push_back(job);
    shared_->has_sent_jobs = true;
  }
  shared_->wake_others.notify_all();
  shared_->wake_first.notify_all();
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
