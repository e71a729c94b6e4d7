#pragma once

#include <span>
#include <vector>

#include "frit/program.h"
#include "graph/inputs.h"

namespace frit::graph {

/// Throws unless each update puts a result of its own inside an argument of its own, whose elements are
/// distinct.
void check_updates(const Body& body, const std::vector<Update>& updates);

/// The element of its argument at which an update starts.
[[nodiscard]] std::int64_t offset_of(const Update& update, const Strides& strides);

/// Tells whether the arguments of a run leave each updated one memory of its own. Interleaved arrays count as
/// overlapping.
class OverlapCheck {
 public:
  OverlapCheck() = default;
  OverlapCheck(const std::vector<Parameter>& parameters, const std::vector<Update>& updates);

  /// The position of an argument that overlaps another, with one of the two updated. Otherwise -1.
  [[nodiscard]] std::int64_t find(std::span<const void* const> inputs) const;

 private:
  /// In bytes from the argument's address.
  struct Stretch {
    std::size_t position;
    std::int64_t begin;
    std::int64_t end;
    bool is_updated;
  };

  std::vector<Stretch> reaches_;
};

}  // namespace frit::graph
