#pragma once

// What frit keeps for each Ascend processor, or NPU, and how a thread gets to use it.

#include <optional>
#include <string>
#include <vector>

#include "runtime/ascend/api.h"
#include "runtime/ascend/pool.h"

namespace frit::ascend {

/// Made on first use and never destroyed, so that nothing depends on the order of destruction at exit.
struct Npu {
  Device device;
  std::string chip;       ///< Such as "Ascend910B1".
  api::Context context;   ///< The device's default context, which other libraries share.
  Stream default_stream;  ///< frit's own.
  mutable Pool pool;

  [[nodiscard]] Stream or_default(Stream stream) const { return stream != nullptr ? stream : default_stream; }
};

/// Initialises CANN. Throws `DeviceError`, saying what is missing.
[[nodiscard]] int count_npus();

/// Throws `DeviceError` if there is no such NPU, or in a process that was forked after CANN started.
[[nodiscard]] const Npu& find_npu(Device device);

/// Those that `find_npu` has returned, and that this process can still use.
[[nodiscard]] std::vector<const Npu*> npus_in_use();

/// The device's `Npu::chip`. Nothing wherever `find_npu` would throw.
[[nodiscard]] std::optional<std::string> chip_name(Device device) noexcept;

/// Restores, when it ends, the context that the calling thread had when it began. CANN has no way to leave a
/// thread without one.
class ContextScope {
 public:
  ContextScope();
  /// Also makes the NPU's context current.
  explicit ContextScope(const Npu& npu);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  api::Context previous_ = nullptr;
};

}  // namespace frit::ascend
