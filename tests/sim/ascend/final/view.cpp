#include "view.h"

#include "demand.h"

namespace frit::sim::npu::final_ir {

std::int64_t View::rows() const {
  std::int64_t count = 1;
  for (int axis = 0; axis < rank() - 1; ++axis) count *= sizes[axis];
  return count;
}

std::int64_t View::row_start(std::int64_t row) const {
  std::int64_t at = offset;
  for (int axis = rank() - 2; axis >= 0; --axis) {
    at += row % sizes[axis] * strides[axis];
    row /= sizes[axis];
  }
  return at;
}

View View::resized(const Extents& extents) const {
  demand(extents.size() == sizes.size(), "expected a view of {} axes, not of {}", extents.size(), rank());
  return {buffer, address, type, offset, extents, strides};
}

View View::repeated(const Extents& extents) const {
  View result = resized(extents);
  for (int axis = 0; axis < rank(); ++axis) {
    if (sizes[axis] == 1) result.strides[axis] = 0;
  }
  return result;
}

View View::padding(std::int64_t unit) const {
  View result = *this;
  result.offset += sizes.back();
  result.sizes.back() = round_up(sizes.back(), unit) - sizes.back();
  result.strides.back() = 1;
  return result;
}

bool View::has_aligned_rows() const {
  for (int axis = 0; axis < rank() - 1; ++axis) {
    if (sizes[axis] > 1 && strides[axis] % per_block() != 0) return false;
  }
  return starts_on_block() && (sizes.back() <= 1 || strides.back() == 1);
}

void View::demand_in_bounds() const {
  std::int64_t first = offset, last = offset;
  for (int axis = 0; axis < rank(); ++axis) {
    if (sizes[axis] == 0) return;
    if (sizes[axis] < 0) refuse("{} has a negative size", describe());
    (strides[axis] < 0 ? first : last) += (sizes[axis] - 1) * strides[axis];
  }
  if (first < 0 || (last + 1) * type.width > std::ssize(buffer) * 8)
    refuse("{} is out of bounds", describe());
}

void View::demand_contiguous_rows() const {
  if (sizes.back() > 1 && strides.back() != 1) refuse("the rows of {} are not contiguous", describe());
}

void View::demand_aligned_start() const {
  if (!starts_on_block()) refuse("{} is not aligned to 32 bytes", describe());
}

void View::demand_aligned_rows() const {
  demand_contiguous_rows();
  if (!has_aligned_rows()) refuse("the rows of {} are not aligned to 32 bytes", describe());
}

std::string View::describe() const {
  return text("a view of {}-bit elements with sizes [{}], strides [{}] and offset {} in a buffer of {} bytes",
              type.width, join(sizes, ", "), join(strides, ", "), offset, buffer.size());
}

void fill(const View& to, Bits bits) {
  transform(to, [bits] { return bits; });
}

void copy(const View& from, const View& to) {
  transform(to, [](Bits bits) { return bits; }, from.resized(to.sizes));
}

void spoil_last_words(const View& result) {
  if (result.type.width < 16) fill(result.padding(16 / result.type.width), kPoison);
}

}  // namespace frit::sim::npu::final_ir
