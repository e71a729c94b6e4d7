// Calls a kernel's entry point as MindSpore does, and many times over, since some take only nanoseconds.

#include <cstddef>
#include <cstdint>
#include <cstdlib>

// The linter's compiler has no omp.h.
extern "C" int omp_get_max_threads();
extern "C" int omp_get_thread_num();

namespace {

using Task = int (*)(int id, int count, void* data);

int run_on_all_threads(Task task, void* data, int /*wanted*/) {
  const int count = omp_get_max_threads();
#pragma omp parallel num_threads(count)
  task(omp_get_thread_num(), count, data);
  return 0;
}

struct Callbacks {
  int (*parallel_launch)(Task, void*, int) = run_on_all_threads;
  void* (*allocate)(std::size_t) = std::malloc;
  void (*release)(void*) = std::free;
  void* unused = nullptr;
};

}  // namespace

/// `arguments[0]` is filled in here, and the addresses of the inputs and outputs follow it.
extern "C" void call_kernel(void (*kernel)(void**), void** arguments, std::int64_t times) {
  static Callbacks callbacks;
  arguments[0] = &callbacks;
  for (std::int64_t i = 0; i < times; ++i) kernel(arguments);
}
