#pragma once

// Helpers for error messages about the contents of a file.

#include <cstddef>
#include <string>
#include <string_view>

#include "frit/error.h"
#include "support/format.h"

namespace frit::formats {

/// The first `limit` bytes of `raw`, with all but printable ASCII escaped, so that they are safe to show.
[[nodiscard]] inline std::string printable(std::string_view raw, std::size_t limit) {
  std::string shown;
  for (const char c : raw.substr(0, limit))
    shown += c >= ' ' && c <= '~' ? std::string(1, c) : text("\\x{:02x}", static_cast<unsigned char>(c));
  return raw.size() > limit ? shown + "..." : shown;
}

/// A name from a file as a message shows it: printable, in quotes, and cut short if it is long.
[[nodiscard]] inline std::string in_quotes(std::string_view name) {
  constexpr std::size_t kShown = 120;
  return "'" + printable(name, kShown) + "'";
}

/// Runs `read`, and puts `context` before the message of a `ValueError` from it. Nested calls spell out the
/// place of a fault, as in "k.json: operator 2 ('Add'): the tensor 'x': 'shape' is missing".
template <typename Read>
auto in_context(const std::string& context, Read read) {
  try {
    return read();
  } catch (const ValueError& error) {
    throw ValueError(context + ": " + error.what());
  }
}

}  // namespace frit::formats
