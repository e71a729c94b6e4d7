#pragma once

// String formatting: `text` is `fmt::format`.

#include <fmt/core.h>

#include <string>

namespace frit {

/// Out of line, so that fmt's formatting code is compiled once and no shared library of it is needed.
[[nodiscard]] std::string format_erased(fmt::string_view pattern, fmt::format_args args);

template <typename... Args>
[[nodiscard]] std::string text(fmt::format_string<const Args&...> pattern, const Args&... args) {
  return format_erased(pattern, fmt::make_format_args(args...));
}

/// `describe(item)` for each item, with `separator` between.
template <typename Range, typename Describe>
[[nodiscard]] std::string join(const Range& items, const char* separator, Describe describe) {
  std::string result;
  const char* before = "";
  for (const auto& item : items) {
    result += before;
    result += describe(item);
    before = separator;
  }
  return result;
}

template <typename Range>
[[nodiscard]] std::string join(const Range& items, const char* separator) {
  return join(items, separator, [](const auto& item) { return text("{}", item); });
}

}  // namespace frit
