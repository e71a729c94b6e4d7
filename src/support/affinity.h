#pragma once

// The CPUs on which frit may run. Linux keeps a mask for each thread, and none for the process.

#include <pthread.h>
#include <sched.h>

#include <array>

namespace frit {

class CpuMask {
 public:
  /// The present masks of the process's first thread and of the caller, together. If an OpenMP runtime has
  /// bound the first thread to one of its places, all of those places.
  [[nodiscard]] static CpuMask of_process();

  [[nodiscard]] int count() const;
  /// Where the system refuses, the thread keeps its mask.
  void apply_to(pthread_t thread) const;
  [[nodiscard]] bool operator==(const CpuMask& other) const;

 private:
  /// Zero stands for the calling thread.
  [[nodiscard]] static CpuMask of_thread(pid_t thread);
  void add(const CpuMask& other);
  void widen_to_places(void* openmp);

  std::array<cpu_set_t, 8> sets_{};  ///< One set holds 1,024 CPUs, and Linux allows 8,192.
};

}  // namespace frit
