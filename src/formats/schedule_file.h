#pragma once

// Schedules as JSON, in the format that docs/schedules.md describes. What a release has written must open in
// every later one. The readers throw `ValueError`.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/json.h"
#include "schedule/manual/part.h"

namespace frit::formats {

/// The longest trip of a loop, in a file or an edit.
inline constexpr std::int64_t kMaxLength = std::int64_t{1} << 48;

using SharedParts = std::vector<std::shared_ptr<const schedule::Part>>;

/// The text of a schedule file, with an entry for each part.
[[nodiscard]] std::string dump_schedule(const SharedParts& parts);
[[nodiscard]] SharedParts parse_schedule(std::string_view json);

/// The number in a name such as "i2" or "%5", if it is one.
[[nodiscard]] std::optional<std::int64_t> number_after(std::string_view prefix, std::string_view name);

// Tuning files share the rest. Both kinds are an object with a 'format', a 'version' and a list 'kernels'.

[[nodiscard]] Json make_document(const char* format, Json kernels);
/// Throws unless `root` is of that format, at a version that this release reads.
[[nodiscard]] std::vector<Field> kernels_in(const Field& root, const char* format);

[[nodiscard]] Json write_part(const schedule::Part& part);
[[nodiscard]] schedule::Part read_part(const Field& json);

}  // namespace frit::formats
