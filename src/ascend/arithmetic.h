#pragma once

// Elementwise arithmetic on tiles. The loop IR already spells out every op of the graph, once for all
// targets, so a formula is built there for one element, and each of its instructions then becomes ops on
// whole tiles.
//
// The vendor's compiler rewrites some ops into others that give different results. Those are never written:
// arithmetic.cpp says beside each one what takes its place.

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "ascend/tiles.h"
#include "graph/op.h"
#include "loop/builder.h"

namespace frit::ascend {

/// A tile, and the dtype of the values in it. A 16-bit float is held as a float32, an integer of up to 32
/// bits as an int32, a bool as a mask, and a float64 as the int64 of its bits.
struct Typed {
  Tile tile;
  DType dtype;
};

[[nodiscard]] Typed typed_constant(Scalar value);
/// The element type of an array of this dtype in global memory.
[[nodiscard]] DType stored_dtype(DType dtype);

using Formula = std::function<loop::Val(std::span<const loop::Val>)>;

class Arithmetic {
 public:
  /// `spans` gives those of the present tile.
  Arithmetic(Tiles& tiles, const Target& target, std::function<const Spans&()> spans)
      : tiles_(tiles), target_(target), spans_(std::move(spans)) {}

  [[nodiscard]] Tiles& tiles() const { return tiles_; }

  /// The formula sees each operand in its `loop::register_dtype`, which is also what the result has.
  Typed compute(const std::vector<Typed>& operands, const Formula& formula);
  /// An elementwise op of the graph.
  Typed apply(graph::Op op, DType result, const std::vector<Typed>& operands);
  Typed cast(const Typed& value, DType to) { return apply(graph::Op::Cast, to, {value}); }

  /// Between a tile of the `stored_dtype` and the value that it stands for.
  Typed from_memory(const Tile& stored, DType dtype);
  Tile to_memory(const Typed& value);

  /// From now on, operands may come from the cube.
  void expect_products() { follows_product_ = true; }

 private:
  class Translation;

  /// Sign-extends an integer or a mask, or widens a float.
  Tile widen(const Tile& tile, DType to);
  /// A float32 rounded to a 16-bit float, and widened again.
  Tile round_to(const Tile& tile, DType dtype);

  Tiles& tiles_;
  const Target& target_;
  std::function<const Spans&()> spans_;
  bool follows_product_ = false;
};

}  // namespace frit::ascend
