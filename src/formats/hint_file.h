#pragma once

#include <string_view>

#include "schedule/hint/hint.h"

namespace frit::formats {

/// Reads one of AKG's MindTrick files, which suggest a kernel's loops. Every key either steers the schedule
/// or leaves a note that says why not. Throws `ValueError` if the file is malformed.
[[nodiscard]] schedule::Hint parse_hint(std::string_view json);

}  // namespace frit::formats
