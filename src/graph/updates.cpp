#include "graph/updates.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <set>

#include "frit/error.h"
#include "support/format.h"
#include "support/reach.h"

namespace frit::graph {
namespace {

/// Whether each axis steps over all that the faster ones reach.
bool has_distinct_elements(const Shape& shape, const Strides& strides) {
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.emplace_back(std::abs(strides[axis]), shape[axis]);
  }
  std::sort(axes.begin(), axes.end());
  std::int64_t reach = 0;
  for (const auto& [stride, extent] : axes) {
    if (stride <= reach) return num_elements(shape) == 0;
    reach += stride * (extent - 1);
  }
  return true;
}

void check_update(const Body& body, const Update& update) {
  if (update.result >= body.outputs().size() || update.argument >= body.inputs().size()) {
    throw ValueError(
        text("compile: cannot update input {} with result {}, since the graph has {} inputs and {} results",
             update.argument, update.result, body.inputs().size(), body.outputs().size()));
  }
  const Input& input = body.inputs()[update.argument];
  const Node& target = body[input.node];
  const Node& value = body[body.outputs()[update.result]];
  const std::string what = text("compile: cannot update input {} ('{}') with result {}", update.argument,
                                input.name, update.result);
  if (value.dtype != target.dtype)
    throw TypeError(text("{}: they are {} and {}", what, name_of(target.dtype), name_of(value.dtype)));
  const Shape corner = update.corner.empty() ? Shape(target.shape.size()) : update.corner;
  bool fits = value.shape.size() == target.shape.size() && corner.size() == target.shape.size();
  for (std::size_t axis = 0; fits && axis < corner.size(); ++axis)
    fits = corner[axis] >= 0 && corner[axis] <= target.shape[axis] - value.shape[axis];
  if (!fits) {
    throw ShapeError(text("{}: the shape {} at {} does not lie inside {}", what, to_string(value.shape),
                          to_string(corner), to_string(target.shape)));
  }
  if (!has_distinct_elements(value.shape, input.strides))
    throw ValueError(
        text("{}: with the strides {} its elements may coincide", what, to_string(input.strides)));
}

}  // namespace

void check_updates(const Body& body, const std::vector<Update>& updates) {
  std::set<std::size_t> results;
  std::set<std::size_t> arguments;
  for (const Update& update : updates) {
    check_update(body, update);
    if (!results.insert(update.result).second || !arguments.insert(update.argument).second) {
      throw ValueError(
          text("compile: input {} or result {} takes part in two updates", update.argument, update.result));
    }
  }
}

std::int64_t offset_of(const Update& update, const Strides& strides) {
  return std::inner_product(update.corner.begin(), update.corner.end(), strides.begin(), std::int64_t{0});
}

OverlapCheck::OverlapCheck(const std::vector<Parameter>& parameters, const std::vector<Update>& updates) {
  std::vector<bool> is_updated(parameters.size());
  for (const Update& update : updates) is_updated[update.argument] = true;
  for (std::size_t position = 0; position < parameters.size() && !updates.empty(); ++position) {
    const auto& [name, dtype, shape, strides] = parameters[position];
    if (num_elements(shape) == 0) continue;
    const auto [lowest, highest] = reach_of(shape, strides, size_of(dtype)).value();
    reaches_.push_back({position, lowest, highest + size_of(dtype), is_updated[position]});
  }
}

std::int64_t OverlapCheck::find(std::span<const void* const> inputs) const {
  std::vector<Stretch> placed = reaches_;
  for (Stretch& reach : placed) {
    const auto address = reinterpret_cast<std::intptr_t>(inputs[reach.position]);
    reach.begin += address;
    reach.end += address;
  }
  std::sort(placed.begin(), placed.end(),
            [](const Stretch& a, const Stretch& b) { return a.begin < b.begin; });
  std::int64_t end_of_any = 0;
  std::int64_t end_of_updated = 0;
  for (const Stretch& reach : placed) {
    if (reach.begin < (reach.is_updated ? end_of_any : end_of_updated))
      return static_cast<std::int64_t>(reach.position);
    end_of_any = std::max(end_of_any, reach.end);
    if (reach.is_updated) end_of_updated = reach.end;
  }
  return -1;
}

}  // namespace frit::graph
