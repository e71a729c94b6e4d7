#include "ascend/support.h"

#include <algorithm>

#include "frit/error.h"
#include "support/format.h"

namespace frit::ascend {
namespace {

[[noreturn]] void refuse(std::string_view what, std::string_view advice) {
  throw UnsupportedError(text("the device 'ascend' lacks {}; {}", what, advice));
}

/// Float64s can be moved, and cast to a narrower float, as a Python float is where it meets an array.
bool computes_in_float64(const graph::Body& body, const graph::Node& node) {
  const graph::OpKind kind = graph::info(node.op).kind;
  if (kind == graph::OpKind::Source || kind == graph::OpKind::View || node.op == graph::Op::Copy ||
      node.op == graph::Op::Select)
    return false;
  if (node.dtype == DType::F64) return true;
  const auto is_wide = [&](graph::NodeId operand) { return body[operand].dtype == DType::F64; };
  return std::ranges::any_of(node.operands, is_wide) && !(node.op == graph::Op::Cast && is_float(node.dtype));
}

}  // namespace

void check_support(const graph::Body& primitives) {
  using graph::Op;
  constexpr std::string_view kElsewhere = "run that step on the CPU";
  const std::vector<int> uses = graph::count_uses(primitives);
  for (graph::NodeId id = 0; id < primitives.size(); ++id) {
    const graph::Node& node = primitives[id];
    if (uses[id] == 0 || num_elements(node.shape) == 0) continue;
    if (computes_in_float64(primitives, node))
      refuse(text("float64, which '{}' would compute in", graph::info(node.op).name),
             "cast to float32 first");
    if (node.op == Op::Scan) refuse("scans, such as cumulative_sum", kElsewhere);
    if (node.op == Op::Scatter) refuse("scatters, which write at computed indices", kElsewhere);
  }
}

}  // namespace frit::ascend
