#pragma once

// Devices, and the streams that order work on a GPU.

#include <string>
#include <string_view>

struct CUstream_st;

namespace frit {

/// Where an array lies and a program runs. Naming a GPU does not need one; using it throws `DeviceError` if
/// it, or a library that frit needs for it, is missing.
class Device {
 public:
  /// The CPU.
  Device() = default;
  /// "cpu", "cuda:N", or "cuda" for "cuda:0". Throws `ValueError` for anything else.
  explicit Device(std::string_view name);
  [[nodiscard]] static Device cuda(int index = 0);

  [[nodiscard]] bool is_cuda() const { return is_cuda_; }
  /// The GPU's number. 0 for the CPU.
  [[nodiscard]] int index() const { return index_; }

  bool operator==(const Device&) const = default;

 private:
  bool is_cuda_ = false;
  int index_ = 0;
};

/// "cpu" or "cuda:N".
[[nodiscard]] std::string to_string(Device device);

/// A `cudaStream_t` or `CUstream` of the primary context; null is the legacy default stream. CPUs ignore it.
using Stream = CUstream_st*;

/// Waits for all the work queued on a GPU. Throws `IndexError` if any of it met an index out of range.
void synchronize(Device device);

}  // namespace frit
