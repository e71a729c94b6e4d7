#pragma once

// How an executable gets from the lengths of a call to its numbers, and finds out whether it serves them.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace frit::runtime {

/// A constant, or else the slot in which a `Formula` leaves it for each call.
struct Number {
  Number(std::int64_t constant = 0) : value(constant) {}  // NOLINT(google-explicit-constructor)

  [[nodiscard]] bool varies() const { return slot >= 0; }

  std::int64_t value;  ///< If it varies, what it was in the call that the program was compiled for.
  std::int32_t slot = -1;
};

/// Straight-line code. Step i leaves its result in slot i, and `a` and `b` name earlier slots.
struct Formula {
  enum class Op : std::uint8_t {
    Length,    ///< Number `a` of the call's lengths, which must lie from `c` to `d`.
    Constant,  ///< `c`.
    Scale,     ///< `a * c + d`.
    Add,       ///< `a + b * c`.
    Multiply,
    Shift,     ///< `a >> c`.
    Quotient,  ///< Rounded down.
    Maximum,
    Divisor,
    Within,  ///< A guard that `a` lies from `c` to `d`.
    Unlike,  ///< A guard that `a` is not `c`.
    // These leave, and but for the first take, the bits of doubles.
    ToReal,
    RealSum,
    RealProduct,
    RealQuotient,
    RealMinimum,
    RealMaximum,
    RealLess,  ///< A guard that `a < b` equals `c`.
  };

  struct Step {
    Op op;
    std::int32_t a = 0;
    std::int32_t b = 0;
    std::int64_t c = 0;
    std::int64_t d = 0;

    auto operator<=>(const Step&) const = default;
  };

  std::vector<Step> steps;
};

/// The results of a formula for one call.
class Slots {
 public:
  Slots() {}  // NOLINT(modernize-use-equals-default): that would let callers zero the storage.
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;

  /// Returns false if a guard fails, or a number overflows.
  [[nodiscard]] bool fill(const Formula& formula, std::span<const std::int64_t> lengths);

  [[nodiscard]] std::int64_t operator[](Number number) const {
    return number.varies() ? values_[number.slot] : number.value;
  }

 private:
  std::array<std::int64_t, 256> few_;
  std::vector<std::int64_t> many_;
  std::int64_t* values_ = few_.data();
};

}  // namespace frit::runtime
