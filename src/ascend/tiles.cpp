#include "ascend/tiles.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "ascend/target.h"
#include "support/arith.h"
#include "support/format.h"

namespace frit::ascend {
namespace {

/// The bytes that one trip of a vector instruction covers. Routines keep a few such in scratch memory.
constexpr std::int64_t kRepeatBytes = 256;

/// The most dimensions that a routine takes. The vendor's compiler loops over any more.
constexpr std::size_t kLibraryRank = 3;

std::int64_t rows_of(const Dims& dims) {
  std::int64_t rows = 1;
  for (std::size_t i = 0; i + 1 < dims.size(); ++i) rows *= dims[i].length;
  return rows;
}

/// Rank 0, which only a broadcast takes and only a reduction gives.
std::string lone_type(DType dtype) { return text("tensor<{}>", element_type(dtype)); }

/// Narrowing integers goes by way of transpositions, for which the vendor pads the rows to whole squares.
std::int64_t narrowing_scratch(DType from, Dims dims) {
  if (dims.size() > 1) dims.end()[-2].length = round_up(dims.end()[-2].length, kBlockBytes);
  if (!dims.empty())
    dims.back().length =
        round_up(dims.back().length, dims.size() > 1 ? kBlockBytes : kBlockBytes * kBlockBytes);
  return 4 * bytes_of(from, dims);
}

/// The buffers into which the vendor's compiler breaks an op that has no instruction of its own.
std::int64_t scratch_for(std::string_view op, DType result, DType operand, const Dims& dims) {
  const std::int64_t words = bytes_of(DType::F32, dims);
  if (op == "arith.xori") return 3 * bytes_of(result, dims);
  if (op == "arith.select") return 2 * kRepeatBytes + (size_of(result) == 8 ? 3 * words : 0);
  if (op.starts_with("arith.cmpi")) return 2 * words + bytes_of(DType::Bool, dims);
  if (op.starts_with("arith.cmpf")) return bytes_of(DType::Bool, dims);
  if (op == "arith.remsi") return 4 * words;
  if (op == "arith.trunci") return narrowing_scratch(operand, dims);
  const bool is_small = size_of(result) == 1 || size_of(operand) == 1 || operand == DType::I16;
  return result != operand && is_small ? words + 2 * kRepeatBytes : 0;
}

/// Whether the instruction can take its operand `i` from a scalar register.
bool takes_scalar(std::string_view op, DType dtype, std::size_t i) {
  if (size_of(dtype) == 8 || op.starts_with("arith.cmp")) return false;
  return op != "arith.andi" && op != "arith.ori" && op != "arith.xori" && (op != "arith.divf" || i == 1);
}

}  // namespace

std::string element_type(DType dtype) {
  if (dtype == DType::Bool) return "i1";
  return dtype == DType::BF16 ? "bf16" : text("{}{}", is_float(dtype) ? 'f' : 'i', 8 * size_of(dtype));
}

std::string shape_type(DType dtype, const Dims& dims) {
  const auto extent = [](const Dim& dim) { return text("{}x", dim.length); };
  return (dims.empty() ? "1x" : join(dims, "", extent)) + element_type(dtype);
}

std::string tensor_type(DType dtype, const Dims& dims) { return text("tensor<{}>", shape_type(dtype, dims)); }

std::int64_t bytes_of(DType dtype, const Dims& dims) {
  const std::int64_t length = dims.empty() ? 1 : dims.back().length;
  return rows_of(dims) *
         round_up(dtype == DType::Bool ? ceil_div(length, 8) : length * size_of(dtype), kBlockBytes);
}

std::string list_of(std::span<const Offset> offsets) {
  return join(offsets, ", ",
              [](const Offset& each) { return each.is_known() ? text("{}", each.number) : each.name; });
}

std::string Box::slice() const {
  return text("[{}] [{}] [{}]", list_of(starts), list_of(lengths),
              join(starts, ", ", [](const Offset&) { return "1"; }));
}

std::string Box::shape_type(DType dtype) const {
  const auto extent = [](const Offset& length) {
    return length.is_known() ? text("{}x", length.number) : "?x";
  };
  return join(lengths, "", extent) + element_type(dtype);
}

bool Box::covers(const Dims& dims) const {
  return std::ranges::equal(lengths, dims, [](const Offset& length, const Dim& dim) {
    return length.is_known() && length.number == dim.length;
  });
}

Tiles::Tiles(Writer& writer, const std::vector<kernel::AxisId>& order)
    : writer_(writer), ranks_(order.size()), units_(order.size(), 1) {
  for (std::size_t rank = 0; rank < order.size(); ++rank) ranks_[order[rank]] = rank;
}

Dims Tiles::ordered(Dims dims) const {
  std::ranges::sort(dims, {}, [&](const Dim& dim) { return ranks_[dim.axis]; });
  return dims;
}

Dims Tiles::joined(std::span<const Tile> tiles) const {
  Dims dims;
  for (const Tile& tile : tiles) dims.insert(dims.end(), tile.dims.begin(), tile.dims.end());
  dims = ordered(std::move(dims));
  dims.erase(std::unique(dims.begin(), dims.end()), dims.end());
  return dims;
}

Name Tiles::scalar(Scalar value) {
  const DType dtype = value.dtype();
  if (dtype == DType::Bool) return writer_.value(text("arith.constant {}", value.bits() != 0));
  std::string literal = text("{}", value.to_int());
  if (is_float(dtype)) {
    // Nine digits identify any float32, and MLIR spells infinities and NaNs as their bits.
    const double number = value.to_double();
    literal = std::isfinite(number) ? text("{:.8e}", number) : text("0x{:X}", value.bits());
  }
  return writer_.value(text("arith.constant {} : {}", literal, element_type(dtype)));
}

Name Tiles::empty(const std::string& type) { return writer_.value("tensor.empty() : " + type); }

Name Tiles::fill(const Name& scalar, DType dtype, const std::string& type, std::int64_t bytes) {
  return writer_.value(text("linalg.fill ins({0} : {1}) outs({2} : {3}) -> {3}", scalar, element_type(dtype),
                            empty(type), type),
                       {.result = bytes});
}

Tile Tiles::fill(const Name& scalar, DType dtype, const Dims& dims, bool takes_memory) {
  return {dtype, dims,
          fill(scalar, dtype, tensor_type(dtype, dims), takes_memory ? bytes_of(dtype, dims) : 0)};
}

Tile Tiles::apply(std::string_view op, DType result, std::span<const Tile> operands, bool converts) {
  const bool is_unary =
      std::ranges::all_of(operands.subspan(1), [](const Tile& each) { return each.constant.has_value(); });
  const Dims dims = is_unary ? operands[0].dims : joined(operands);
  std::vector<Name> names;
  for (const Tile& operand : operands) {
    const bool is_scalar = operand.constant && takes_scalar(op, operand.dtype, names.size());
    names.push_back(
        (is_scalar ? fill(scalar(*operand.constant), operand.dtype, dims, false) : spread(operand, dims))
            .name);
  }
  want_whole_rows(result, dims);
  const DType last = operands.back().dtype;
  std::string types = tensor_type(last, dims);
  if (op == "arith.select") types = tensor_type(DType::Bool, dims) + ", " + types;
  if (converts) types += " to " + tensor_type(result, dims);
  const Footprint footprint = op == "arith.bitcast"
                                  ? Footprint{.is_view = true}
                                  : Footprint{bytes_of(result, dims), scratch_for(op, result, last, dims)};
  return {result, dims, writer_.value(text("{} {} : {}", op, join(names, ", "), types), footprint)};
}

Tile Tiles::apply(std::string_view op, const Tile& a) { return apply(op, a.dtype, std::span(&a, 1)); }

Tile Tiles::apply(std::string_view op, const Tile& a, const Tile& b) {
  return apply(op, op.starts_with("arith.cmp") ? DType::Bool : a.dtype, std::array{a, b});
}

Tile Tiles::convert(std::string_view op, const Tile& a, DType to) {
  return apply(op, to, std::span(&a, 1), true);
}

Tile Tiles::disguise(const Tile& tile) {
  const Tile minus_one = constant_tile(Scalar(-1).cast(tile.dtype));
  const char* const times = is_float(tile.dtype) ? "arith.mulf" : "arith.muli";
  return apply(times, apply(times, tile, minus_one), minus_one);
}

Tile Tiles::move_mask(const Tile& mask, const std::function<Tile(const Tile&)>& move) {
  return apply("arith.cmpf ogt,", move(convert("arith.uitofp", mask, DType::F32)), constant_tile(0.5F));
}

Tile Tiles::spread(const Tile& tile, const Dims& dims) {
  want_whole_rows(tile.dtype, dims);
  if (tile.constant) return fill(scalar(*tile.constant), tile.dtype, dims);
  if (tile.dims == dims) return tile;
  if (tile.dtype == DType::Bool) return move_mask(tile, [&](const Tile& bits) { return spread(bits, dims); });
  if (dims.size() <= kLibraryRank || size_of(tile.dtype) != 4) return broadcast(tile, dims);
  // The vendor folds a broadcast into the op that uses it, and at this rank then reads past the operand. It
  // does not look through a bitcast.
  const DType other = tile.dtype == DType::F32 ? DType::I32 : DType::F32;
  return convert("arith.bitcast", broadcast(convert("arith.bitcast", tile, other), dims), tile.dtype);
}

Tile Tiles::broadcast(const Tile& tile, const Dims& dims) {
  // The library adds one dimension at a time. The fastest goes first, while there are few rows.
  Tile result = tile;
  for (std::size_t i = dims.size(); i-- > 0;) {
    if (std::ranges::count(tile.dims, dims[i]) > 0) continue;
    Dims wider = result.dims;
    const std::ptrdiff_t at = std::ssize(wider) - std::ssize(dims) + static_cast<std::ptrdiff_t>(i) + 1;
    wider.insert(wider.begin() + at, dims[i]);
    std::string type = tensor_type(tile.dtype, result.dims);
    if (result.dims.empty()) {
      const std::string row = std::exchange(type, lone_type(tile.dtype));
      result.name = writer_.value(text("tensor.collapse_shape {} [] : {} into {}", result.name, row, type),
                                  {.is_view = true});
    }
    const std::string op =
        text("linalg.broadcast ins({} : {}) outs({} : {}) dimensions = [{}]", result.name, type,
             empty(tensor_type(tile.dtype, wider)), tensor_type(tile.dtype, wider), at);
    // Along the fastest dimension, each element first becomes a block.
    const std::int64_t blocks = i + 1 == dims.size() ? 2 * round_up(rows_of(wider), 8) * kBlockBytes : 0;
    result = {tile.dtype, wider, writer_.value(op, {bytes_of(tile.dtype, wider), blocks + kRepeatBytes})};
  }
  return result;
}

Tile Tiles::reorder(Tile tile, const Dims& dims) {
  if (tile.constant || tile.dims == dims) return tile;
  if (tile.dtype == DType::Bool)
    return move_mask(tile, [&](const Tile& bits) { return reorder(bits, dims); });
  // The library swaps two dimensions at a time.
  for (std::size_t b = dims.size() - 1; b > 0; --b) {
    const auto a = static_cast<std::size_t>(std::ranges::find(tile.dims, dims[b]) - tile.dims.begin());
    if (a != b) tile = swap(tile, a, b);
  }
  return tile;
}

Tile Tiles::swap(const Tile& tile, std::size_t a, std::size_t b, bool takes_memory) {
  Dims swapped = tile.dims;
  std::vector<std::size_t> permutation(swapped.size());
  std::iota(permutation.begin(), permutation.end(), 0);
  std::swap(swapped[a], swapped[b]);
  std::swap(permutation[a], permutation[b]);
  const std::string op = text("linalg.transpose ins({} : {}) outs({} : {}) permutation = [{}]", tile.name,
                              tensor_type(tile.dtype, tile.dims), empty(tensor_type(tile.dtype, swapped)),
                              tensor_type(tile.dtype, swapped), join(permutation, ", "));
  const std::int64_t bytes = takes_memory ? bytes_of(tile.dtype, swapped) : 0;
  if (takes_memory && b + 1 == swapped.size()) {
    // It turns whole squares.
    for (const std::size_t i : {a, b})
      units_[swapped[i].axis] =
          std::max({units_[swapped[i].axis], kSquareSide, kBlockBytes / size_of(tile.dtype)});
  }
  return {tile.dtype, swapped, writer_.value(op, {bytes, b + 1 == swapped.size() ? 2 * bytes : 0})};
}

Tile Tiles::count_along(Dim dim) {
  const Dims dims{dim};
  const std::string op = text(
      "linalg.generic {{indexing_maps = [affine_map<(d) -> (d)>], iterator_types = [\"parallel\"]}} outs({0} "
      ": "
      "{1}) {{ ^bb0(%old: i32): %place = linalg.index 0 : index  %count = arith.index_cast %place : index to "
      "i32  linalg.yield %count : i32 }} -> {1}",
      empty(tensor_type(DType::I32, dims)), tensor_type(DType::I32, dims));
  return {DType::I32, dims, writer_.value(op, {.result = bytes_of(DType::I32, dims)})};
}

Tile Tiles::from_offset(const Offset& offset, DType dtype) {
  if (offset.is_known()) return constant_tile(Scalar(offset.number).cast(dtype));
  // The vendor would do a filled tile's casts on the scalar, and there it takes the lowest bit for a bool.
  const Name number =
      writer_.value(text("arith.index_cast {} : index to {}", offset.name, element_type(dtype)));
  const Name buffer = allocate(dtype, {});
  writer_.count_transfer(kBlockBytes);
  put(number, buffer, dtype, {}, {});
  return from_buffer(buffer, dtype, {});
}

Name Tiles::allocate(DType dtype, const Dims& dims) {
  return writer_.unique(text("memref.alloc() : memref<{}>", shape_type(dtype, dims)));
}

void Tiles::put(const Name& number, const Name& buffer, DType dtype, const Dims& dims,
                const std::vector<Offset>& place) {
  writer_.effect(
      text("memref.store {}, {}[{}] : memref<{}>", number, buffer, indices(place), shape_type(dtype, dims)));
}

Tile Tiles::from_buffer(const Name& buffer, DType dtype, const Dims& dims) {
  return {dtype, dims,
          writer_.unique(text("bufferization.to_tensor {} restrict writable : memref<{}>", buffer,
                              shape_type(dtype, dims)))};
}

Name Tiles::slice(const Tile& tile, const Box& box) {
  if (box.covers(tile.dims)) return tile.name;
  return writer_.value(text("tensor.extract_slice {}{} : {} to tensor<{}>", tile.name, box.slice(),
                            tensor_type(tile.dtype, tile.dims), box.shape_type(tile.dtype)),
                       {.is_view = true});
}

Tile Tiles::reduce(const Tile& tile, kernel::AxisId axis, const Offset& valid, std::string_view combiner,
                   Scalar identity) {
  // The library reduces the fastest dimension or the slowest, and none between.
  Dims dims = tile.dims;
  auto place = std::ranges::find(dims, axis, &Dim::axis);
  if (place + 1 != dims.end()) place = std::rotate(dims.begin(), place, place + 1) - 1;
  const bool is_fastest = place + 1 == dims.end();
  Dims rest = dims;
  rest.erase(rest.begin() + (place - dims.begin()));
  want_whole_rows(tile.dtype, rest);
  const Tile source = reorder(tile, dims);
  if (is_fastest && rest.size() > 1) {
    const auto merged = static_cast<int>(rest.size());
    const Tile rows = reshape(source, {{rest[0].axis, rows_of(dims)}, dims.back()}, {merged, 1});
    return reshape(reduce(rows, axis, valid, combiner, identity), rest, {merged});
  }

  Box box{std::vector<Offset>(dims.size()), {}};
  for (const Dim& dim : dims) box.lengths.push_back(dim.axis == axis ? valid : Offset{dim.length});
  const std::string type = rest.empty() ? lone_type(tile.dtype) : tensor_type(tile.dtype, rest);
  const Name part = slice(source, box);
  const Name start = fill(scalar(identity), tile.dtype, type, 0);
  const std::string op =
      text("linalg.reduce {{ {} }} ins({} : tensor<{}>) outs({} : {}) dimensions = [{}]", combiner, part,
           box.shape_type(tile.dtype), start, type, is_fastest ? rest.size() : 0);
  // The total of each row may get a block to itself.
  const std::int64_t bytes = is_fastest ? rows_of(dims) * kBlockBytes : bytes_of(tile.dtype, rest);
  // Rows of integers are first copied, twice over, into whole repeats.
  const std::int64_t row = bytes_of(tile.dtype, {dims.back()});
  const std::int64_t scratch =
      rows_of(dims) * (is_fastest && !is_float(tile.dtype) ? 2 * round_up(row, kRepeatBytes) : row);
  const Name totals = writer_.value(op, {bytes, scratch + kRepeatBytes});
  if (!rest.empty()) return {tile.dtype, rest, totals};
  return {tile.dtype, rest,
          writer_.value(text("tensor.expand_shape {} [] output_shape [1] : {} into {}", totals, type,
                             tensor_type(tile.dtype, {})),
                        {.is_view = true})};
}

std::string Tiles::indices(const std::vector<Offset>& place) {
  if (place.empty()) return writer_.name({0});
  return join(place, ", ", [&](const Offset& at) { return writer_.name(at); });
}

Name Tiles::element(const Tile& tile, const std::vector<Offset>& place) {
  return writer_.value(
      text("tensor.extract {}[{}] : {}", tile.name, indices(place), tensor_type(tile.dtype, tile.dims)));
}

Name Tiles::any(const Tile& mask, const Spans& spans) {
  if (mask.constant) return scalar(*mask.constant);
  Tile most = convert("arith.uitofp", mask, DType::F32);
  for (const Dim& dim : mask.dims)
    most = reduce(most, dim.axis, spans[dim.axis].valid, "arith.maximumf", -INFINITY);
  const Name total = element(most, {});
  return writer_.value(text("arith.cmpf ogt, {}, {} : f32", total, scalar(0.5F)));
}

Tile Tiles::pad(const Tile& tile, const Dims& dims) {
  if (tile.dims == dims) return tile;
  Box box{std::vector<Offset>(dims.size()), {}};
  for (const Dim& dim : tile.dims) box.lengths.push_back({dim.length});
  const std::string type = tensor_type(tile.dtype, dims);
  const std::string op = text("tensor.insert_slice {} into {}{} : {} into {}", tile.name, empty(type),
                              box.slice(), tensor_type(tile.dtype, tile.dims), type);
  return {tile.dtype, dims, writer_.value(op, {.result = bytes_of(tile.dtype, dims)})};
}

void Tiles::want_whole_rows(DType dtype, const Dims& dims) {
  if (dims.size() < 2 || dtype == DType::Bool || dims.back().axis == kernel::kNoAxis) return;
  units_[dims.back().axis] = std::max(units_[dims.back().axis], kBlockBytes / size_of(dtype));
}

Tile Tiles::reshape(const Tile& tile, const Dims& dims, const std::vector<int>& groups) {
  if (tensor_type(tile.dtype, dims) == tensor_type(tile.dtype, tile.dims))
    return {tile.dtype, dims, tile.name};
  int next = 0;
  const std::string lists = join(groups, ", ", [&](int count) {
    std::vector<int> members(count);
    std::iota(members.begin(), members.end(), std::exchange(next, next + count));
    return text("[{}]", join(members, ", "));
  });
  const bool expands = dims.size() > tile.dims.size();
  const std::string lengths = join(dims, ", ", [](const Dim& dim) { return text("{}", dim.length); });
  const std::string op = text("tensor.{}_shape {} [{}]{} : {} into {}", expands ? "expand" : "collapse",
                              tile.name, lists, expands ? text(" output_shape [{}]", lengths) : "",
                              tensor_type(tile.dtype, tile.dims), tensor_type(tile.dtype, dims));
  // Where the padding of the rows changes, this is a copy.
  const bool moves = bytes_of(tile.dtype, dims) != bytes_of(tile.dtype, tile.dims);
  return {tile.dtype, dims,
          writer_.value(op, {.result = moves ? bytes_of(tile.dtype, dims) : 0, .is_view = true})};
}

Carried Tiles::carried(const Tile& tile, const Dims& dims) {
  return {spread(tile, dims).name, tensor_type(tile.dtype, dims), bytes_of(tile.dtype, dims)};
}

}  // namespace frit::ascend
