#pragma once

// Assertions, which throw `InternalError`. They are for frit's own bugs, never for a user's mistake.

#include <source_location>
#include <string_view>

namespace frit {

[[noreturn]] void internal_error(std::string_view what,
                                 std::source_location where = std::source_location::current());

inline void check(bool holds, std::string_view what,
                  std::source_location where = std::source_location::current()) {
  if (!holds) internal_error(what, where);
}

}  // namespace frit
