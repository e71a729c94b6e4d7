#pragma once

// Scheduling hints from AKG's MindTrick files, once parsed, and the schedule that follows one.

#include <optional>
#include <string>
#include <vector>

#include "frit/shape.h"
#include "schedule/manual/part.h"

namespace frit::schedule {

/// A loop whose index is (`variable` mod `period`) div `unit`.
struct HintLoop {
  enum class Mapping : std::uint8_t { None, Block, Thread, Vector };

  int position;  ///< Among the hint's loops, outermost first.
  int variable;
  std::int64_t unit = 1;
  std::int64_t period = 0;  ///< Zero for none.
  Mapping mapping = Mapping::None;
};

struct Hint {
  /// The JSON key that `loops` were read from. Empty if the hint has none that can be used.
  std::string source{};
  int rank = 0;
  Shape extents{};  ///< Of the variables, if the hint gives them.
  std::vector<HintLoop> loops{};
  /// Why each of the file's other keys is not applied.
  std::vector<std::string> notes{};
};

/// The schedule that the hint asks for, if the section allows it. `shapes` are those of the arrays that the
/// section stores, which stand in for extents that the hint lacks. `notes` gets what became of each loop.
[[nodiscard]] std::optional<Part> follow_hint(const Hint& hint, const Section& section,
                                              const std::vector<Shape>& shapes, const Target& target,
                                              std::vector<std::string>& notes);

}  // namespace frit::schedule
