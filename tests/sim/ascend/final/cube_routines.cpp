// The routines of a cube core, which load matrices, multiply them and store the product.
//
// A cube core holds a matrix as strips of columns, one strip after another: the four axes of its memref are
// strips, groups of rows, rows in a group, and columns in a strip.

#include "demand.h"
#include "routines.h"

namespace frit::sim::npu::final_ir {
namespace {

class Strips {
 public:
  explicit Strips(const View& view) : view_(view) {
    demand(view.rank() == 4, "expected a matrix in strips, which has 4 axes");
    view.demand_aligned_rows();
  }

  [[nodiscard]] std::int64_t rows() const { return view_.sizes[1] * view_.sizes[2]; }
  [[nodiscard]] std::int64_t columns() const { return view_.sizes[0] * view_.sizes[3]; }

  /// A slice of a matrix keeps the sizes of whole groups and strips, so each element's place is checked
  /// alone.
  [[nodiscard]] std::int64_t at(std::int64_t row, std::int64_t column) const {
    const std::int64_t place = view_.offset + column / view_.sizes[3] * view_.strides[0] +
                               row * view_.strides[2] + column % view_.sizes[3];
    if (place < 0 || place * view_.type.width >= std::ssize(view_.buffer) * 8)
      refuse("{} is out of bounds", view_.describe());
    return place;
  }

  void demand_room(std::int64_t height, std::int64_t width) const {
    if (height > rows() || width > columns())
      refuse("{} has no room for {}x{}", view_.describe(), height, width);
  }

  /// The first `height` rows and `width` columns of the matrix or its transpose, with poison beyond its
  /// edges.
  [[nodiscard]] std::vector<double> read(std::int64_t height, std::int64_t width, bool transposed) const {
    std::vector<double> result;
    for (std::int64_t i = 0; i < height; ++i) {
      for (std::int64_t j = 0; j < width; ++j) {
        const std::int64_t row = transposed ? j : i, column = transposed ? i : j;
        const Bits bits =
            row < rows() && column < columns() ? view_.get(at(row, column)) : view_.type.wrap(kPoison);
        result.push_back(view_.type.is_float() ? decode(bits, view_.type) : static_cast<double>(bits));
      }
    }
    return result;
  }

 private:
  const View& view_;
};

/// Zeros complete the last strip, but nothing completes the last group of rows.
void load_matrix(const Call& call) {
  const View &from = call.view(0), &to = call.view(1);
  from.demand_contiguous_rows();
  from.demand_in_bounds();
  const Strips strips(to);
  const std::int64_t width = round_up(from.sizes[1], to.per_block());
  strips.demand_room(from.sizes[0], width);
  for (std::int64_t row = 0; row < from.sizes[0]; ++row) {
    const std::int64_t start = from.row_start(row);
    for (std::int64_t column = 0; column < width; ++column) {
      to.set(strips.at(row, column), column < from.sizes[1] ? from.get(start + column) : 0);
    }
  }
}

/// The instruction takes its value as an f16, even to fill a matrix of f32.
void fill_matrix(const Call& call) {
  const View& to = call.view(1);
  to.demand_aligned_rows();
  const Type half = type_named("f16");
  const Bits value = call.scalar(0);
  fill(to.resized({round_up(to.sizes[0], to.per_block())}),
       to.type.width == 32 ? encode(decode(encode(decode(value, to.type), half), half), to.type) : value);
}

/// Arguments: A, B, whether to start afresh, m, k, n, perhaps a row of biases, and the accumulator. Every row
/// of the accumulator is computed, and its columns up to the multiple of 16 that follows n. One call rounds
/// once, since the order in which the cube adds is not known.
void multiply(const Call& call) {
  demand(!call.mentions("hf32"), "there is no stand-in for products of reduced precision");
  const bool biased = call.mentions("_bias_");
  const View& result = call.view(biased ? 7 : 6);
  if (call.scalar(3) == 0 || call.scalar(4) == 0 || call.scalar(5) == 0) return;
  const Strips left(call.view(0)), right(call.view(1)), sums(result);
  const std::int64_t m = sums.rows(), k = call.scalar(4), n = round_up(call.scalar(5), 16);
  sums.demand_room(call.scalar(3), n);
  const std::vector<double> a = left.read(m, k, call.mentions("_ta")),
                            b = right.read(k, n, call.mentions("_tb"));
  const std::vector<double> before = sums.read(m, n, false);
  const std::vector<double> bias = biased ? Strips(call.view(6)).read(1, n, false) : std::vector<double>(n);
  for (std::int64_t i = 0; i < m; ++i) {
    std::vector<double> row = call.scalar(2) ? bias : std::vector(&before[i * n], &before[i * n] + n);
    for (std::int64_t p = 0; p < k; ++p) {
      for (std::int64_t j = 0; j < n; ++j) row[j] += a[i * k + p] * b[p * n + j];
    }
    for (std::int64_t j = 0; j < n; ++j) {
      result.set(sums.at(i, j),
                 result.type.is_float() ? encode(row[j], result.type) : static_cast<Bits>(row[j]));
    }
  }
}

/// Arguments: the accumulator, the destination, the conversion, the activation, and whether to split strips.
void store_matrix(const Call& call) {
  constexpr Bits kNone = 0, kRelu = 1;
  const View &from = call.view(0), &to = call.view(1);
  const bool narrows = from.type.width > to.type.width, relu = call.scalar(3) == kRelu;
  demand(narrows == (call.scalar(2) != kNone) && (!narrows || from.type.is_float()) &&
             (relu || call.scalar(3) == kNone) && !call.scalar(4),
         "there is no stand-in for this conversion of a product");
  to.demand_contiguous_rows();
  to.demand_in_bounds();
  const Strips strips(from);
  strips.demand_room(to.sizes[0], to.sizes[1]);
  const Operation larger = operation_named(from.type.is_float() ? "maximumf" : "maxsi");
  for (std::int64_t row = 0; row < to.sizes[0]; ++row) {
    const std::int64_t start = to.row_start(row);
    for (std::int64_t column = 0; column < to.sizes[1]; ++column) {
      Bits bits = from.get(strips.at(row, column));
      if (relu) bits = larger(bits, 0, from.type);
      to.set(start + column, narrows ? encode(decode(bits, from.type), to.type) : bits);
    }
  }
}

}  // namespace

std::span<const StandIn> cube_routines() {
  static constexpr StandIn kRoutines[] = {{"nd2nz_", load_matrix},
                                          {"set_l1_2d_", fill_matrix},
                                          {"mma_tile_", multiply},
                                          {"fixpipe_nz2nd_", store_matrix}};
  return kRoutines;
}

}  // namespace frit::sim::npu::final_ir
