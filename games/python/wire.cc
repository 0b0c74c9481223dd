// Both ends of a step over a Pipe, with no Python between them. The messages are those of
// open_spiel_vec/_backends/remote/messages.py, which also deals with all that is out of the
// ordinary.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <numeric>

#include "base/spin.h"
#include "python/common.h"

namespace osv {
namespace {

constexpr std::string_view kStep = "step    ";
constexpr size_t kFrameHead = 4, kReplyHead = 16, kLargestFrame = 0x7fffffff;
#ifdef MSG_NOSIGNAL
constexpr int kQuietly = MSG_NOSIGNAL;
#else
constexpr int kQuietly = 0;
#endif

void Append(std::string& message, const void* data, size_t size) {
  message.append(static_cast<const char*>(data), size);
}

// multiprocessing's Connection puts a message's length before it, highest byte first.
void BeginFrame(std::string& message, size_t size) {
  const uint32_t head = ByteSwap(static_cast<uint32_t>(size));
  message.clear();
  Append(message, &head, kFrameHead);
}

size_t FrameSize(const char* frame) {
  uint32_t head;
  std::memcpy(&head, frame, kFrameHead);
  return ByteSwap(head);
}

size_t RowBytes(const Columns& columns) {
  size_t total = 0;
  for (const auto& column : columns.all) total += column.row_bytes;
  return total;
}

// A worker's end, whose descriptor blocks.
class StepServer {
 public:
  StepServer(int fd, double spin_seconds) : fd_(fd), spinner_(Seconds(spin_seconds)) {}

  // Answers steps of the whole or a part of `block`, and returns when another message waits.
  void Serve(Block& block, const py::dict& arrays, const py::dict& sent) {
    const Columns columns = Borrow(arrays, block.setup().num_envs);
    const Columns replied = Borrow(sent, block.setup().num_envs);
    if (RowBytes(replied) * block.setup().num_envs > kLargestFrame - kReplyHead) return;
    WithoutGil([&] {
      while (const size_t size = WaitingStep()) {
        if (!Answer(block, columns, replied, size)) return;
      }
    });
  }

  // Returns when a message waits, or the spinning is over.
  void Linger() {
    WithoutGil([&] { Spin(); });
  }

 private:
  void Spin() {
    pollfd line{fd_, POLLIN, 0};
    spinner_.Until([&] { return poll(&line, 1, 0) != 0; });
  }

  // The size of the next message if it is a step, and otherwise 0. It is left in the pipe.
  size_t WaitingStep() {
    char head[kFrameHead + kStep.size()];
    Spin();
    if (recv(fd_, head, sizeof head, MSG_PEEK) != sizeof head) return 0;
    const bool is_step = std::string_view(head + kFrameHead, kStep.size()) == kStep;
    return is_step && FrameSize(head) <= kLargestFrame ? FrameSize(head) : 0;
  }

  // False if the pipe has closed.
  template <class Move>
  static bool MoveAll(char* data, size_t size, Move move) {
    while (size) {
      const ssize_t moved = move(data, size);
      if (moved < 0 && errno == EINTR) continue;
      if (moved <= 0) return false;
      data += moved;
      size -= moved;
    }
    return true;
  }

  bool Answer(Block& block, const Columns& columns, const Columns& replied, size_t size) {
    // The frame starts half a word in, so that the actions are aligned.
    request_.resize(2 + size / 8);
    char* const frame = reinterpret_cast<char*>(request_.data()) + 8 - kFrameHead;
    const auto read = [&](char* data, size_t left) { return recv(fd_, data, left, 0); };
    if (!MoveAll(frame, kFrameHead + size, read)) return false;
    const size_t seats = block.setup().seats(), count = (size - kStep.size()) / (8 * seats + 4);
    const int64_t* const actions = request_.data() + 2;
    ids_.resize(count);
    std::memcpy(ids_.data(), actions + count * seats, 4 * count);
    for (size_t id : ids_) Require(id < block.setup().num_envs, "an env id is outside the block");
    block.Step(columns, ids_, actions);

    const int64_t done = 0;
    const double now = Seconds(Clock::now().time_since_epoch()).count();
    BeginFrame(reply_, kReplyHead + count * RowBytes(replied));
    Append(reply_, &done, sizeof done);
    Append(reply_, &now, sizeof now);
    for (const auto& [name, data, row_bytes] : replied.all) {
      for (size_t begin = 0, end = 1; begin < count; begin = end++) {
        while (end < count && ids_[end] == ids_[end - 1] + 1) ++end;
        Append(reply_, static_cast<char*>(data) + ids_[begin] * row_bytes,
               (end - begin) * row_bytes);
      }
    }
    const auto write = [&](char* data, size_t left) { return send(fd_, data, left, kQuietly); };
    return MoveAll(reply_.data(), reply_.size(), write);
  }

  const int fd_;
  Spinner spinner_;
  std::vector<int64_t> request_;
  std::vector<int32_t> ids_;
  std::string reply_;
};

// The pool's end of a step of every env, on descriptors that never block and have nothing in them.
class StepClient {
 public:
  // Worker `i` hosts the envs from `edges[i]` to `edges[i + 1]`.
  StepClient(std::vector<int> fds, std::vector<size_t> edges, py::dict sent, double spin_seconds)
      : fds_(std::move(fds)),
        edges_(std::move(edges)),
        arrays_(std::move(sent)),
        columns_(Borrow(arrays_, edges_.back())),
        ids_(edges_.back()),
        spinner_(Seconds(spin_seconds)) {
    Require(edges_.size() == fds_.size() + 1, "wrong number of edges");
    std::iota(ids_.begin(), ids_.end(), 0);
  }

  // Returns the workers whose rows it did not get within `timeout`, as plain and whole replies,
  // each with how much of its request was written. Nothing of their replies has been read.
  std::vector<std::pair<size_t, size_t>> Step(const Array<int64_t>& actions, int timeout_ms) {
    const size_t seats = actions.size() / ids_.size();
    Require(seats && seats * ids_.size() == Values(actions).size(), "wrong number of actions");
    std::vector<std::pair<size_t, size_t>> unfinished;
    WithoutGil([&, all = actions.data()] {
      waiting_.clear();
      for (size_t i = 0; i < fds_.size(); ++i) {
        const size_t written = Ask(i, all + edges_[i] * seats, seats);
        const bool is_whole = written == buffer_.size();
        if (!is_whole) unfinished.emplace_back(i, written);
        waiting_.push_back({is_whole ? fds_[i] : -1, POLLIN, 0});
      }
      const auto give_up = [&](size_t i) {
        unfinished.emplace_back(i, kFrameHead + RequestSize(i, seats));
      };
      for (size_t left = fds_.size(); left && unfinished.empty() && Wait(timeout_ms);) {
        for (size_t i = 0; i < fds_.size(); ++i) {
          if (!waiting_[i].revents) continue;
          if (!TakeRows(i)) give_up(i);
          waiting_[i].fd = -1;
          --left;
        }
      }
      for (size_t i = 0; i < fds_.size(); ++i) {
        if (waiting_[i].fd >= 0) give_up(i);
      }
    });
    return unfinished;
  }

 private:
  size_t Count(size_t i) const { return edges_[i + 1] - edges_[i]; }
  size_t RequestSize(size_t i, size_t seats) const {
    return kStep.size() + Count(i) * (8 * seats + 4);
  }

  size_t Ask(size_t i, const int64_t* actions, size_t seats) {
    BeginFrame(buffer_, RequestSize(i, seats));
    if (RequestSize(i, seats) > kLargestFrame) return 0;
    buffer_ += kStep;
    Append(buffer_, actions, 8 * seats * Count(i));
    Append(buffer_, ids_.data(), 4 * Count(i));
    return std::max<ssize_t>(0, send(fds_[i], buffer_.data(), buffer_.size(), kQuietly));
  }

  bool Wait(int timeout_ms) {
    const auto ready = [&](int ms) { return poll(waiting_.data(), waiting_.size(), ms) > 0; };
    return spinner_.Until([&] { return ready(0); }) || ready(timeout_ms);
  }

  bool TakeRows(size_t i) {
    const size_t size = kReplyHead + Count(i) * RowBytes(columns_);
    if (reply_.size() < kFrameHead + size) reply_.resize(kFrameHead + size);
    const auto got_all = [&](int flags) {
      return recv(fds_[i], reply_.data(), kFrameHead + size, flags) == ssize_t(kFrameHead + size);
    };
    if (!got_all(MSG_PEEK) || FrameSize(reply_.data()) != size) return false;
    if (reply_[kFrameHead] || !got_all(0)) return false;  // That is the low byte of its status.
    const char* rows = reply_.data() + kFrameHead + kReplyHead;
    for (const auto& [name, data, row_bytes] : columns_.all) {
      std::memcpy(static_cast<char*>(data) + edges_[i] * row_bytes, rows, Count(i) * row_bytes);
      rows += Count(i) * row_bytes;
    }
    return true;
  }

  const std::vector<int> fds_;
  const std::vector<size_t> edges_;
  const py::dict arrays_;
  const Columns columns_;
  std::vector<int32_t> ids_;
  Spinner spinner_;
  std::vector<pollfd> waiting_;
  std::string buffer_, reply_;
};

}  // namespace

void BindWire(py::module_& module) {
  // Replies carry this clock, whichever language wrote them.
  module.def("clock", [] { return Seconds(Clock::now().time_since_epoch()).count(); });
  py::class_<StepServer>(module, "StepServer", py::module_local())
      .def(py::init<int, double>())
      .def("serve", &StepServer::Serve)
      .def("linger", &StepServer::Linger);
  py::class_<StepClient>(module, "StepClient", py::module_local())
      .def(py::init<std::vector<int>, std::vector<size_t>, py::dict, double>())
      .def("step", &StepClient::Step);
}

}  // namespace osv
