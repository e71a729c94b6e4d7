// Running a program on memory, threads and a stream that belong to another library.

#include <dlfcn.h>
#include <sys/mman.h>

#include <bit>
#include <cstdint>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "casters.h"
#include "frit/error.h"
#include "gil.h"
#include "handler.h"
#include "runtime/cuda/device.h"
#include "runtime/threads.h"
#include "support/format.h"

namespace frit::python {
namespace {

constexpr std::uintptr_t kHugePage = std::uintptr_t{2} << 20U;

using Addresses = std::vector<std::uintptr_t>;

/// Finds the OpenMP runtime among the library's own dependencies, since a process may hold several.
void find_openmp(runtime::OpenMp* found, const nb::bytes& path) {
  void* const library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  void* const parallel = library != nullptr ? dlsym(library, "GOMP_parallel") : nullptr;
  void* const thread_number = library != nullptr ? dlsym(library, "omp_get_thread_num") : nullptr;
  if (parallel == nullptr || thread_number == nullptr)
    throw ValueError("no loaded library of that name uses OpenMP");
  new (found) runtime::OpenMp{reinterpret_cast<decltype(found->parallel)>(parallel),
                              reinterpret_cast<decltype(found->thread_number)>(thread_number)};
}

template <typename Pointer>
std::vector<Pointer> as_pointers(const Addresses& addresses) {
  std::vector<Pointer> pointers;
  pointers.reserve(addresses.size());
  for (const std::uintptr_t address : addresses) pointers.push_back(std::bit_cast<Pointer>(address));
  return pointers;
}

/// Asks for huge pages under a fresh result, because faulting it in by small pages takes longer than most
/// kernels.
void ask_for_huge_pages(std::uintptr_t address, std::int64_t bytes) {
  const std::uintptr_t begin = (address + kHugePage - 1) & -kHugePage;
  const std::uintptr_t end = (address + bytes) & -kHugePage;
  if (begin < end) madvise(std::bit_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
}

bool run_at(const Compiled& compiled, const Shape& lengths, const Addresses& input_addresses,
            const Addresses& output_addresses, std::uintptr_t stream, std::uintptr_t scratch,
            const runtime::OpenMp* openmp, int threads) {
  const Compiled::Chosen chosen(compiled, lengths);
  if (output_addresses.size() != chosen.results().size()) {
    throw ValueError(
        text("the program has {} results, not {}", chosen.results().size(), output_addresses.size()));
  }
  const std::vector<const void*> inputs = as_pointers<const void*>(input_addresses);
  if (chosen.has_overlap(inputs)) return false;
  std::vector<void*> outputs = as_pointers<void*>(output_addresses);
  outputs.resize(outputs.size() + chosen.num_updates);

  std::optional<ReleasedGil> unlocked;
  if (chosen.is_worth_releasing_gil() || !compiled.device.is_cpu()) unlocked.emplace();
  for (std::size_t i = 0; i < output_addresses.size() && compiled.device.is_cpu(); ++i) {
    const runtime::Result& result = chosen.results()[i];
    ask_for_huge_pages(output_addresses[i],
                       num_elements(result.shape_in(chosen.slots)) * size_of(result.dtype));
  }
  std::optional<runtime::BorrowedThreads> borrowed;
  if (openmp != nullptr) borrowed.emplace(*openmp, threads);
  const RunOptions options{.stream = std::bit_cast<Stream>(stream),
                           .scratch = std::bit_cast<void*>(scratch),
                           .awaits_checks = true};
  runtime::run({*chosen.executable, chosen.slots, inputs, outputs, options});
  return true;
}

}  // namespace

void bind_addresses(nb::module_& module) {
  nb::class_<runtime::OpenMp>(module, "OpenMp").def("__init__", find_openmp);
  module.def("run_at", run_at, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none(), nb::arg());
  module.def("report_bad_index", [](int index) { cuda::report_bad_index(Device::cuda(index)); });
}

}  // namespace frit::python
