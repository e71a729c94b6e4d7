#pragma once

// One kernel, loaded on an NPU.

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "runtime/ascend/context.h"
#include "runtime/ascend/image.h"

namespace frit::ascend {

/// Any number of threads may launch it at once. It may be destroyed while its launches are still queued.
class Binary {
 public:
  /// `name` is that of the function which `image` was compiled from.
  Binary(const Npu& npu, const std::string& name, Image image);
  ~Binary();
  Binary(const Binary&) = delete;
  Binary& operator=(const Binary&) = delete;

  [[nodiscard]] std::int64_t workspace_bytes(int blocks) const;

  /// Queues the kernel. `workspace` is device memory of `workspace_bytes(blocks)`.
  void launch(int blocks, std::span<void* const> arrays, void* workspace, Stream stream) const;

 private:
  struct Registration;

  const Npu& npu_;
  std::shared_ptr<Registration> registration_;
  std::uint64_t control_address_ = 0;  ///< Through which cores signal to each other.
};

}  // namespace frit::ascend
