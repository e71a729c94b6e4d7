// CANN's entry points. They are declared apart from frit's own declarations, which they help to test.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "fault.h"
#include "kernel.h"
#include "machine.h"

namespace frit::sim::npu {
namespace {

constexpr int kHostToDevice = 1;
constexpr int kDeviceToHost = 2;
constexpr int kDeviceToDevice = 3;

struct DeviceBinary {
  std::uint32_t magic;
  std::uint32_t version;
  const char* data;
  std::uint64_t length;
};

struct Function {
  const Kernel* binary;
  std::string unique_name;
};

struct Registered {
  Processor* processor;
  std::shared_ptr<Kernel> kernel;
};

struct Loaded {
  std::map<const Kernel*, Registered> binaries;
  std::map<const void*, Function> functions;
};

Loaded& loaded() {
  static auto* const instance = new Loaded;
  return *instance;
}

thread_local std::string last_message;

template <typename Work>
int enter(Work work) {
  static auto* const mutex = new std::mutex;
  const std::scoped_lock lock(*mutex);
  try {
    work();
  } catch (const Fault& fault) {
    last_message = fault.message;
    return static_cast<int>(fault.code);
  }
  return 0;
}

const Registered& find_binary(const void* handle) {
  const auto found = loaded().binaries.find(static_cast<const Kernel*>(handle));
  if (found == loaded().binaries.end()) fail(Code::InvalidParameter, "no such binary is registered");
  if (found->second.processor != &current()) fail(Code::InvalidParameter, "the binary is another device's");
  return found->second;
}

void copy(const Processor& processor, void* to, const void* from, std::size_t bytes, int kind) {
  const auto resolve = [&](const void* address, bool is_on_device, const char* what) -> void* {
    if (is_on_device) return processor.memory.find(address, bytes, what).data();
    if (std::ranges::any_of(processors(), [&](const Processor& each) { return each.memory.holds(address); }))
      fail(Code::InvalidParameter, "{} should be on the host, and is on a device", what);
    return const_cast<void*>(address);
  };
  if (kind < kHostToDevice || kind > kDeviceToDevice) fail(Code::InvalidParameter, "a copy of kind {}", kind);
  std::memmove(resolve(to, kind != kDeviceToHost, "the copy's destination"),
               resolve(from, kind != kHostToDevice, "the copy's source"), bytes);
}

void check_copy_size(std::size_t room, std::size_t bytes) {
  if (bytes == 0 || bytes > room) fail(Code::InvalidParameter, "a copy of {} bytes into {}", bytes, room);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int aclInit(const char* /*configuration*/) { return enter(initialise); }

/// Reading the message clears it.
const char* aclGetRecentErrMsg() {
  thread_local std::string message;
  message = std::exchange(last_message, {});
  return message.empty() ? nullptr : message.c_str();
}

const char* aclrtGetSocName() {
  const char* const chip = std::getenv("FRIT_SIM_CHIP");  // NOLINT(concurrency-mt-unsafe)
  return chip != nullptr ? chip : "Ascend910B1";
}

int aclrtGetDeviceCount(std::uint32_t* count) {
  return enter([&] { *count = processors().size(); });
}

int aclrtSetDevice(std::int32_t index) {
  return enter([&] {
    if (index < 0 || index >= std::ssize(processors()))
      fail(Code::InvalidDevice, "there is no device {}", index);
    thread_context() = &processors()[index];
  });
}

int aclrtGetCurrentContext(void** context) {
  return enter([&] { *context = &current(); });
}

int aclrtSetCurrentContext(void* context) {
  return enter([&] {
    if (std::ranges::none_of(processors(), [&](const Processor& each) { return &each == context; }))
      fail(Code::InvalidParameter, "there is no such context");
    thread_context() = static_cast<Processor*>(context);
  });
}

int aclrtCreateStream(void** stream) {
  return enter([&] { *stream = &current().streams.emplace_back(); });
}

int aclrtSynchronizeStream(void* stream) {
  return enter([&] { current().stream(stream).drain(); });
}

int aclrtSynchronizeDevice() {
  return enter([] { current().synchronize(); });
}

int aclrtGetMemInfo(int /*kind*/, std::size_t* free, std::size_t* total) {
  return enter([&] {
    *free = current().memory.available();
    *total = current().memory.capacity();
  });
}

int aclrtMalloc(void** address, std::size_t bytes, int /*policy*/) {
  return enter([&] { *address = current().memory.allocate(bytes); });
}

/// Waits for nothing, so queued work that uses the memory will fail.
int aclrtFree(void* address) {
  return enter([&] { current().memory.free(address); });
}

/// Is not ordered with any stream.
int aclrtMemcpy(void* to, std::size_t room, const void* from, std::size_t bytes, int kind) {
  return enter([&] {
    check_copy_size(room, bytes);
    copy(current(), to, from, bytes, kind);
  });
}

int aclrtMemcpyAsync(void* to, std::size_t room, const void* from, std::size_t bytes, int kind,
                     void* stream) {
  return enter([&] {
    check_copy_size(room, bytes);
    if (kind != kDeviceToDevice) fail(Code::InvalidParameter, "a queued copy needs pinned host memory");
    if ((reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from)) % 64 != 0)
      fail(Code::InvalidParameter, "a queued copy's addresses must be multiples of 64");
    current().stream(stream).work.emplace_back(
        [=, &processor = current()] { copy(processor, to, from, bytes, kind); });
  });
}

int rtDevBinaryRegister(const DeviceBinary* binary, void** handle) {
  return enter([&] {
    if (binary->version != 0) fail(Code::InvalidParameter, "a binary of version {}", binary->version);
    const Registered entry{
        &current(), std::make_shared<Kernel>(std::string(binary->data, binary->length), binary->magic)};
    loaded().binaries[entry.kernel.get()] = entry;
    *handle = entry.kernel.get();
  });
}

int rtDevBinaryUnRegister(void* handle) {
  return enter([&] {
    const Kernel* const kernel = find_binary(handle).kernel.get();
    std::erase_if(loaded().functions, [&](const auto& entry) { return entry.second.binary == kernel; });
    loaded().binaries.erase(kernel);
  });
}

int rtFunctionRegister(void* handle, const void* key, const char* unique_name, const void* name,
                       std::uint32_t mode) {
  return enter([&] {
    const Kernel& kernel = *find_binary(handle).kernel;
    if (kernel.name() != static_cast<const char*>(name) || mode != 0)
      fail(Code::InvalidParameter, "the binary has no kernel {} of mode {}", static_cast<const char*>(name),
           mode);
    for (const auto& [other_key, other] : loaded().functions) {
      if (other_key == key || other.unique_name == unique_name)
        fail(Code::InvalidParameter, "the key or the name of {} is taken", unique_name);
    }
    loaded().functions[key] = {&kernel, unique_name};
  });
}

int rtGetC2cCtrlAddr(std::uint64_t* address, std::uint32_t* length) {
  return enter([&] {
    *address = control_address(current());
    *length = 32;
  });
}

int rtKernelLaunch(const void* key, std::uint32_t blocks, void* arguments, std::uint32_t bytes, void* /*l2*/,
                   void* stream) {
  return enter([&] {
    const auto function = loaded().functions.find(key);
    if (function == loaded().functions.end()) fail(Code::InvalidParameter, "no such kernel is registered");
    const std::shared_ptr<Kernel>& kernel = find_binary(function->second.binary).kernel;
    const Launch launch =
        kernel->read_launch(current(), blocks, {static_cast<const std::byte*>(arguments), bytes});
    current().stream(stream).work.emplace_back(
        [launch, code = std::weak_ptr(kernel), &processor = current()] {
          if (code.expired()) fail(Code::CoreException, "a kernel was unregistered while it was queued");
          code.lock()->run(processor, launch);
        });
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace frit::sim::npu
