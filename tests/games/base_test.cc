// The parallel-for, the random streams and packing.
#include <atomic>
#include <random>

#include "base/bits.h"
#include "base/memory.h"
#include "base/parallel_for.h"
#include "base/random.h"
#include "base/tensor.h"
#include "check.h"

namespace osv {
namespace {

void EveryItemRunsOnce() {
  ParallelFor threads(3);
  for (size_t count : {0, 1, 2, 1000}) {
    std::vector<std::atomic<int>> runs(count);
    std::atomic<size_t> sent = 0;
    threads.Run(count, [&](size_t begin, size_t end) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      while (begin < end) ++runs[begin++];
    });
    threads.FollowUp(count, [&](size_t begin, size_t end) {
      while (begin < end) runs[begin++] += 10;
    });
    threads.Send(count, [&](size_t begin, size_t end) { sent += end - begin; });
    while (sent < count) std::this_thread::yield();
    for (const auto& each : runs) CHECK(each == 11);
  }
  CHECK(threads.Stop(Seconds(5)));
}

void AFailureReachesTheCallerAndTheThreadsGoOn() {
  ParallelFor threads(2);
  std::atomic<size_t> done = 0;
  try {
    threads.Run(64, [](size_t, size_t end) {
      if (end == 64) throw std::out_of_range("the last");
    });
  } catch (const std::out_of_range&) {
    threads.Run(64, [&](size_t begin, size_t end) { done += end - begin; });
  }
  CHECK(done == 64);
}

void ATrialFollowsWhicheverWayIsFaster() {
  SharingTrial trial;
  for (const double shared_cost : {0.6, 1.3, 0.6}) {
    int wrong = 0;
    for (int job = -2000; job < 5000; ++job) {
      wrong += job >= 0 && trial.Shares() != (shared_cost < 1);
      trial.Note(trial.Shares() ? shared_cost : 1);
    }
    CHECK(wrong > 0 && wrong < 250);
  }
}

// The stream whose next number is `number`.
Random StreamBefore(uint64_t number) {
  uint64_t z = (number ^ number >> 31 ^ number >> 62) * 0x319642b2d24d8ec3;
  z = (z ^ z >> 27 ^ z >> 54) * 0x96de1b173f119089;
  return {(z ^ z >> 30 ^ z >> 60) - 0x9e3779b97f4a7c15};
}

struct Deck {
  uint64_t EvenOutcomes() const { return cards; }
  template <class Visit>
  void ForEachOutcome(Visit visit) const {
    ForEachBit(cards, [&](int card) { visit(card, 1.0 / std::popcount(cards)); });
  }
  uint64_t cards;
};

void EvenDrawsAreThePlainOnesEvenWhereOutcomesMeet() {
  CHECK(StreamBefore(12345).Next() == 12345);
  WithBestSimd([](auto simd) {
    for (int count = 1; count <= 64; ++count) {
      const Deck deck{std::rotl(~uint64_t{0} >> (64 - count), 7 * count)};
      for (int edge = 0; edge < count; ++edge) {
        for (int64_t by : {0, 1, -1, 2, -2, 5, -5, 1 << 20, -(1 << 20), 1 << 30}) {
          Dice plain{StreamBefore(((uint64_t{1} << 53) * edge / count + by) << 11), {}};
          Dice quick = plain;
          CHECK(quick.DrawEvenly(simd, deck) == plain.Draw(deck));
          CHECK(quick.random.state == plain.random.state);
        }
      }
    }
  });
}

void TheTwisterIsTheStandardOne() {
  Twister ours{{5489}};
  for (uint32_t i = 1; i < Twister::kWords; ++i) {
    ours.state.push_back(1812433253 * (ours.state.back() ^ ours.state.back() >> 30) + i);
  }
  ours.state.push_back(Twister::kWords);
  std::mt19937 standard;
  for (int i = 0; i < 2000; ++i) CHECK(ours.Next() == standard());
}

void PackingFloatsGivesWhatWritingPackedDoes() {
  for (int lead = 1; lead <= 64; ++lead) {
    const auto write = [&](auto&& out) {
      const uint64_t words[2] = {0x0123456789abcdef, ~uint64_t{0}};
      out.Bits(0xdeadbeefcafef00d, lead);
      out.Level(37, 5, 101);
      out.Plane(words, 70);
      out.Float(-0.25f);
      out.Flag(true, 9);
      out.Small(255);
    };
    LayoutWriter layout;
    write(layout);
    const Packing packing(layout.runs);
    CHECK(packing.size == (lead + 71 + 7) / 8 + 2 + 4u);
    std::vector<float> floats(layout.size);
    std::vector<uint8_t> direct(packing.size, 0x55), from_floats(packing.size, 0xaa);
    write(FloatWriter<Portable>(floats.data()));
    write(PackedWriter(packing, direct.data()));
    Pack(packing, floats.data(), from_floats.data());
    CHECK(direct == from_floats);
  }
}

void VectorsAgreeWithPlainLoopsAtEverySize() {
  Random random{2};
  WithBestSimd([&]<class Simd>(Simd) {
    for (int n = 1; n <= 64; ++n) {
      const uint64_t bits = random.Next();
      std::vector<float> floats(n + 1, 7), filled(n + 1, 7);
      std::vector<uint8_t> bytes(n + 1, 7);
      Simd::Floats(floats.data(), bits, n);
      Simd::Bytes(bytes.data(), bits, n);
      Simd::Fill(filled.data(), 0.5f, n);
      for (int i = 0; i <= n; ++i) {
        const int expected = i < n ? bits >> i & 1 : 7;
        CHECK(floats[i] == expected && bytes[i] == expected && filled[i] == (i < n ? 0.5f : 7));
      }
      uint64_t read;
      CHECK(Simd::ReadBits(floats.data(), n, read) && read == (bits << (64 - n)) >> (64 - n));
      floats[random.Next() % n] = -0.f;
      CHECK(!Simd::ReadBits(floats.data(), n, read));
    }
  });
}

void StreamedMasksAndPicksHoldAtEverySizeAndAlignment() {
  Random random{1};
  for (size_t size = 64; size < 9000; size += size < 1200 ? 1 + size % 7 : 1500) {
    std::vector<uint64_t> bits((size + 63) / 64);
    std::vector<int64_t> actions;
    for (size_t action = 0; action < size; ++action) {
      if (random.Next() % 16 && action + 1 < size) continue;
      bits[action / 64] |= uint64_t{1} << action % 64;
      actions.push_back(action);
    }
    WithBestSimd([&]<class Simd>(Simd simd) {
      for (size_t offset = 0; offset < kCacheLine; ++offset) {
        std::vector<uint8_t> streamed(offset + size), written(offset + size);
        StreamMask(simd, &streamed[offset], bits.data(), size);
        for (int64_t action : actions) written[offset + action] = 1;
        CHECK(streamed == written);
      }
      std::vector<int64_t> listed;
      ForEachAction<Simd>(bits, [&](int action) { listed.push_back(action); });
      CHECK(listed == actions);
      for (size_t i = 0; i < actions.size(); ++i) {
        int32_t totals[18];
        CHECK(Pick<Simd>(bits, (i + 0.5) / actions.size(), totals) == actions[i]);
      }
    });
  }
}

}  // namespace
}  // namespace osv

int main() {
  osv::EveryItemRunsOnce();
  osv::AFailureReachesTheCallerAndTheThreadsGoOn();
  osv::ATrialFollowsWhicheverWayIsFaster();
  osv::EvenDrawsAreThePlainOnesEvenWhereOutcomesMeet();
  osv::TheTwisterIsTheStandardOne();
  osv::PackingFloatsGivesWhatWritingPackedDoes();
  osv::VectorsAgreeWithPlainLoopsAtEverySize();
  osv::StreamedMasksAndPicksHoldAtEverySizeAndAlignment();
}
