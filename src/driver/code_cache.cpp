#include "driver/code_cache.h"

#include <pthread.h>

#include <atomic>
#include <list>
#include <mutex>
#include <unordered_map>

#include "driver/disk_cache.h"
#include "driver/history.h"
#include "frit/error.h"
#include "frit/runtime.h"
#include "runtime/accelerator.h"
#include "runtime/threads.h"
#include "support/allocator.h"
#include "support/interrupt.h"
#include "support/stack.h"

namespace frit {
namespace {

using driver::AnyCode;
using driver::DiskCache;

enum class Origin : std::uint8_t { Compiler, Disk };

/// Each entry holds a mapping or a module, and a key of some kilobytes.
constexpr std::size_t kMaxEntries = 1024;

/// Drops the least recently used entry when full. Dropping a GPU's code waits for that GPU, so it is done
/// after the lock is released.
class Cache {
 public:
  std::mutex& mutex() { return mutex_; }

  AnyCode find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return nullptr;
    ++hits_;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->code;
  }

  void add(const std::string& key, const AnyCode& code, Origin origin) {
    std::list<Entry> dropped;
    const std::scoped_lock lock(mutex_);
    ++(origin == Origin::Disk ? disk_hits_ : compiles_);
    if (by_key_.contains(key)) return;
    // Linked in last, so that a failed allocation leaves the list and the map in step.
    dropped.push_front({key, code});
    by_key_.emplace(dropped.front().key, dropped.begin());
    entries_.splice(entries_.begin(), dropped);
    if (entries_.size() > kMaxEntries) {
      by_key_.erase(entries_.back().key);
      dropped.splice(dropped.end(), entries_, std::prev(entries_.end()));
    }
  }

  void clear() {
    std::list<Entry> dropped;
    const std::scoped_lock lock(mutex_);
    by_key_.clear();
    dropped.swap(entries_);
  }

  CacheInfo info() {
    const std::scoped_lock lock(mutex_);
    return {.compiles = compiles_, .hits = hits_, .kernels = std::ssize(entries_), .disk_hits = disk_hits_};
  }

 private:
  struct Entry {
    std::string key;
    AnyCode code;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;  ///< The most recently used first.
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_key_;
  std::int64_t compiles_ = 0;
  std::int64_t hits_ = 0;
  std::int64_t disk_hits_ = 0;
};

Cache cache;

[[maybe_unused]] const int fork_handlers = pthread_atfork(
    [] { cache.mutex().lock(); }, [] { cache.mutex().unlock(); }, [] { cache.mutex().unlock(); });

std::pair<AnyCode, Origin> obtain(std::size_t unit, const std::string& key, const driver::Recipe& recipe,
                                  const std::optional<DiskCache>& disk) {
  if (const std::optional<std::string> image = disk ? disk->find(key) : std::nullopt) {
    try {
      return {recipe.load(unit, *image), Origin::Disk};
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch)
      // A driver may refuse what another accepted. If the fault is the device's, it shows again below.
    }
  }
  const std::string image = on_deep_stack([&] { return recipe.compile(unit); });
  AnyCode code = recipe.load(unit, image);
  if (disk) disk->store(key, image);
  return {std::move(code), Origin::Compiler};
}

/// Each thread takes one unit at a time, so that all stop soon after an error or an interrupt.
template <typename Work>
void for_each_in_parallel(const std::vector<std::size_t>& units, Work work) {
  std::atomic<std::size_t> next = 0;
  runtime::parallel_for(std::ssize(units), get_num_threads(),
                        [&](std::int64_t /*begin*/, std::int64_t /*end*/) {
                          try {
                            for (std::size_t i = next++; i < units.size(); i = next++) {
                              // The first unit is never interrupted: a GPU's launch may be compiling it in
                              // the middle of a run.
                              if (i > 0) check_interrupt();
                              work(units[i]);
                            }
                          } catch (...) {
                            next = units.size();
                            throw;
                          }
                        });
}

}  // namespace

std::vector<AnyCode> driver::find_or_compile_any(Device device, const std::vector<std::string>& keys,
                                                 const Recipe& recipe) {
  const std::string place = to_string(device) + ' ';
  std::vector<AnyCode> code(keys.size());
  std::unordered_map<std::string_view, std::size_t> first_with_key;
  std::vector<std::size_t> originals;
  std::vector<std::size_t> missing;
  for (std::size_t unit = 0; unit < keys.size(); ++unit) {
    const auto [entry, is_new] = first_with_key.try_emplace(keys[unit], unit);
    originals.push_back(entry->second);
    if (is_new) code[unit] = cache.find(place + keys[unit]);
    if (is_new && !code[unit]) missing.push_back(unit);
  }

  const std::optional<DiskCache> disk = missing.empty() ? std::nullopt : DiskCache::open();
  for_each_in_parallel(missing, [&](std::size_t unit) {
    auto [obtained, origin] = obtain(unit, keys[unit], recipe, disk);
    cache.add(place + keys[unit], obtained, origin);
    code[unit] = std::move(obtained);
  });
  for (std::size_t unit = 0; unit < keys.size(); ++unit) code[unit] = code[originals[unit]];
  return code;
}

CacheInfo cache_info() {
  CacheInfo info = cache.info();
  std::size_t pooled = pooled_bytes();
  for (const runtime::Accelerator& accelerator : runtime::all_accelerators())
    pooled += accelerator.pooled_bytes();
  info.pooled_bytes = static_cast<std::int64_t>(pooled);
  if (const std::optional<DiskCache> disk = DiskCache::open()) {
    info.disk_folder = disk->path();
    info.disk_bytes = disk->bytes();
  }
  return info;
}

void clear_caches() {
  cache.clear();
  driver::forget_history();
  release_pooled_memory();
  for (const runtime::Accelerator& accelerator : runtime::all_accelerators())
    accelerator.release_pooled_memory();
}

}  // namespace frit
