#include "ascend/support.h"

#include "frit/error.h"
#include "support/format.h"

namespace frit::ascend {
namespace {

[[noreturn]] void refuse(std::string_view what, std::string_view advice) {
  throw UnsupportedError(text("the device 'ascend' lacks {}; {}", what, advice));
}

}  // namespace

void check_support(const graph::Body& primitives) {
  using graph::Op;
  constexpr std::string_view kElsewhere = "run that step on the CPU";
  const std::vector<int> uses = graph::count_uses(primitives);
  for (graph::NodeId id = 0; id < primitives.size(); ++id) {
    const graph::Node& node = primitives[id];
    if (uses[id] == 0 || num_elements(node.shape) == 0) continue;
    if (node.dtype == DType::F64) refuse("float64", "cast to float32 first");
    if (node.op == Op::Scan) refuse("scans, such as cumulative_sum", kElsewhere);
    if (node.op == Op::Scatter) refuse("scatters, which write at computed indices", kElsewhere);
  }
}

}  // namespace frit::ascend
