#pragma once

// Arithmetic on single elements, which scalar ops and the stand-ins for vector routines share.

#include <cstdint>
#include <string_view>

namespace frit::sim::npu::final_ir {

/// One element: the encoding of a float, or an integer extended from its width. A bool is 0 or 1.
using Bits = std::int64_t;

/// What memory holds before it is written, and what an undefined result is. It is a NaN in every float type,
/// and a large number in every integer type.
inline constexpr Bits kPoison = 0x7ff57ff57ff57ff5;

enum class Kind { Signed, Unsigned, Ieee, Brain };

struct Type {
  Kind kind = Kind::Signed;
  int width = 64;  ///< In bits.

  [[nodiscard]] bool is_float() const { return kind >= Kind::Ieee; }
  [[nodiscard]] Type as_unsigned() const { return {Kind::Unsigned, width}; }

  /// Keeps the low bits that the type has room for.
  [[nodiscard]] Bits wrap(std::uint64_t bits) const {
    const int spare = 64 - width;
    return kind == Kind::Signed ? static_cast<Bits>(bits << spare) >> spare : bits << spare >> spare;
  }
};

/// The type that MLIR calls `name`, such as "bf16" or "index".
[[nodiscard]] Type type_named(std::string_view name);

[[nodiscard]] float decode(Bits bits, Type type);
[[nodiscard]] Bits encode(float x, Type type);

/// An op of one operand ignores `b`.
using Operation = Bits (*)(Bits a, Bits b, Type type);

/// The op that MLIR's arith or math dialect calls `name`, such as "addf", or the comparison with that
/// predicate, such as "olt". Null if there is none.
[[nodiscard]] Operation operation_named(std::string_view name);

/// In the order of the vendor's numbers for them.
enum class Rounding { NearestEven, NearestAway, Down, Up, TowardZero };

/// Converts as the vector unit does: an integer result saturates, and is 0 for a NaN. A conversion from a
/// float type to itself rounds to a whole number.
[[nodiscard]] Bits convert(Bits bits, Type from, Type to, Rounding rounding);

}  // namespace frit::sim::npu::final_ir
