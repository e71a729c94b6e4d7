#pragma once

// What a program requires of the arrays that it is called with.

#include <span>
#include <string>
#include <vector>

#include "frit/runtime.h"
#include "runtime/abi/formula.h"

namespace frit::runtime {

/// What a graph asks of one argument. It can outlive the graph.
struct Parameter {
  std::string name;
  DType dtype;
  Shape shape;
  Strides strides;
};

/// Throws unless there is one tensor for each parameter, with its dtype and shape, on `device`.
void check_inputs(const std::vector<Parameter>& parameters, const Tensors& inputs, Device device = {});

/// The part of that which concerns the device.
void check_device(const std::vector<Parameter>& parameters, const Tensors& inputs, Device device);

/// Run after `check_inputs`. Throws unless the strides are the declared ones too, wherever they matter.
void check_strides(const std::vector<Parameter>& parameters, const Tensors& inputs);

/// Checks that no updated argument overlaps another argument. Interleaved arrays count as overlapping.
class OverlapCheck {
 public:
  /// The bytes that the argument at `position` spans, relative to its address.
  struct ByteRange {
    std::size_t position;
    Number begin;
    Number end;
    bool is_updated;
  };

  OverlapCheck() = default;
  explicit OverlapCheck(std::vector<ByteRange> ranges) : ranges_(std::move(ranges)) {}

  /// The position of an argument that overlaps another, with one of the two updated. Otherwise -1.
  [[nodiscard]] std::int64_t find(std::span<const void* const> inputs, const Slots& slots) const;

 private:
  std::vector<ByteRange> ranges_;
};

}  // namespace frit::runtime
