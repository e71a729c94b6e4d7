#include "driver/memory_plan.h"

#include <algorithm>
#include <map>
#include <numeric>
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

/// A plan for all lengths, in which the temporaries lie in the order of their `places` for the samples. Each
/// starts where the highest of those below it ends.
MemoryPlan stacked(const std::vector<Lifetime>& temporaries, const std::vector<std::int64_t>& places) {
  std::vector<std::size_t> order(temporaries.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return places[i]; });
  MemoryPlan plan{Lengths(temporaries.size())};
  std::map<int, Length> heights{{0, 0}};  // What is taken from each launch on, up to the next one listed.
  const auto cut_at = [&](int launch) {
    return heights.try_emplace(launch, std::prev(heights.upper_bound(launch))->second).first;
  };
  for (const std::size_t i : order) {
    const auto& [bytes, first, last] = temporaries[i];
    if (is_same(bytes, 0)) continue;
    const auto begin = cut_at(first);
    const auto end = cut_at(last + 1);
    for (auto part = begin; part != end; ++part) plan.offsets[i] = larger(plan.offsets[i], part->second);
    begin->second = plan.offsets[i] + round_up(bytes, kLineBytes);
    heights.erase(std::next(begin), end);
  }
  for (const auto& [launch, height] : heights) plan.bytes = larger(plan.bytes, height);
  return plan;
}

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
    if (temporaries[i].bytes.sample() > kMaxBytes - memory.size())
      throw MemoryError("the program's temporaries exceed any memory");
    const std::int64_t bytes = round_up(temporaries[i].bytes.sample(), kLineBytes);
    if (bytes == 0) continue;
    if (ends) {
      memory.give_back(offsets[i], bytes);
    } else {
      offsets[i] = memory.take(bytes);
    }
  }
  const auto varies = [](const Lifetime& temporary) { return temporary.bytes.varies(); };
  return std::ranges::any_of(temporaries, varies) ? stacked(temporaries, offsets)
                                                  : MemoryPlan{offsets, memory.size()};
}

}  // namespace frit::driver
