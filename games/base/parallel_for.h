// Runs the parts of a loop on several threads. It knows no game and never touches Python.
#pragma once

#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "base/sharing_trial.h"
#include "base/spin.h"

namespace osv {

// One thread at a time may call it. It learns what an item costs, so give it one kind of work.
class ParallelFor {
 public:
  using Body = std::function<void(size_t begin, size_t end)>;

  explicit ParallelFor(int num_workers);
  ~ParallelFor();

  // Returns when all items are done, and throws what `body` first threw. The caller works too.
  void Run(size_t count, const Body& body);
  // For a little more work on the items of the last `Run`, whose data its threads have at hand.
  // They take part only if they are still awake.
  void FollowUp(size_t count, const Body& body);
  // Returns at once, unless the work is cheaper than handing it over. `body` must not throw.
  void Send(size_t count, Body body);
  // False if a thread is stuck inside a body, which then outlives this object.
  bool Stop(Seconds timeout);

 private:
  struct Job;
  struct Shared;
  Seconds Cost(size_t count) const;
  void StartThreads();
  double Share(size_t count, const Body& body, bool may_wake);

  std::shared_ptr<Shared> shared_;
  std::vector<std::thread> threads_;
  Spinner spinner_;
  SharingTrial trial_;
  bool last_was_shared_ = false;
};

}  // namespace osv
