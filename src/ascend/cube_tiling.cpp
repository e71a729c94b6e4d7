#include "ascend/cube_tiling.h"

#include <algorithm>
#include <cmath>

#include "ascend/target.h"
#include "support/arith.h"

namespace frit::ascend {
namespace {

using kernel::AxisId;
using kernel::AxisSet;
using schedule::count_pieces;
using schedule::Extents;
using schedule::volume;

/// The longest side of a tile of results. A strip of it, 16 deep, must fit half of L0A or L0B.
constexpr std::int64_t kLongestSide = 256;
/// The most depth that is staged at once. The first product cannot start until that much has arrived.
constexpr std::int64_t kDeepestStep = 512;
/// The least depth that is worth a task, and a second launch to add the tasks' results.
constexpr std::int64_t kLeastPiece = 1024;
/// For each step of depth, the products that the cube does in the time that one element takes to arrive, and
/// the time, in products, that starting and ending a tile takes.
constexpr double kProductsPerElement = 64;
constexpr double kProductsPerTile = 1024;

/// Gives the tile about `length` elements of the run, and never more than that rounded up to whole squares.
void cut_run(const kernel::Section& section, const Run& run, std::int64_t length, Extents& tile) {
  for (const AxisId axis : run) {
    const std::int64_t extent = section.extent(axis);
    const std::int64_t even = ceil_div(extent, ceil_div(extent, std::max<std::int64_t>(1, length)));
    tile[axis] = std::min(extent, axis == run[0] ? round_up(even, kSquareSide) : even);
    length = tile[axis] < extent ? 1 : length / extent;
  }
}

}  // namespace

Extents tile_product(const schedule::Problem& problem, kernel::ExprId contraction, const Product& product,
                     std::int64_t points) {
  const kernel::Section& section = problem.section;
  const kernel::Expr& expr = section[contraction];
  const std::int64_t cores = problem.target.threads / kVectorCoresPerCube;
  // A depth of several axes is not cut, since its loops must make the same trips in each task.
  const bool is_one_axis = expr.over == AxisSet::of(product.depth[0]);
  const std::int64_t most_pieces =
      is_one_axis ? std::max<std::int64_t>(1, section.volume(expr.over) / kLeastPiece) : 1;

  // A store that is far larger than the product goes in a nest of its own, so the tile is then taken whole.
  const bool is_taken_whole = kernel::peak_volume(section) > section.volume(expr.domain());

  Extents best;
  double least = INFINITY;
  for (std::int64_t rows = kSquareSide; rows <= kLongestSide; rows += kSquareSide) {
    for (std::int64_t columns = kSquareSide; columns <= kLongestSide; columns += kSquareSide) {
      Extents tile = schedule::unit_tile(section, expr.axes);
      cut_run(section, product.rows, rows, tile);
      cut_run(section, product.columns, columns, tile);
      const std::int64_t height = round_up(volume(tile, AxisSet::of(product.rows)), kSquareSide);
      const std::int64_t width = round_up(volume(tile, AxisSet::of(product.columns)), kSquareSide);
      if (height * width * size_of(DType::F32) > kAccumulatorBytes) continue;
      if (is_taken_whole && height * width > points && !best.empty()) continue;
      const std::int64_t tiles = count_pieces(section, tile, expr.axes);
      const std::int64_t pieces =
          height * width > points ? 1 : std::clamp<std::int64_t>(cores / tiles, 1, most_pieces);
      const double each = std::max(static_cast<double>(height * width),
                                   kProductsPerElement * static_cast<double>(height + width)) +
                          kProductsPerTile;
      // Cutting the depth has to gain a quarter, to pay for the second launch.
      const double time = static_cast<double>(ceil_div(tiles, cores)) * each *
                          (pieces > 1 ? 1.25 / static_cast<double>(pieces) : 1);
      if (time >= least) continue;
      if (pieces > 1)
        tile[product.depth[0]] = round_up(ceil_div(section.volume(expr.over), pieces), kSquareSide);
      least = time;
      best = std::move(tile);
    }
  }
  return best;
}

Extents step_through_results(const kernel::Section& section, const Product& product, const Extents& tile,
                             std::int64_t points) {
  if (stores_itself(section, product, tile)) return tile;
  const AxisSet results = product.axes() - AxisSet::of(product.depth);
  Extents part = tile;
  for (const Run* run : {&product.rows, &product.columns}) {
    for (auto axis = run->rbegin(); axis != run->rend(); ++axis) {
      while (part[*axis] > 1 && (volume(part, results) > points || tile[*axis] % part[*axis] != 0))
        part[*axis] -= 1;
    }
  }
  return part;
}

Extents step_through_depth(const schedule::Problem& problem, kernel::ExprId contraction,
                           const Product& product, const Extents& tile) {
  const kernel::Section& section = problem.section;
  const CubeBytes square =
      cube_bytes(volume(tile, AxisSet::of(product.rows)), volume(tile, AxisSet::of(product.columns)),
                 kSquareSide, section[product.loads[0]].dtype);
  Extents step = tile;
  for (const AxisId axis : section[contraction].over) step[axis] = 1;
  cut_run(section, product.depth, std::min(kDeepestStep, kStagingBytes / square.staging * kSquareSide), step);
  return step;
}

}  // namespace frit::ascend
