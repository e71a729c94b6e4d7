// The routines that compute on the vector unit: elementwise ops, casts and reductions.

#include <bit>
#include <numeric>

#include "demand.h"
#include "routines.h"

namespace frit::sim::npu::final_ir {
namespace {

/// The bits that one step of a vector instruction reads from an operand.
constexpr int kStepBits = 8 * kBlockBits;

/// The op of the vector unit that the routine is named after.
Operation operation_of(const Call& call, Type type) {
  struct Row {
    std::string_view part, on_floats, on_integers;
  };
  static constexpr Row kRows[] = {{"vadd", "addf", "addi"},     {"_sum_", "addf", "addi"},
                                  {"vsub", "subf", "subi"},     {"vmul", "mulf", "muli"},
                                  {"_prod_", "mulf", "muli"},   {"vdiv", "divf", ""},
                                  {"max", "maximumf", "maxsi"}, {"min", "minimumf", "minsi"},
                                  {"vand", "andi", "andi"},     {"_andi_", "", "andi"},
                                  {"vor", "ori", "ori"},        {"_ori_", "", "ori"},
                                  {"vnot", "noti", "noti"},     {"vshl", "", "shli"},
                                  {"vshr", "", "shrsi"},        {"vabs", "absf", ""},
                                  {"vsqrt", "sqrt", ""},        {"vexp", "exp", ""},
                                  {"vln", "log", ""},           {"vrelu", "maximumf", "maxsi"},
                                  {"_eq_", "oeq", "eq"},        {"_ne_", "une", "ne"},
                                  {"_lt_", "olt", ""},          {"_le_", "ole", ""},
                                  {"_gt_", "ogt", ""},          {"_ge_", "oge", ""}};
  for (const Row& row : kRows) {
    const Operation op = call.mentions(row.part)
                             ? operation_named(type.is_float() ? row.on_floats : row.on_integers)
                             : nullptr;
    if (op) return op;
  }
  refuse("there is no stand-in for this op on this type");
}

/// MLIR's integers have no sign, so only the routine's name tells that one is unsigned.
View with_sign(View view, bool is_unsigned) {
  if (is_unsigned) view.type = view.type.as_unsigned();
  return view;
}

/// Argument `i` with the sizes of `result`. A scalar becomes a view that repeats it.
View operand(const Call& call, int i, const View& result) {
  if (call.is_view(i)) return call.view(i).resized(result.sizes);
  const Value& scalar = call.arguments.at(i);
  const auto bytes = std::as_writable_bytes(std::span(const_cast<Bits*>(&scalar.bits), 1));
  return {bytes, 0, scalar.type, 0, result.sizes, Extents(result.rank())};
}

/// Whether an elementwise routine leaves some of its elements to a scalar loop.
bool needs_scalar_loop(const Call& call, int arity) {
  bool repeats = false, ragged = false;
  for (int i = 0; i <= arity; ++i) {
    if (!call.is_view(i)) continue;
    const View& view = call.view(i);
    if (view.strides.back() != 1 || !view.starts_on_block()) return true;
    for (int axis = 0; axis < view.rank(); ++axis) {
      repeats |= view.sizes[axis] == 1 && call.view(arity).sizes[axis] != 1;
      ragged |= view.strides[axis] != 1 && view.strides[axis] % view.per_block() != 0;
    }
  }
  return ragged && !repeats;
}

/// An operand's axes of one element are repeated.
template <int arity>
void elementwise(const Call& call) {
  const View& result = call.view(arity);
  const Type type = with_sign(result, call.mentions("_uint")).type;
  const bool by_scalars = needs_scalar_loop(call, arity);
  // The loop takes a bool for a byte, gives -0 for abs(0), treats all below 1e-7 as 0 in sqrt and log, and
  // has an exp of its own.
  const bool loop_differs =
      type.width == 1 || (arity == 1 && !call.mentions("vnot") && !call.mentions("vrelu"));
  demand(!by_scalars || !loop_differs, "unaligned rows go to a scalar loop, which gives other results");
  if (!by_scalars) result.demand_aligned_rows();

  const auto input = [&](int i) {
    if (!call.is_view(i)) return operand(call, i, result);
    const View view = with_sign(call.view(i), type.kind == Kind::Unsigned);
    const bool is_column = view.sizes.back() == 1 && result.sizes.back() > 1;
    demand(!is_column || type.width > 1,
           "bools are combined 16 at a time, so one cannot be repeated along a row");
    if (!by_scalars && !is_column) view.demand_aligned_rows();
    return view.repeated(result.sizes);
  };
  const auto apply = [op = operation_of(call, type), type](Bits x, Bits y = 0) { return op(x, y, type); };
  if constexpr (arity == 1) {
    transform(result, apply, input(0));
  } else {
    transform(result, apply, input(0), input(1));
  }
  if (!by_scalars) spoil_last_words(result);
}

void compare(const Call& call) {
  const View result = call.view(2).resized(call.view(0).sizes);
  demand(result.type.width == 1, "a comparison writes packed bools, not bytes");
  const View a = operand(call, 0, result), b = operand(call, 1, result);
  transform(result, [&, op = operation_of(call, a.type)](Bits x, Bits y) { return op(x, y, a.type); }, a, b);
  // The vector unit's comparisons always take whole steps.
  if (result.has_aligned_rows() && a.has_aligned_rows())
    fill(result.padding(kStepBits / a.type.width), kPoison);
}

void select(const Call& call) {
  const View& result = call.view(3);
  View conditions = operand(call, 0, result);
  // Bytes are taken for packed bools, unless they choose among elements of 64 bits.
  if (conditions.type.width == 8 && result.type.width != 64) {
    conditions.type = type_named("i1");
    conditions.offset *= 8;
  }
  transform(
      result, [](Bits condition, Bits a, Bits b) { return condition != 0 ? a : b; }, conditions,
      operand(call, 1, result), operand(call, 2, result));
}

/// A cast looks at the stride between rows even if there is only one row.
bool suits_vector_cast(const View& view) {
  const bool strides_suit =
      view.strides.back() == 1 && (view.rank() == 1 || view.strides[0] % view.per_block() == 0);
  return view.starts_on_block() && (strides_suit || view.rows() * view.sizes.back() == 1);
}

void cast(const Call& call) {
  const bool from_bools = call.mentions("with_temp");
  const View result = with_sign(call.view(1).resized(call.view(from_bools).sizes), call.mentions("to_uint"));
  const View from = with_sign(operand(call, 0, result), call.mentions("vcast_uint"));
  demand(!from_bools || from.type.width == 1,
         "there is no stand-in for a cast of bools that are held as bytes");
  const bool by_scalars = !suits_vector_cast(from) || !suits_vector_cast(result);
  // The loop skips bf16, traps on f32 to f16, takes f32 to f32 through an i64, and knows one rounding of
  // integers.
  const auto rounding =
      from_bools || call.is_view(2) ? Rounding::NearestEven : static_cast<Rounding>(call.scalar(2));
  const bool loop_differs =
      from.type.kind == Kind::Brain || result.type.kind == Kind::Brain ||
      (result.type.is_float() &&
       (from.type.is_float() ? from.type.width == 32 : rounding != Rounding::NearestEven));
  demand(!by_scalars || !loop_differs, "unaligned rows go to a scalar loop, which gives other results");
  if (call.mentions("with_overflow") || (by_scalars && !from.type.is_float() && !result.type.is_float())) {
    copy(from, result);  // Keeps the low bits.
    if (!by_scalars && result.type.width == 8) fill(result.padding(result.per_block()), kPoison);
  } else {
    transform(result, [&](Bits bits) { return convert(bits, from.type, result.type, rounding); }, from);
  }
}

/// Combines the first half of `items` with the second until one is left, as the library does for most sizes.
Bits fold_halves(std::vector<Bits>& items, Operation op, Type type) {
  for (std::size_t count = items.size(); count > 1;) {
    const std::size_t kept = std::bit_floor(count - 1);
    for (std::size_t i = kept; i < count; ++i) items[i - kept] = op(items[i - kept], items[i], type);
    count = kept;
  }
  return items.at(0);
}

/// In a name such as "reduce_sum_ara_float", "r" is the reduced axis and each "a" is an axis that stays. What
/// the result held before is ignored.
void reduce(const Call& call) {
  demand(!call.mentions("with_index"), "there is no stand-in for this kind of reduction");
  const View& from = call.view(0);
  const int axis = call.mentions("_aar_") ? 2 : call.mentions("_ar");
  const std::int64_t count = from.sizes.at(axis);
  Extents kept = from.sizes;
  kept[axis] = 1;
  const View firsts = from.resized(kept), result = call.view(1).resized(kept);
  if (axis > 0 && axis == from.rank() - 1) {
    if (firsts.has_aligned_rows()) from.demand_contiguous_rows();
    const bool is_packed = count == 1 && from.strides[axis - 1] == 1 && result.strides[axis - 1] == 1;
    demand(!is_packed || !call.mentions("enablevc_reduce_sum"),
           "a sum of rows of one float writes no result");
  }
  from.demand_in_bounds();
  result.demand_in_bounds();

  const Operation op = operation_of(call, from.type);
  const auto combine = [&](Bits a, Bits b) { return op(a, b, from.type); };
  const bool in_order = call.mentions("_ra0a1_");
  std::vector<Bits> items(count);
  for (std::int64_t row = 0; row < result.rows(); ++row) {
    for (std::int64_t column = 0; column < kept.back(); ++column) {
      const std::int64_t first = firsts.row_start(row) + column * from.strides.back();
      for (std::int64_t i = 0; i < count; ++i) items[i] = from.get(first + i * from.strides[axis]);
      result.set(result.row_start(row) + column * result.strides.back(),
                 in_order ? std::accumulate(items.begin() + 1, items.end(), items.at(0), combine)
                          : fold_halves(items, op, from.type));
    }
  }
}

}  // namespace

std::span<const StandIn> arithmetic_routines() {
  // vrec and vrsqrt have no stand-in: they are estimates, whose error is not published with the compiler.
  static constexpr StandIn kRoutines[] = {
      {"vadd", elementwise<2>, 3},  {"vsub", elementwise<2>, 3}, {"vmul", elementwise<2>, 3},
      {"vdiv", elementwise<2>, 3},  {"vmax", elementwise<2>, 3}, {"vmin", elementwise<2>, 3},
      {"vand", elementwise<2>, 3},  {"vor", elementwise<2>, 3},  {"vshl", elementwise<2>, 3},
      {"vshr", elementwise<2>, 3},  {"vnot", elementwise<1>, 2}, {"vabs", elementwise<1>, 2},
      {"vsqrt", elementwise<1>, 2}, {"vexp", elementwise<1>, 2}, {"vln", elementwise<1>, 2},
      {"vrelu", elementwise<1>, 2}, {"vcmp", compare},           {"vsel", select, 4},
      {"vcast", cast, 2},           {"reduce_", reduce, 2},      {"enablevc_reduce_", reduce, 2}};
  return kRoutines;
}

}  // namespace frit::sim::npu::final_ir
