#include "ascend/cube.h"

#include <algorithm>
#include <tuple>

#include "ascend/target.h"
#include "frit/error.h"
#include "kernel/contraction.h"
#include "support/arith.h"
#include "support/format.h"

namespace frit::ascend {
namespace {

using kernel::AxisId;
using kernel::AxisSet;
using kernel::Index;
using kernel::Section;

/// The run among `axes` that steps evenly through each of the operands, and has the most elements. One that
/// is contiguous in more of them comes first.
Run best_run(const Section& section, AxisSet axes, const std::vector<const Index*>& operands) {
  const auto follows = [&](AxisId slower, AxisId faster) {
    return std::ranges::all_of(operands, [&](const Index* index) {
      return index->stride(slower) == index->stride(faster) * section.extent(faster);
    });
  };
  AxisSet regular;
  for (const AxisId axis : axes) {
    const auto rises = [&](const Index* index) {
      return !index->irregular.has(axis) && index->stride(axis) > 0;
    };
    if (std::ranges::all_of(operands, rises)) regular |= AxisSet::of(axis);
  }
  Run best;
  std::tuple<std::ptrdiff_t, std::int64_t, std::int64_t> best_merit;
  for (const AxisId first : regular) {
    Run run{first};
    for (std::size_t i = 0; i < run.size(); ++i) {
      const auto next =
          std::find_if(regular.begin(), regular.end(), [&](AxisId axis) { return follows(axis, run[i]); });
      if (next != regular.end()) run.push_back(*next);
    }
    const std::tuple merit(
        std::ranges::count_if(operands, [&](const Index* index) { return index->stride(first) == 1; }),
        section.volume(AxisSet::of(run)), -operands[0]->stride(first));
    if (merit <= best_merit) continue;
    best = std::move(run);
    best_merit = merit;
  }
  return best;
}

/// The piece of a run that the spans cover, as one span. Its origin is left out.
Span merged(Writer& writer, const Run& run, const Spans& spans) {
  Span whole{{}, 1, {1}};
  for (const AxisId axis : run) {
    if (spans[axis].length > 1)
      whole = {{}, whole.length * spans[axis].length, writer.add({}, spans[axis].valid, whole.length)};
  }
  return whole;
}

/// Whether the section has one store, which takes a tile of results with these lengths as a matrix of
/// contiguous rows.
bool has_matrix_store(const Section& section, const Product& product,
                      const std::vector<std::int64_t>& lengths) {
  const auto is_one_axis = [&](const Run& run) {
    return lengths[run[0]] > 1 && (run.size() == 1 || lengths[run[1]] == 1);
  };
  const Index& index = section.index(section[section.stores()[0]].index);
  return section.stores().size() == 1 && is_one_axis(product.rows) && is_one_axis(product.columns) &&
         index.is_affine() && index.stride(product.columns[0]) == 1 && index.stride(product.rows[0]) > 0;
}

}  // namespace

bool stores_itself(const Section& section, const Product& product, const std::vector<std::int64_t>& lengths) {
  const kernel::Expr& store = section[section.stores()[0]];
  const kernel::Expr* value = &section[store.args[0]];
  if (value->op == graph::Op::Cast && is_narrow_float(value->dtype)) value = &section[value->args[0]];
  return kernel::is_contraction(*value) && store.axes == value->axes &&
         lengths[product.depth[0]] == section.extent(product.depth[0]) &&
         has_matrix_store(section, product, lengths);
}

AxisSet Product::axes() const { return AxisSet::of(rows) | AxisSet::of(columns) | AxisSet::of(depth); }

std::optional<Product> find_product(const Section& section, kernel::ExprId contraction,
                                    const std::vector<AxisId>& order) {
  const kernel::Expr& expr = section[contraction];
  if (!kernel::is_contraction(expr) || expr.dtype != DType::F32) return std::nullopt;
  std::array loads{section[expr.args[0]].args[0], section[expr.args[1]].args[0]};
  if (std::ranges::any_of(loads, [&](kernel::ExprId id) {
        return section[id].kind != kernel::ExprKind::Load || !section.operands(id).empty();
      }))
    return std::nullopt;
  std::array own = kernel::classify_axes(section, contraction).own;
  // The columns are the faster way of the results, which then need no transposing.
  const auto fastest =
      std::find_if(order.rbegin(), order.rend(), [&](AxisId axis) { return (own[0] | own[1]).has(axis); });
  if (fastest != order.rend() && own[0].has(*fastest)) {
    std::swap(own[0], own[1]);
    std::swap(loads[0], loads[1]);
  }
  const Index& left = section.index(section[loads[0]].index);
  const Index& right = section.index(section[loads[1]].index);
  Product product{loads, best_run(section, own[0], {&left}), best_run(section, own[1], {&right}),
                  best_run(section, expr.over, {&left, &right})};
  if (product.rows.empty() || product.columns.empty() || product.depth.empty()) return std::nullopt;
  // Thousands of tiny matrices would each fill a small part of one instruction.
  const std::int64_t each = section.volume(product.axes());
  if (each < kSquareSide * kSquareSide && section.volume(expr.domain()) > each * kSquareSide * kSquareSide)
    return std::nullopt;
  const auto is_matrix = [&](const Index& index, const Run& run) {
    return index.stride(run[0]) == 1 || index.stride(product.depth[0]) == 1;
  };
  return is_matrix(left, product.rows) && is_matrix(right, product.columns) ? std::optional(product)
                                                                            : std::nullopt;
}

bool fits_cube(const Section& section, kernel::ExprId contraction, const Product& product,
               const std::vector<std::int64_t>& lengths) {
  for (const Run* run : {&product.rows, &product.columns, &product.depth}) {
    if (lengths[run->front()] == 1) return false;
    for (std::size_t i = 1; i < run->size(); ++i) {
      const AxisId faster = (*run)[i - 1];
      if (lengths[(*run)[i]] > 1 && lengths[faster] < section.extent(faster)) return false;
    }
  }
  const AxisSet others = section[contraction].domain() - product.axes();
  return std::all_of(others.begin(), others.end(), [&](AxisId axis) { return lengths[axis] == 1; });
}

CubeBytes cube_bytes(std::int64_t rows, std::int64_t columns, std::int64_t depth, DType dtype) {
  const auto whole = [](std::int64_t length) { return round_up(length, kSquareSide); };
  return {2 * (whole(rows) + whole(columns)) * whole(depth) * size_of(dtype),
          whole(rows) * whole(columns) * size_of(DType::F32)};
}

Dims Cube::result_dims(const Spans& spans) const {
  return {{product_.rows[0], merged(tiles_.writer(), product_.rows, spans).length},
          {product_.columns[0], merged(tiles_.writer(), product_.columns, spans).length}};
}

Carried Cube::start(const Spans& spans) {
  const Dims dims = result_dims(spans);
  return {tiles_.fill(tiles_.scalar(0.0F), DType::F32, dims, false).name, tensor_type(DType::F32, dims)};
}

Tile Cube::load(int side, const Access& access, const Spans& spans) {
  Writer& writer = tiles_.writer();
  const Index& index = section_.index(access.index);
  std::array runs = side == 0 ? std::array{&product_.rows, &product_.depth}
                              : std::array{&product_.depth, &product_.columns};
  const bool is_transposed = index.stride(runs[1]->front()) != 1;
  if (is_transposed) std::swap(runs[0], runs[1]);
  View view{access.array, access.dtype, transfers_.start_of(access, spans)};
  Dims dims;
  for (const Run* run : runs) {
    const Span span = merged(writer, *run, spans);
    dims.push_back({run->front(), span.length});
    view.lengths.push_back(span.valid);
    view.strides.push_back(index.stride(run->front()));
  }
  // What lies past the last row or column reaches no valid result, but what lies past the depth would.
  const Span depth = merged(writer, product_.depth, spans);
  const Tile tile =
      transfers_.load_view(view, dims, !depth.valid.is_known() || depth.valid.number < depth.length);
  return is_transposed ? tiles_.swap(tile, 0, 1, false) : tile;
}

Name Cube::add(const Carried& sum, const std::array<Access, 2>& operands, const Spans& spans) {
  const Tile left = load(0, operands[0], spans);
  const Tile right = load(1, operands[1], spans);
  bytes_ = cube_bytes(left.dims[0].length, right.dims[1].length, left.dims[1].length, left.dtype);
  return tiles_.writer().value(text("linalg.matmul ins({0}, {1} : {2}, {3}) outs({4} : {5}) -> {5}",
                                    left.name, right.name, tensor_type(left.dtype, left.dims),
                                    tensor_type(right.dtype, right.dims), sum.name, sum.type));
}

Tile Cube::results(const Name& sum, const Spans& whole, const Spans& part) {
  Writer& writer = tiles_.writer();
  Box box;
  Dims dims;
  std::vector<int> groups;
  for (const Run* run : {&product_.rows, &product_.columns}) {
    Offset start;
    groups.push_back(0);
    for (auto axis = run->rbegin(); axis != run->rend(); ++axis) {
      const Span& span = part[*axis];
      if (whole[*axis].length % span.length != 0 || (groups.back() > 0 && span.length < whole[*axis].length))
        throw ScheduleError(
            "on Ascend, the loops of an epilogue must cut the cube's results into equal boxes");
      const Offset place =
          span.length == whole[*axis].length ? Offset{} : writer.add(span.origin, whole[*axis].origin, -1);
      start = writer.add(place, start, whole[*axis].length);
      if (span.length == 1) continue;
      dims.push_back({*axis, span.length});
      ++groups.back();
    }
    box.starts.push_back(start);
    box.lengths.push_back({merged(writer, *run, part).length});
  }
  Tile matrix{DType::F32, result_dims(part), tiles_.slice({DType::F32, result_dims(whole), sum}, box)};
  if (stores_itself(section_, product_, lengths_of(whole)) && box.covers(result_dims(whole))) {
    writer.waive_count();
    return matrix;
  }
  // A vector core gets the results by way of global memory.
  writer.count_transfer(bytes_of(matrix.dtype, matrix.dims));
  // A row or a column of one element joins the other's group.
  if (std::erase(groups, 0) > 0) {
    const Dims line =
        dims.empty() ? Dims() : Dims{{dims[0].axis, matrix.dims[0].length * matrix.dims[1].length}};
    matrix = tiles_.reshape(matrix, line, {2});
  }
  Dims padded;
  for (const Dim& dim : dims) padded.push_back(dims_over(part, AxisSet::of(dim.axis))[0]);
  Tile tile = tiles_.reshape(matrix, dims, groups);
  // Unless arithmetic comes first, the vendor leaves it to the cube to pad or to store its results, and the
  // cube can only store them once, in contiguous rows.
  if (padded != dims || !has_matrix_store(section_, product_, lengths_of(part))) tile = tiles_.disguise(tile);
  return tiles_.reorder(tiles_.pad(tile, padded), tiles_.ordered(padded));
}

}  // namespace frit::ascend
