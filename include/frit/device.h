#pragma once

// Devices, and the streams that order work on an accelerator.

#include <cstdint>
#include <string>
#include <string_view>

struct CUstream_st;

namespace frit {

/// Where an array lies and a program runs. Naming an accelerator does not need one; using it throws
/// `DeviceError` if it, or a library that frit needs for it, is missing.
class Device {
 public:
  enum class Kind : std::uint8_t { Cpu, Cuda, Ascend };

  /// The CPU.
  Device() = default;
  /// "cpu", "cuda:N" or "ascend:N", where ":0" may be left out. Throws `ValueError` for anything else.
  explicit Device(std::string_view name);
  [[nodiscard]] static Device cuda(int index = 0);
  [[nodiscard]] static Device ascend(int index = 0);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_cpu() const { return kind_ == Kind::Cpu; }
  [[nodiscard]] bool is_cuda() const { return kind_ == Kind::Cuda; }
  /// The accelerator's number among those of its kind. 0 for the CPU.
  [[nodiscard]] int index() const { return index_; }

  bool operator==(const Device&) const = default;

 private:
  Device(Kind kind, int index);

  Kind kind_ = Kind::Cpu;
  int index_ = 0;
};

/// "cpu", "cuda:N" or "ascend:N".
[[nodiscard]] std::string to_string(Device device);

/// On a GPU, a `cudaStream_t` or `CUstream` of the primary context; null is the legacy default stream. On an
/// Ascend, an `aclrtStream` of the default context, through `static_cast`; null is a stream of frit's own.
/// CPUs ignore it.
using Stream = CUstream_st*;

/// Waits for all the work queued on a device. Throws `IndexError` if any of it met an index out of range.
void synchronize(Device device);

}  // namespace frit
