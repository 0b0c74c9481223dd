// Lets a JAX program step a block, with no GIL. open_spiel_vec/_pool/xla.py is its one caller.
#include <atomic>
#include <mutex>
#include <numeric>

#include "base/bits.h"
#include "base/parallel_for.h"
#include "python/common.h"

namespace osv {
namespace xla {

// The start of each record that we use of XLA's foreign function interface, which only appends to
// them within its version 0. With these, the build needs no JAX.
struct Record { size_t bytes; void* extension; };
struct Version { Record head; int major_number, minor_number; };
struct Answer { size_t bytes; Version version; };
struct Query { size_t bytes; int kind; void* next; Answer* answer; };
struct Complaint { Record head; const char* text; int code; };
struct Services { Record head; Version version; void* internal; void* (*complain)(Complaint*); };
struct Buffer { Record head; int type; char* data; };
struct Buffers { Record head; int64_t count; int* kinds; Buffer** all; };
struct Scalar { int type; uint64_t* value; };
struct Scalars { Record head; int64_t count; int* kinds; void* names; Scalar** all; };
struct Frame {
  Record head; Services* services; void* context; int stage; Buffers in, out; Scalars attributes;
};
constexpr int kVersionQuery = 1, kInt32 = 4, kFailedPrecondition = 9;

class Stepper {
 public:
  // `refuse` raises the error for some actions, or for an env that has failed.
  Stepper(std::vector<std::string> fields, int num_workers, py::object refuse)
      : fields_(std::move(fields)), refuse_(std::move(refuse)), threads_(num_workers) {}

  // With no block, every step is refused.
  void Use(std::shared_ptr<Block> block, const py::dict& arrays) {
    std::unique_lock lock(mutex_, std::defer_lock);
    WithoutGil([&] { lock.lock(); });
    arrays_ = arrays.attr("copy")();
    if (!(block_ = std::move(block))) return;
    ids_.resize(block_->setup().num_envs);
    std::iota(ids_.begin(), ids_.end(), 0);
    columns_ = Borrow(arrays_, ids_.size());
  }

  void Stop() {
    WithoutGil([&] { threads_.Stop(Seconds(1)); });
  }

  // Throws an error whose text is for the caller.
  void Step(const Buffer& given, Buffer** results) {
    const std::lock_guard lock(mutex_);
    std::optional<EnvFailure> failure;
    try {
      if (block_ && TakeActions(given)) return Play(results);
    } catch (const EnvFailure& error) {
      failure = error;
    }
    const py::gil_scoped_acquire gil;
    try {
      if (!failure) refuse_(block_ ? py::cast(actions_) : py::none());
      block_.reset();
      refuse_(py::none(), py::make_tuple(failure->env, failure->what()));
    } catch (const py::error_already_set& error) {
      throw std::runtime_error(
          py::str("{}: {}").format(error.type().attr("__name__"), error.value()));
    }
  }

 private:
  // Whether all are legal. A seat that cannot move gets 0.
  bool TakeActions(const Buffer& given) {
    const size_t words = block_->setup().words(), seats = block_->setup().seats();
    const auto take = [&](const auto* first) {
      actions_.assign(first, first + ids_.size() * seats);
    };
    given.type == kInt32 ? take(reinterpret_cast<int32_t*>(given.data))
                         : take(reinterpret_cast<int64_t*>(given.data));
    std::atomic<bool> are_legal = true;
    const auto check = [&, words, bits = columns_.Get<uint64_t>("legal_bits", seats * words),
                        all = actions_.data()](size_t begin, size_t end) {
      for (size_t at = begin; at < end; ++at) {
        const LegalSet legal(bits + at * words, words);
        if (!Contains(legal, all[at])) Count(legal) ? void(are_legal = false) : void(all[at] = 0);
      }
    };
    words > 1 ? threads_.FollowUp(actions_.size(), std::ref(check)) : check(0, actions_.size());
    return are_legal;
  }

  void Play(Buffer** results) {
    const Setup& setup = block_->setup();
    const auto result = [&](std::string_view name) {
      const size_t at = std::ranges::find(fields_, name) - fields_.begin();
      return at < fields_.size() ? results[at]->data : nullptr;
    };
    // The table keeps the doubles, and the movers, whom the words for an illegal action name.
    Columns columns = columns_;
    for (auto& [name, data, _] : columns.all) {
      if (name == "rewards" || name == "episode_returns" || name == "current_player") continue;
      if (char* own = result(name)) data = own;
    }
    const auto copier = [&]<class From, class To>(const char* name, size_t width, From, To) {
      return [width, from = columns.Get<From>(name, width),
              to = reinterpret_cast<To*>(result(name))](size_t begin, size_t end) {
        for (size_t i = begin * width; i < end * width; ++i) to[i] = static_cast<To>(from[i]);
      };
    };
    const auto rewards = copier("rewards", setup.num_players, double{}, float{});
    const auto returns = copier("episode_returns", setup.num_players, double{}, float{});
    const auto movers = copier("current_player", 1, int32_t{}, int32_t{});
    const auto step = [&](size_t begin, size_t end) {
      block_->Step(columns, Block::Ids(ids_).subspan(begin, end - begin),
                   &actions_[begin * setup.seats()]);
      rewards(begin, end), returns(begin, end), movers(begin, end);
    };
    threads_.Run(ids_.size(), std::ref(step));
  }

  const std::vector<std::string> fields_;
  const py::object refuse_;
  std::mutex mutex_;
  std::shared_ptr<Block> block_;
  py::dict arrays_;
  Columns columns_;
  std::vector<int32_t> ids_;
  std::vector<int64_t> actions_;
  ParallelFor threads_;
};

// The first argument and the first result are the token that orders the calls.
void* Handle(Frame* frame) {
  if (auto* query = static_cast<Query*>(frame->head.extension);
      query && query->kind == kVersionQuery) {
    query->answer->version = {{sizeof(Version), nullptr}, 0, frame->services->version.minor_number};
    return nullptr;
  }
  try {
    auto* stepper = reinterpret_cast<Stepper*>(*frame->attributes.all[0]->value);
    stepper->Step(*frame->in.all[1], frame->out.all + 1);
    return nullptr;
  } catch (const std::exception& error) {
    Complaint complaint{{sizeof complaint, nullptr}, error.what(), kFailedPrecondition};
    return frame->services->complain(&complaint);
  }
}

}  // namespace xla

void BindXla(py::module_& module) {
  using xla::Stepper;
  py::class_<Stepper>(module, "XlaStepper", py::module_local())
      .def(py::init<std::vector<std::string>, int, py::object>())
      .def("use", &Stepper::Use)
      .def("stop", &Stepper::Stop)
      .def("address", [](Stepper& stepper) { return reinterpret_cast<uintptr_t>(&stepper); })
      .def_static("handler", [] { return py::capsule(reinterpret_cast<void*>(&xla::Handle)); });
}

}  // namespace osv
