#include "driver/history.h"

#include <pthread.h>

#include <mutex>
#include <unordered_map>

namespace frit::driver {
namespace {

/// When it is full, the history starts again. That costs each form one more compile.
constexpr std::size_t kMaxForms = 4096;

struct Seen {
  std::vector<std::int64_t> first;
  std::vector<bool> changed;
};

constinit std::mutex mutex;
std::unordered_map<std::string, Seen> by_form;
std::optional<std::uint64_t> assumed;

[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });

}  // namespace

std::vector<bool> changed_numbers(const kernel::Outline& outline) {
  std::vector<bool> none(outline.numbers.size());
  const std::scoped_lock lock(mutex);
  if (assumed) {
    std::vector<bool> changed = none;
    for (std::size_t i = 0; i < changed.size(); ++i) changed[i] = (*assumed >> (i % 64) & 1) != 0;
    return changed;
  }
  if (by_form.size() == kMaxForms) by_form.clear();
  Seen& seen = by_form.try_emplace(outline.form, Seen{outline.numbers, none}).first->second;
  if (seen.first == outline.numbers) return none;
  for (std::size_t i = 0; i < none.size(); ++i)
    seen.changed[i] = seen.changed[i] || seen.first[i] != outline.numbers[i];
  return seen.changed;
}

void forget_history() {
  const std::scoped_lock lock(mutex);
  by_form.clear();
}

void assume_changes(std::optional<std::uint64_t> pattern) {
  const std::scoped_lock lock(mutex);
  assumed = pattern;
}

}  // namespace frit::driver
