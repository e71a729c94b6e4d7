#include "runtime/arguments.h"

#include <algorithm>
#include <functional>

#include "frit/error.h"
#include "support/format.h"

namespace frit::runtime {
namespace {

std::string mismatch(std::size_t position, const Parameter& parameter, std::string_view what,
                     std::string_view got, std::string_view declared) {
  return text("input {} ('{}') has {} {}, but the graph declares {}", position, parameter.name, what, got,
              declared);
}

}  // namespace

void check_device(const std::vector<Parameter>& parameters, const Tensors& inputs, Device device) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].device() == device) continue;
    throw ValueError(text("input {} ('{}') is on {}, but the program runs on {}; move it with copy_to", i,
                          parameters[i].name, to_string(inputs[i].device()), to_string(device)));
  }
}

void check_inputs(const std::vector<Parameter>& parameters, const Tensors& inputs, Device device) {
  if (inputs.size() != parameters.size()) {
    const std::string names = join(parameters, ", ", std::mem_fn(&Parameter::name));
    throw ValueError(
        text("the graph takes {} inputs ({}), but got {}", parameters.size(), names, inputs.size()));
  }
  check_device(parameters, inputs, device);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Parameter& declared = parameters[i];
    if (inputs[i].dtype() != declared.dtype) {
      throw TypeError(mismatch(i, declared, "dtype", name_of(inputs[i].dtype()), name_of(declared.dtype)));
    }
    if (inputs[i].shape() != declared.shape) {
      throw ShapeError(
          mismatch(i, declared, "shape", to_string(inputs[i].shape()), to_string(declared.shape)));
    }
  }
}

void check_strides(const std::vector<Parameter>& parameters, const Tensors& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Parameter& declared = parameters[i];
    const Strides& strides = inputs[i].strides();
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      if (strides[axis] == declared.strides[axis] || declared.shape[axis] == 1 || inputs[i].size() == 0)
        continue;
      throw ValueError(mismatch(i, declared, "strides", to_string(strides), to_string(declared.strides)) +
                       "; give the tensor's strides to Graph::input");
    }
  }
}

std::int64_t OverlapCheck::find(std::span<const void* const> inputs, const Slots& slots) const {
  // With few arguments, comparing the pairs is several times quicker than sorting a copy.
  constexpr std::size_t kFewRanges = 16;
  if (ranges_.size() <= kFewRanges) {
    for (const ByteRange& updated : ranges_) {
      if (!updated.is_updated) continue;
      const auto address = reinterpret_cast<std::intptr_t>(inputs[updated.position]);
      for (const ByteRange& other : ranges_) {
        const std::intptr_t distance = reinterpret_cast<std::intptr_t>(inputs[other.position]) - address;
        if (distance + slots[other.begin] < slots[updated.end] &&
            distance + slots[other.end] > slots[updated.begin] && &other != &updated)
          return static_cast<std::int64_t>(std::max(other.position, updated.position));
      }
    }
    return -1;
  }
  std::vector<ByteRange> placed = ranges_;
  for (ByteRange& reach : placed) {
    const auto address = reinterpret_cast<std::intptr_t>(inputs[reach.position]);
    reach.begin = slots[reach.begin] + address;
    reach.end = slots[reach.end] + address;
  }
  std::ranges::sort(placed, {}, [](const ByteRange& reach) { return reach.begin.value; });
  std::int64_t end_of_any = 0;
  std::int64_t end_of_updated = 0;
  for (const ByteRange& reach : placed) {
    if (reach.begin.value < (reach.is_updated ? end_of_any : end_of_updated))
      return static_cast<std::int64_t>(reach.position);
    end_of_any = std::max(end_of_any, reach.end.value);
    if (reach.is_updated) end_of_updated = reach.end.value;
  }
  return -1;
}

}  // namespace frit::runtime
