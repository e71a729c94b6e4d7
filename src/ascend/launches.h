#pragma once

// Puts the nests of a kernel's sections into MLIR functions, one for each launch.

#include <string>
#include <vector>

#include "ascend/lower.h"
#include "ascend/source.h"

namespace frit::ascend {

struct Launch {
  /// An array of one of the kernel's sections.
  struct Argument {
    std::size_t section;
    Array array;
  };

  /// As `Check`, with `count` int64s in its record.
  struct Record {
    Argument place;
    std::int64_t count;
    std::int64_t extent;
  };

  Source source;
  std::vector<Argument> arguments;
  std::vector<Record> checks;
};

/// The first nests of independent sections share a launch, as do the second ones, and so on. A nest that uses
/// the cube has a launch to itself.
[[nodiscard]] std::vector<Launch> write_launches(const std::vector<const SectionCode*>& sections,
                                                 const Target& target);

/// A nest's tiles, tasks, blocks and on-chip bytes, as a line for people to read.
[[nodiscard]] std::string describe(const NestCode& nest, const Target& target);

}  // namespace frit::ascend
