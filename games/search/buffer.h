// A vector that can grow by many values without clearing them, for the search's inner loops.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "base/compiler.h"

namespace osv::search {

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) { Resize(size); }

  size_t size() const { return size_; }
  T* data() { return room_.get(); }
  const T* data() const { return room_.get(); }
  T& operator[](size_t at) { return data()[at]; }
  const T& operator[](size_t at) const { return data()[at]; }

  void Resize(size_t size) {
    if (size > capacity_) [[unlikely]]
      Reserve(std::max(size, 2 * capacity_));
    size_ = size;
  }
  // Returns the first of the new values, which are whatever was there before.
  T* Append(size_t count) {
    Resize(size_ + count);
    return data() + size_ - count;
  }
  [[OSV_NOINLINE]] void Reserve(size_t capacity) {
    if (capacity <= capacity_) return;
    std::unique_ptr<T[]> larger(new T[capacity]);  // Not cleared, so unused pages cost nothing.
    std::copy_n(data(), size_, larger.get());
    room_ = std::move(larger), capacity_ = capacity;
  }

 private:
  std::unique_ptr<T[]> room_;
  size_t size_ = 0, capacity_ = 0;
};

}  // namespace osv::search
