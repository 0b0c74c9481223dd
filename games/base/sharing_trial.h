// Finds out whether short jobs are done sooner on several threads than on one. No constant can say:
// it depends on how far apart the cores are, on what else runs, and on the gaps between jobs.
#pragma once

#include <algorithm>

namespace osv {

// It keeps to the better way, and ever more seldom tries the other for a few jobs.
class SharingTrial {
 public:
  bool Shares() const { return prefers_sharing_ != (jobs_ >= interval_); }

  // What an item cost in a job that was done as `Shares` said.
  void Note(double seconds) {
    const int in_trial = jobs_++ - interval_;
    if (in_trial < -kTimed) return;
    if (in_trial < 0) lead_ -= seconds;
    if (in_trial >= kToWarmUp) lead_ += seconds;
    if (in_trial + 1 < kToWarmUp + kTimed) return;
    prefers_sharing_ ^= lead_ < 0;
    interval_ = lead_ < 0 ? kShortest : std::min(4 * interval_, kLongest);
    jobs_ = 0;
    lead_ = 0;
  }

 private:
  // A trial's first jobs wake the threads, and move the items between the caches.
  static constexpr int kToWarmUp = 6, kTimed = 6, kShortest = 32, kLongest = 1024;

  bool prefers_sharing_ = true;
  int jobs_ = 0, interval_ = kShortest;
  double lead_ = 0;  // By how much the preferred way was faster.
};

}  // namespace osv
