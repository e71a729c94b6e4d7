#include "streams.h"

namespace frit::sim {
namespace {

/// A real queue is finite too, and blocks the host when it is full.
constexpr std::size_t kQueueLength = 1024;

}  // namespace

bool Mark::is_reached() const { return queue == nullptr || queue->done_ >= count; }

void Mark::reach() const {
  while (!is_reached()) queue->run_oldest();
}

void Queue::push(std::function<void()> action, std::vector<Mark> after) {
  if (pending_.size() == kQueueLength) run_oldest();
  std::erase_if(after, [](const Mark& mark) { return mark.is_reached(); });
  pending_.push_back({.action = std::move(action), .after = std::move(after)});
}

void Queue::run_oldest() {
  for (const Mark& mark : pending_.front().after) mark.reach();
  const Work work = std::move(pending_.front());
  pending_.pop_front();
  ++done_;
  work.action();
}

}  // namespace frit::sim
