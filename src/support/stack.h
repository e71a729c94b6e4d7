#pragma once

// Gives code that recurses deeply enough stack, whatever thread calls it.

#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

namespace frit {

/// Runs `work` on this thread if some megabytes of its stack are left, and otherwise on one of its own, which
/// sees none of the caller's thread-local state. Throws `MemoryError` if neither can be done.
void run_on_deep_stack(const std::function<void()>& work);

template <typename Work>
[[nodiscard]] auto on_deep_stack(Work work) {
  std::optional<std::invoke_result_t<Work>> result;
  run_on_deep_stack([&] { result.emplace(work()); });
  return std::move(result).value();  // NOLINT(bugprone-unchecked-optional-access)
}

}  // namespace frit
