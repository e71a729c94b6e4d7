#include <algorithm>
#include <optional>

#include "graph/build/build.h"
#include "transform/rewrite.h"
#include "transform/transforms.h"

namespace frit::transform {
namespace {

using graph::Body;
using graph::Node;
using graph::NodeId;
using graph::Op;

/// With fewer rows, columns or terms, the time goes to reading the operands.
constexpr std::int64_t kLeastExtent = 16;
/// A sum of this many products of an unsigned and a signed byte still fits int32.
constexpr std::int64_t kMostExactTerms = std::int64_t{1} << 16;

/// The dtype of the bytes that the value is a widened view of.
std::optional<DType> bytes_under(const Body& body, NodeId id) {
  const DType wide = body[id].dtype;
  const auto pads_zeros = [](const Node& node) { return node.op == Op::Pad && node.scalar.bits() == 0; };
  while (is_pure_view(body[id].op) || pads_zeros(body[id])) id = body[id].operands[0];
  const DType source = body[id].op == Op::Cast && size_of(wide) > 1 ? body[body[id].operands[0]].dtype : wide;
  return size_of(source) == 1 ? std::optional(source) : std::nullopt;
}

Value sums_along(const Value& x, std::int64_t axis) { return astype(sum(x, Axes{axis}, true), x.dtype()); }

}  // namespace

Graph multiply_bytes(const Graph& graph) {
  return rewrite(graph, [](const Graph& result, NodeId /*id*/, Node node) {
    Body& body = result.body();
    if (node.op != Op::MatMul || !is_integer(node.dtype)) return body.add(std::move(node));
    const Value a(result, node.operands[0]);
    const Value b(result, node.operands[1]);
    const std::optional<DType> left = bytes_under(body, a.id());
    const std::optional<DType> right = bytes_under(body, b.id());
    const Length terms = a.lengths().back();
    if (!left || !right || terms % 4 != 0 || (size_of(node.dtype) > 4 && terms > kMostExactTerms) ||
        std::min({terms, node.shape.back(), node.shape.end()[-2]}) < kLeastExtent) {
      return body.add(std::move(node));
    }

    // The instruction takes an unsigned and a signed byte. Others are shifted by 128, which is then undone. A
    // result of 8 bits does not depend on the signs.
    const DType dtype = node.dtype;
    const bool raises = size_of(dtype) > 1 && left == DType::I8;
    const bool lowers = size_of(dtype) > 1 && right == DType::U8;
    const Value raised = raises ? a + 128 : a;
    // The sums come first, so that fusion joins their reader to the matmul and not to them.
    std::vector<Value> corrections;
    if (raises) corrections.push_back(sums_along(b, b.rank() - 2) * 128);
    if (lowers) corrections.push_back(-(sums_along(raised, a.rank() - 1) * 128));
    node.operands = {astype(raised, DType::U8).id(), astype(lowers ? b - 128 : b, DType::I8).id()};
    node.dtype = DType::I32;
    Value product = astype(graph::emit(result, std::move(node)), dtype);
    for (const Value& correction : corrections) product = product - correction;
    return product.id();
  });
}

}  // namespace frit::transform
