#include "scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <map>

#include "demand.h"
#include "sim/halves.h"

namespace frit::sim::npu::final_ir {
namespace {

using Word = std::uint64_t;

/// Holds every 64-bit integer exactly.
using Exact = long double;

template <auto f>
Bits of_float(Bits a, Bits, Type type) {
  return encode(f(decode(a, type)), type);
}

template <auto f>
Bits of_floats(Bits a, Bits b, Type type) {
  return encode(f(decode(a, type), decode(b, type)), type);
}

template <auto f>
Bits of_integers(Bits a, Bits b, Type type) {
  return type.wrap(f(a, b));
}

template <auto f>
Bits of_words(Bits a, Bits b, Type type) {
  return type.wrap(f(Word(type.as_unsigned().wrap(a)), Word(type.as_unsigned().wrap(b))));
}

/// `unordered` is the answer where either operand is a NaN.
template <auto f, bool unordered = false>
Bits compare_floats(Bits a, Bits b, Type type) {
  const float x = decode(a, type), y = decode(b, type);
  return std::isunordered(x, y) ? unordered : f(x, y);
}

template <bool left>
Bits shift(Bits a, Bits count, Type type) {
  return type.wrap(count < 0 || count >= type.width ? kPoison : left ? a << count : a >> count);
}

/// The lanes that pad a short tile hold anything, so a zero divisor cannot be an error.
template <auto f>
Bits divide(Bits a, Bits b, Type type) {
  return type.wrap(b == 0 ? kPoison : f(static_cast<__int128>(a), b));
}

float larger(float x, float y) { return std::isnan(x) || x > y || (x == y && std::signbit(y)) ? x : y; }
float smaller(float x, float y) { return -larger(-x, -y); }

Exact to_whole(Exact x, Rounding rounding) {
  switch (rounding) {
    case Rounding::NearestEven: return std::rint(x);
    case Rounding::NearestAway: return std::round(x);
    case Rounding::Down: return std::floor(x);
    case Rounding::Up: return std::ceil(x);
    case Rounding::TowardZero: return std::trunc(x);
  }
  refuse("there is no stand-in for rounding mode {}", static_cast<int>(rounding));
}

Exact to_precision(Exact x, Type type, Rounding rounding) {
  if (x == 0 || !std::isfinite(x)) return x;
  const bool half = type.kind == Kind::Ieee && type.width == 16;
  const int fraction_bits = half ? 10 : type.width - 9;
  const int last_place = std::max(std::ilogb(x), half ? -14 : -126) - fraction_bits;
  return std::ldexp(to_whole(std::ldexp(x, -last_place), rounding), last_place);
}

}  // namespace

Type type_named(std::string_view name) {
  static const std::map<std::string_view, Type> types = {
      {"i1", {Kind::Unsigned, 1}}, {"i8", {Kind::Signed, 8}},   {"i16", {Kind::Signed, 16}},
      {"i32", {Kind::Signed, 32}}, {"i64", {Kind::Signed, 64}}, {"index", {Kind::Signed, 64}},
      {"f16", {Kind::Ieee, 16}},   {"f32", {Kind::Ieee, 32}},   {"bf16", {Kind::Brain, 16}}};
  demand(types.contains(name), "there is no stand-in for the type {}", name);
  return types.at(name);
}

float decode(Bits bits, Type type) {
  if (type.width == 32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return type.kind == Kind::Brain ? bfloat_to_float(bits) : half_to_float(bits);
}

Bits encode(float x, Type type) {
  if (type.width == 32) return std::bit_cast<std::uint32_t>(x);
  return type.kind == Kind::Brain ? float_to_bfloat(x) : float_to_half(x);
}

Operation operation_named(std::string_view name) {
  static const std::map<std::string_view, Operation> operations = {
      {"addf", of_floats<std::plus{}>},
      {"subf", of_floats<std::minus{}>},
      {"mulf", of_floats<std::multiplies{}>},
      {"divf", of_floats<std::divides{}>},
      {"maximumf", of_floats<larger>},
      {"minimumf", of_floats<smaller>},
      {"negf", of_float<std::negate{}>},
      {"absf", of_float<fabsf>},
      {"floor", of_float<floorf>},
      {"ceil", of_float<ceilf>},
      {"sqrt", of_float<sqrtf>},
      {"exp", of_float<expf>},
      {"log", of_float<logf>},
      {"addi", of_words<std::plus{}>},
      {"subi", of_words<std::minus{}>},
      {"muli", of_words<std::multiplies{}>},
      {"andi", of_words<std::bit_and{}>},
      {"ori", of_words<std::bit_or{}>},
      {"xori", of_words<std::bit_xor{}>},
      {"noti", [](Bits a, Bits, Type type) { return type.wrap(~a); }},
      {"maxsi", [](Bits a, Bits b, Type) { return std::max(a, b); }},
      {"minsi", [](Bits a, Bits b, Type) { return std::min(a, b); }},
      {"divsi", divide<std::divides{}>},
      {"remsi", divide<std::modulus{}>},
      {"shli", shift<true>},
      {"shrsi", shift<false>},
      {"eq", of_integers<std::equal_to{}>},
      {"ne", of_integers<std::not_equal_to{}>},
      {"slt", of_integers<std::less{}>},
      {"sle", of_integers<std::less_equal{}>},
      {"sgt", of_integers<std::greater{}>},
      {"sge", of_integers<std::greater_equal{}>},
      {"oeq", compare_floats<std::equal_to{}>},
      {"one", compare_floats<std::not_equal_to{}>},
      {"une", compare_floats<std::not_equal_to{}, true>},
      {"olt", compare_floats<std::less{}>},
      {"ole", compare_floats<std::less_equal{}>},
      {"ogt", compare_floats<std::greater{}>},
      {"oge", compare_floats<std::greater_equal{}>}};
  return operations.contains(name) ? operations.at(name) : nullptr;
}

Bits convert(Bits bits, Type from, Type to, Rounding rounding) {
  const Exact x = from.is_float() ? Exact{decode(bits, from)} : static_cast<Exact>(bits);
  if (!to.is_float()) {
    const Bits highest = ~Word{0} >> (64 - to.width + (to.kind == Kind::Signed));
    const Bits lowest = to.kind == Kind::Signed ? ~highest : 0;
    return std::isnan(x) ? 0 : static_cast<Bits>(std::clamp<Exact>(to_whole(x, rounding), lowest, highest));
  }
  if (from.is_float() && from.width == to.width) return encode(to_whole(x, rounding), to);
  const bool rounds_once = from.is_float() && (to.width > from.width || rounding == Rounding::NearestEven);
  return encode(rounds_once ? x : to_precision(x, to, rounding), to);
}

}  // namespace frit::sim::npu::final_ir
