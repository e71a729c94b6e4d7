#pragma once

// Work runs as late as CUDA's rules allow: only when the host waits for it, or for something that must follow
// it. So a missing wait gives a wrong result every time.

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

namespace frit::sim {

class Queue;

/// The moment at which a stream has done its first `count` pieces of work.
struct Mark {
  std::shared_ptr<Queue> queue;
  std::uint64_t count = 0;

  [[nodiscard]] bool is_reached() const;
  /// Runs all that must precede the moment, and nothing else.
  void reach() const;
};

/// The work of one stream.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  /// `action` runs after the stream's earlier work and after each of `after`.
  void push(std::function<void()> action, std::vector<Mark> after);
  [[nodiscard]] Mark end() { return {.queue = shared_from_this(), .count = done_ + pending_.size()}; }

 private:
  friend struct Mark;

  struct Work {
    std::function<void()> action;
    std::vector<Mark> after;
  };

  void run_oldest();

  std::deque<Work> pending_;
  std::uint64_t done_ = 0;
};

}  // namespace frit::sim
