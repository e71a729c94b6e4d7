#include "frit/device.h"

#include <charconv>
#include <string>

#include "frit/error.h"
#include "runtime/cuda/device.h"
#include "support/format.h"

namespace frit {

Device::Device(std::string_view name) : is_cuda_(name != "cpu") {
  if (name == "cpu" || name == "cuda") return;
  constexpr std::string_view kPrefix = "cuda:";
  if (name.starts_with(kPrefix) && !name.substr(kPrefix.size()).starts_with('-')) {
    const char* const end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data() + kPrefix.size(), end, index_);
    if (error == std::errc{} && stop == end) return;
  }
  std::string kind(name.substr(0, name.find(':')));
  for (char& c : kind) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  if (kind == "ascend" || kind == "aicore" || kind == "npu") {
    throw ValueError(
        "frit has no Ascend code generator: choose the device 'cpu' or 'cuda', where kernels that were made "
        "for Ascend run too");
  }
  throw ValueError(
      text("unknown device '{}': choose 'cpu', 'cuda' or 'cuda:N', with N a GPU's number", name));
}

Device Device::cuda(int index) {
  if (index < 0) throw ValueError(text("unknown device 'cuda:{}': GPUs are numbered from 0", index));
  Device device;
  device.is_cuda_ = true;
  device.index_ = index;
  return device;
}

std::string to_string(Device device) { return device.is_cuda() ? text("cuda:{}", device.index()) : "cpu"; }

void synchronize(Device device) {
  if (device.is_cuda()) cuda::synchronize_device(device);
}

}  // namespace frit
