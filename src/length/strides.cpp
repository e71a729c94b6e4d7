#include "length/strides.h"

#include <algorithm>

#include "length/arith.h"

namespace frit::length {

Lengths related_strides(const Lengths& shape, Lengths strides) {
  Lengths dense = dense_strides(shape);
  if (num_elements(shape) == 0) return dense;
  std::vector<std::size_t> order;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = dense[axis];
    if (shape[axis] > 1 && strides[axis] != 0) order.push_back(axis);
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t axis) { return std::abs(strides[axis].sample()); });
  for (std::size_t i = 1; i < order.size(); ++i) {
    Length& stride = strides[order[i]];
    const Length across = abs(strides[order[i - 1]]) * shape[order[i - 1]] * (stride < 0 ? -1 : 1);
    if (stride.varies() && stride.sample() == across.sample() && stride == across) stride = across;
  }
  return strides;
}

}  // namespace frit::length
