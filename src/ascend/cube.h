#pragma once

// Matmuls on the cube. It multiplies matrices that it copies straight from global memory, so a contraction
// runs there if its operands are floats that lie in memory as matrices do.

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "ascend/transfers.h"
#include "kernel/section.h"

namespace frit::ascend {

/// Axes that step through memory as one, the fastest first.
using Run = std::vector<kernel::AxisId>;

/// A contraction as a product of matrices: (rows, depth) by (depth, columns). The section's other axes,
/// such as a batch or the taps of a window, count whole matrices.
struct Product {
  std::array<kernel::ExprId, 2> loads;
  Run rows;
  Run columns;
  Run depth;

  [[nodiscard]] kernel::AxisSet axes() const;
};

/// `order` has the section's axes, the slowest first.
[[nodiscard]] std::optional<Product> find_product(const kernel::Section& section, kernel::ExprId contraction,
                                                  const std::vector<kernel::AxisId>& order);

/// Whether a tile with these lengths covers one piece of each run, and one point of the contraction's other
/// axes.
[[nodiscard]] bool fits_cube(const kernel::Section& section, kernel::ExprId contraction,
                             const Product& product, const std::vector<std::int64_t>& lengths);

/// Whether the cube writes such a tile to the section's one result by itself, with no vector core's help.
[[nodiscard]] bool stores_itself(const kernel::Section& section, const Product& product,
                                 const std::vector<std::int64_t>& lengths);

/// What a product takes of a cube core's memories.
struct CubeBytes {
  std::int64_t staging = 0;
  std::int64_t accumulators = 0;
};

[[nodiscard]] CubeBytes cube_bytes(std::int64_t rows, std::int64_t columns, std::int64_t depth, DType dtype);

/// Writes the ops for one tile of a product's results.
class Cube {
 public:
  Cube(Tiles& tiles, Transfers& transfers, const kernel::Section& section, Product product)
      : tiles_(tiles), transfers_(transfers), section_(section), product_(std::move(product)) {}

  /// Accumulators that hold zeros.
  Carried start(const Spans& spans);
  /// Adds the product of the operands' tiles.
  Name add(const Carried& sum, const std::array<Access, 2>& operands, const Spans& spans);
  /// The `part` of the accumulators, which cover the spans `whole`, as a tile over the section's axes.
  Tile results(const Name& sum, const Spans& whole, const Spans& part);

  [[nodiscard]] const CubeBytes& bytes() const { return bytes_; }

 private:
  [[nodiscard]] Dims result_dims(const Spans& spans) const;
  Tile load(int side, const Access& access, const Spans& spans);

  Tiles& tiles_;
  Transfers& transfers_;
  const kernel::Section& section_;
  Product product_;
  CubeBytes bytes_;
};

}  // namespace frit::ascend
