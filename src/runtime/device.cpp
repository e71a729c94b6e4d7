#include "frit/device.h"

#include <array>
#include <charconv>
#include <string>

#include "frit/error.h"
#include "runtime/accelerator.h"
#include "support/format.h"

namespace frit {

namespace {

std::string_view name_of(Device::Kind kind) {
  constexpr std::array kNames{"cpu", "cuda", "ascend"};
  return kNames[static_cast<std::size_t>(kind)];
}

}  // namespace

Device::Device(std::string_view name) {
  if (name == "cpu") return;
  for (const Kind kind : {Kind::Cuda, Kind::Ascend}) {
    if (!name.starts_with(name_of(kind))) continue;
    kind_ = kind;
    const std::string_view rest = name.substr(name_of(kind).size());
    if (rest.empty()) return;
    if (!rest.starts_with(':') || rest.starts_with(":-")) break;
    const char* const end = rest.data() + rest.size();
    const auto [stop, error] = std::from_chars(rest.data() + 1, end, index_);
    if (error == std::errc{} && stop == end) return;
  }
  throw ValueError(text(
      "unknown device '{}': choose 'cpu', 'cuda' or 'ascend', or a numbered one such as 'cuda:1'", name));
}

Device::Device(Kind kind, int index) : kind_(kind), index_(index) {
  if (index < 0) throw ValueError(text("unknown device '{}': devices are numbered from 0", to_string(*this)));
}

Device Device::cuda(int index) { return {Kind::Cuda, index}; }

Device Device::ascend(int index) { return {Kind::Ascend, index}; }

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : text("{}:{}", name_of(device.kind()), device.index());
}

void synchronize(Device device) {
  if (!device.is_cpu()) runtime::accelerator_for(device).synchronize(device);
}

}  // namespace frit
