// Waits without sleeping, since waking a core can cost more than a step.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace osv {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// A sleeper that wakes goes ahead of a busy program, but a spinner waits out that program's whole
// time slice. So after losing its core like that, a spinner gives up spinning for a while.
class Spinner {
 public:
  explicit Spinner(Seconds limit) : limit_(limit) {}

  // False if it gave up, and the caller should sleep.
  template <class Condition>
  bool Until(Condition done) {
    if (done()) return true;
    const auto started = Clock::now();
    if (started < resting_until_) return false;
    for (auto now = started; now - started < limit_;) {
      std::this_thread::yield();
      const auto before = std::exchange(now, Clock::now());
      if (now - before > kTimeSlice) {
        resting_until_ = now + std::min<Clock::duration>(kRestRatio * (now - before), kLongestRest);
      }
      if (done()) return true;
    }
    return false;
  }

 private:
  static constexpr std::chrono::microseconds kTimeSlice{700}, kLongestRest{200'000};
  static constexpr int kRestRatio = 30;

  const Seconds limit_;
  Clock::time_point resting_until_;
};

}  // namespace osv
