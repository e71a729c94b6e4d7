#pragma once

// Tiles, which are tensors in a core's on-chip memory, and the MLIR ops on whole tiles. Each function here
// writes only forms for which the vendor's library has a routine.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ascend/spans.h"
#include "frit/scalar.h"

namespace frit::ascend {

struct Tile {
  DType dtype = DType::Bool;  ///< Never unsigned, since MLIR's integers have no sign. Bool is a mask of bits.
  Dims dims{};
  Name name{};
  std::optional<Scalar> constant{};  ///< If set, the tile has no name and no dimensions.
  /// The tile of a narrower dtype that this one was widened from, if any.
  std::shared_ptr<const Tile> narrow{};
};

[[nodiscard]] inline Tile constant_tile(Scalar value) { return {.dtype = value.dtype(), .constant = value}; }

/// "f32", "i8" and so on.
[[nodiscard]] std::string element_type(DType dtype);
/// "8x100xf32", which is what a tensor's or a memref's type holds in its brackets. A tile with no dimensions
/// is a row of one element, since the library has no routines for rank 0.
[[nodiscard]] std::string shape_type(DType dtype, const Dims& dims);
[[nodiscard]] std::string tensor_type(DType dtype, const Dims& dims);
/// With each row padded to whole blocks.
[[nodiscard]] std::int64_t bytes_of(DType dtype, const Dims& dims);

/// A box within a tile, with an entry for each dimension.
struct Box {
  std::vector<Offset> starts{};
  std::vector<Offset> lengths{};

  /// "[0, 0] [%5, 100] [1, 1]".
  [[nodiscard]] std::string slice() const;
  /// "?x100xf32".
  [[nodiscard]] std::string shape_type(DType dtype) const;
  [[nodiscard]] bool covers(const Dims& dims) const;
};

/// "%5, 100".
[[nodiscard]] std::string list_of(std::span<const Offset> offsets);

/// The operands of arithmetic must have their dimensions in the `order` that this is made with.
class Tiles {
 public:
  /// `order` lists every axis, the slowest first.
  Tiles(Writer& writer, const std::vector<kernel::AxisId>& order);

  [[nodiscard]] Writer& writer() const { return writer_; }
  [[nodiscard]] Dims ordered(Dims dims) const;
  /// The dimensions that any of the tiles has.
  [[nodiscard]] Dims joined(std::span<const Tile> tiles) const;

  /// An op of the arith or math dialect, with its predicate if it has one. The operands are broadcast. Of
  /// their types the op's text ends with the last one's, and with "to" the result's if `converts`.
  Tile apply(std::string_view op, DType result, std::span<const Tile> operands, bool converts = false);
  Tile apply(std::string_view op, const Tile& a);
  Tile apply(std::string_view op, const Tile& a, const Tile& b);
  Tile convert(std::string_view op, const Tile& a, DType to);
  /// The same numbers, but by way of ops that the vendor's compiler does not see through.
  Tile disguise(const Tile& tile);

  /// Broadcasts to `dims`, among which the tile's own come in the same order. The result has a name.
  Tile spread(const Tile& tile, const Dims& dims);
  /// Transposes, so that the tile's dimensions come as in `dims`.
  Tile reorder(Tile tile, const Dims& dims);
  /// 0, 1, 2 and so on, as int32.
  Tile count_along(Dim dim);
  /// A tile with no dimensions, of int32 or int64.
  Tile from_offset(const Offset& offset, DType dtype);
  /// A buffer on the chip, a store of one number into it, and the tile that it holds once it has been
  /// written.
  Name allocate(DType dtype, const Dims& dims);
  void put(const Name& number, const Name& buffer, DType dtype, const Dims& dims,
           const std::vector<Offset>& place);
  Tile from_buffer(const Name& buffer, DType dtype, const Dims& dims);

  /// Combines the first `valid` elements along `axis` by the arith op `combiner`.
  Tile reduce(const Tile& tile, kernel::AxisId axis, const Offset& valid, std::string_view combiner,
              Scalar identity);
  /// Whether a mask has a valid bit set, as a scalar i1.
  Name any(const Tile& mask, const Spans& spans);
  /// The element at `place`, as a scalar.
  Name element(const Tile& tile, const std::vector<Offset>& place);

  /// The name of a box of the tile.
  Name slice(const Tile& tile, const Box& box);
  /// The tile in the first corner of a larger one.
  Tile pad(const Tile& tile, const Dims& dims);
  /// Regroups the dimensions. Dimension i of the lower rank stands for `groups[i]` of the higher one's.
  Tile reshape(const Tile& tile, const Dims& dims, const std::vector<int>& groups);

  /// For each axis, the `Span::unit` that would start every row so far on a block. The vendor's compiler
  /// takes other rows too, but pads them by more than can be foreseen, and not always correctly.
  [[nodiscard]] const std::vector<std::int64_t>& wanted_units() const { return units_; }
  void want_whole_rows(DType dtype, const Dims& dims);

  Name scalar(Scalar value);
  /// These two take no unified buffer where the next op absorbs them.
  Tile fill(const Name& scalar, DType dtype, const Dims& dims, bool takes_memory = true);
  Tile swap(const Tile& tile, std::size_t a, std::size_t b, bool takes_memory = true);
  [[nodiscard]] Carried carried(const Tile& tile, const Dims& dims);

 private:
  Tile broadcast(const Tile& tile, const Dims& dims);
  Name empty(const std::string& type);
  std::string indices(const std::vector<Offset>& place);
  Name fill(const Name& scalar, DType dtype, const std::string& type, std::int64_t bytes);
  /// The library cannot move the bits of a mask, so `move` is done on numbers.
  Tile move_mask(const Tile& mask, const std::function<Tile(const Tile&)>& move);

  Writer& writer_;
  std::vector<std::size_t> ranks_;
  std::vector<std::int64_t> units_;
};

}  // namespace frit::ascend
