// Steps parts of a block on several threads. It knows no game and never touches Python.
#pragma once

#include <chrono>
#include <memory>
#include <thread>
#include <vector>

#include "block.h"

namespace osv {

// One thread at a time may call a pool.
class ThreadPool {
 public:
  using Seconds = std::chrono::duration<double>;

  ThreadPool(std::shared_ptr<Block> block, int num_workers);
  ~ThreadPool();

  // Returns when all are stepped. The calling thread is one of the workers.
  void Run(const Rows& rows, std::span<const int32_t> ids, std::span<const int64_t> actions);
  // Returns at once, unless the work is cheaper than handing it over.
  void Send(const Rows& rows, std::span<const int32_t> ids, std::span<const int64_t> actions);
  // The sent envs that have finished, in that order. Waits up to `timeout` for `wanted` of them.
  std::vector<int32_t> Collect(Seconds timeout, size_t wanted);
  // False if a thread is stuck inside a game, and so may still write to its rows.
  bool Stop(Seconds timeout);

 private:
  struct Job;
  struct Shared;
  Seconds Cost(size_t num_envs) const;
  void Post(const std::shared_ptr<Job>& job);

  std::shared_ptr<Shared> shared_;
  std::vector<std::thread> threads_;
};

}  // namespace osv
