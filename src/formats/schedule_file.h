#pragma once

// Schedules and tuning files as JSON. docs/schedules.md has the formats. What a release has written must open
// in every later one.

#include <optional>
#include <string>
#include <vector>

#include "formats/json.h"
#include "schedule/manual/part.h"

namespace frit::formats {

/// A document of that format, at the present version, with nothing in it yet.
[[nodiscard]] Json new_document(const char* format);
/// Throws `ValueError` unless `root` is of that format, at a version that this release reads.
void check_document(const Json& root, const char* format);

[[nodiscard]] Json write_part(const schedule::Part& part);
[[nodiscard]] schedule::Part read_part(const Json& json);

/// The number in a name such as "i2" or "%5", if it is one.
[[nodiscard]] std::optional<std::int64_t> number_after(std::string_view prefix, std::string_view name);

}  // namespace frit::formats
