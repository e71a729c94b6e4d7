#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "bindings.h"

namespace frit::python {

/// A growing list of plain values that allocates nothing for the first `Inline` of them.
template <typename T, std::size_t Inline>
class SmallVector {
 public:
  SmallVector() {}  // NOLINT(modernize-use-equals-default): that would let callers zero the storage.
  SmallVector(const SmallVector&) = delete;
  SmallVector& operator=(const SmallVector&) = delete;

  void push_back(T item) {
    if (size_ == capacity_) [[unlikely]]
      grow();
    data_[size_++] = item;
  }

  void shrink_to(std::size_t size) { size_ = size; }

  [[nodiscard]] T& operator[](std::size_t index) { return data_[index]; }
  [[nodiscard]] std::span<const T> items() const { return {data_, size_}; }

 private:
  [[gnu::noinline]] void grow() {
    std::vector<T> larger(2 * capacity_);
    std::copy_n(data_, size_, larger.data());
    spilled_ = std::move(larger);
    data_ = spilled_.data();
    capacity_ = spilled_.size();
  }

  std::array<T, Inline> inline_;
  std::vector<T> spilled_;
  T* data_ = inline_.data();
  std::size_t size_ = 0;
  std::size_t capacity_ = Inline;
};

/// The objects of one call, kept alive until it ends.
template <std::size_t Inline>
class BasicReferences {
 public:
  BasicReferences() = default;
  BasicReferences(const BasicReferences&) = delete;
  BasicReferences& operator=(const BasicReferences&) = delete;
  ~BasicReferences() {
    for (PyObject* object : items()) Py_DECREF(object);
  }

  void push_back(nb::object object) {
    objects_.push_back(object.ptr());
    object.release();
  }

  void replace(std::size_t index, nb::object object) {
    Py_DECREF(std::exchange(objects_[index], object.release().ptr()));
  }

  [[nodiscard]] std::span<PyObject* const> items() const { return objects_.items(); }

 private:
  SmallVector<PyObject*, Inline> objects_;
};

using References = BasicReferences<32>;

}  // namespace frit::python
