#include "fusion/strides.h"

namespace frit::fusion {

std::optional<Lengths> reshaped(const Lengths& from, const Lengths& strides, const Lengths& to) {
  Lengths result(to.size());
  std::int64_t axis = std::ssize(from);
  Length left = 1;  // What remains of the source axes taken so far, and its stride.
  Length stride = 0;
  for (std::int64_t i = std::ssize(to) - 1; i >= 0; --i) {
    while (left % to[i] != 0) {
      if (from[--axis] == 1) continue;
      if (left == 1) stride = strides[axis];
      if (strides[axis] != stride * left) return std::nullopt;
      left *= from[axis];
    }
    result[i] = stride;
    stride *= to[i];
    left /= to[i];
  }
  return result;
}

}  // namespace frit::fusion
