#include "driver/memory_plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "frit/error.h"
#include "support/arith.h"
#include "support/machine.h"

namespace frit::driver {
namespace {

constexpr std::int64_t kMaxBytes = std::int64_t{1} << 60;

/// Best fit, with free neighbours merged.
class FreeList {
 public:
  std::int64_t take(std::int64_t bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      remove(offset);
      if (size > bytes) insert(offset + bytes, size - bytes);
      return offset;
    }
    // Nothing fits: grow, from a free block at the end if there is one.
    std::int64_t offset = size_;
    if (!free_.empty() && free_.rbegin()->first + free_.rbegin()->second == size_) {
      offset = free_.rbegin()->first;
      remove(offset);
    }
    size_ = offset + bytes;
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t bytes) {
    if (free_.contains(offset + bytes)) bytes += remove(offset + bytes);
    if (auto before = free_.lower_bound(offset); before != free_.begin()) {
      if (--before; before->first + before->second == offset) {
        offset = before->first;
        bytes += remove(offset);
      }
    }
    insert(offset, bytes);
  }

  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  void insert(std::int64_t offset, std::int64_t bytes) {
    free_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  std::int64_t remove(std::int64_t offset) {
    const std::int64_t bytes = free_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<std::int64_t, std::int64_t> free_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
  std::int64_t size_ = 0;
};

}  // namespace

MemoryPlan plan_memory(const std::vector<Lifetime>& temporaries) {
  // At each launch, what it needs is taken before what it is the last to use is given back.
  std::vector<std::tuple<int, bool, std::size_t>> events;
  for (std::size_t i = 0; i < temporaries.size(); ++i) {
    events.emplace_back(temporaries[i].first, false, i);
    events.emplace_back(temporaries[i].last, true, i);
  }
  std::sort(events.begin(), events.end());

  FreeList memory;
  std::vector<std::int64_t> offsets(temporaries.size());
  for (const auto& [launch, ends, i] : events) {
    if (temporaries[i].bytes > kMaxBytes - memory.size())
      throw MemoryError("the program's temporaries exceed any memory");
    const std::int64_t bytes = round_up(temporaries[i].bytes, kLineBytes);
    if (bytes == 0) continue;
    if (ends) {
      memory.give_back(offsets[i], bytes);
    } else {
      offsets[i] = memory.take(bytes);
    }
  }
  return {std::move(offsets), memory.size()};
}

}  // namespace frit::driver
