#include "runtime/ascend/context.h"

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include "frit/error.h"
#include "runtime/ascend/libraries.h"
#include "support/format.h"

namespace frit::ascend {
namespace {

/// The pool gives its memory back once it holds more than this share of the device's: enough to spare most
/// programs a trip to the driver, while other libraries in the process keep the rest.
constexpr std::size_t kPoolShare = 8;

/// The NPUs of an initialised CANN. Each is null until it is used.
struct Registry {
  explicit Registry(std::uint32_t count) : npus(count) {}

  std::mutex opening;
  std::vector<std::atomic<const Npu*>> npus;
};

std::atomic<Registry*> started = nullptr;
std::atomic<bool> forked = false;

void refuse_after_fork() {
  if (!forked) return;
  throw DeviceError(
      "ascend: a process that was forked after CANN started cannot use it; start the process with 'spawn', "
      "or fork before the first use of an NPU");
}

Registry* start() {
  // Another library, or an earlier attempt, may have initialised it.
  if (const api::Status status = cann().aclInit(nullptr); status != api::kAlreadyInitialised)
    check_call(status, "aclInit");
  std::uint32_t count = 0;
  if (const api::Status status = cann().aclrtGetDeviceCount(&count); status != api::kSuccess || count == 0) {
    throw DeviceError(text("ascend: CANN finds no NPU{}; check npu-smi and ASCEND_RT_VISIBLE_DEVICES",
                           status == api::kSuccess ? "" : text(" (error {})", status)));
  }
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return started = new Registry(count);
}

Registry& registry() {
  refuse_after_fork();
  static Registry* const instance = start();
  return *instance;
}

bool is_pooling() {
  const char* const value = std::getenv("FRIT_ASCEND_POOL");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view setting = value != nullptr ? value : "";
  if (setting.empty() || setting == "1" || setting == "0") return setting != "0";
  throw ValueError(text("FRIT_ASCEND_POOL must be 0 or 1, not '{}'", setting));
}

const Npu* open_npu(Device device) {
  const bool pools = is_pooling();
  const ContextScope scope;
  FRIT_CANN_CALL(aclrtSetDevice, device.index());
  api::Context context = nullptr;
  FRIT_CANN_CALL(aclrtGetCurrentContext, &context);
  const char* const chip = cann().aclrtGetSocName();
  if (chip == nullptr) throw DeviceError(text("CANN does not know what chip {} is", to_string(device)));
  std::size_t free = 0;
  std::size_t total = 0;
  FRIT_CANN_CALL(aclrtGetMemInfo, api::kHighBandwidthMemory, &free, &total);
  Stream stream = nullptr;
  FRIT_CANN_CALL(aclrtCreateStream, &stream);
  return new Npu{device, chip, context, stream, Pool(device, pools ? total / kPoolShare : 0)};
}

}  // namespace

int count_npus() { return static_cast<int>(registry().npus.size()); }

const Npu& find_npu(Device device) {
  if (const int count = count_npus(); device.index() >= count) {
    throw DeviceError(text("there is no {}: CANN finds {} NPU{}, numbered from 0", to_string(device), count,
                           count == 1 ? "" : "s"));
  }
  std::atomic<const Npu*>& npu = registry().npus[device.index()];
  if (npu == nullptr) {
    const std::scoped_lock lock(registry().opening);
    if (npu == nullptr) npu = open_npu(device);
  }
  return *npu;
}

std::vector<const Npu*> npus_in_use() {
  std::vector<const Npu*> npus;
  if (started == nullptr || forked) return npus;
  for (const Npu* npu : started.load()->npus) {
    if (npu != nullptr) npus.push_back(npu);
  }
  return npus;
}

std::optional<std::string> chip_name(Device device) noexcept {
  try {
    return find_npu(device).chip;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

ContextScope::ContextScope() {
  refuse_after_fork();
  if (cann().aclrtGetCurrentContext(&previous_) == api::kSuccess) return;
  // The thread has none. Reading the message keeps it out of the report of a later failure.
  previous_ = nullptr;
  cann().aclGetRecentErrMsg();
}

ContextScope::ContextScope(const Npu& npu) : ContextScope() {
  if (previous_ == npu.context) {
    previous_ = nullptr;
  } else {
    FRIT_CANN_CALL(aclrtSetCurrentContext, npu.context);
  }
}

ContextScope::~ContextScope() {
  if (previous_ != nullptr) cann().aclrtSetCurrentContext(previous_);
}

}  // namespace frit::ascend
