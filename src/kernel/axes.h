#pragma once

// The numbers of a section's axes, and sets of them.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>

namespace frit::kernel {

using AxisId = int;
inline constexpr AxisId kNoAxis = -1;
inline constexpr int kMaxAxes = 64;

/// A set of a section's axes, which iterates in rising order.
class AxisSet {
 public:
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = AxisId;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = AxisId;

    explicit Iterator(std::uint64_t rest) : rest_(rest) {}
    AxisId operator*() const { return std::countr_zero(rest_); }
    Iterator& operator++() {
      rest_ &= rest_ - 1;
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    std::uint64_t rest_;
  };

  AxisSet() = default;
  /// Empty for `kNoAxis`.
  [[nodiscard]] static AxisSet of(AxisId axis) {
    return AxisSet(axis == kNoAxis ? 0 : std::uint64_t{1} << axis);
  }

  [[nodiscard]] static AxisSet of(std::span<const AxisId> axes) {
    AxisSet set;
    for (const AxisId axis : axes) set |= of(axis);
    return set;
  }

  [[nodiscard]] bool empty() const { return bits_ == 0; }
  [[nodiscard]] bool has(AxisId axis) const { return meets(of(axis)); }
  [[nodiscard]] bool covers(AxisSet other) const { return (other.bits_ & ~bits_) == 0; }
  [[nodiscard]] bool meets(AxisSet other) const { return (bits_ & other.bits_) != 0; }
  [[nodiscard]] std::uint64_t bits() const { return bits_; }

  AxisSet operator|(AxisSet other) const { return AxisSet(bits_ | other.bits_); }
  AxisSet operator&(AxisSet other) const { return AxisSet(bits_ & other.bits_); }
  AxisSet operator-(AxisSet other) const { return AxisSet(bits_ & ~other.bits_); }
  AxisSet& operator|=(AxisSet other) { return *this = *this | other; }
  bool operator==(const AxisSet&) const = default;

  [[nodiscard]] Iterator begin() const { return Iterator(bits_); }
  [[nodiscard]] static Iterator end() { return Iterator(0); }

 private:
  explicit AxisSet(std::uint64_t bits) : bits_(bits) {}

  std::uint64_t bits_ = 0;
};

}  // namespace frit::kernel
