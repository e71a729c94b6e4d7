#include "support/affinity.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <string_view>

namespace frit {
namespace {

bool is_openmp_told_to_bind() {
  constexpr std::array kVariables{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  return std::ranges::any_of(kVariables, [](const char* name) { return std::getenv(name) != nullptr; });
}

/// The paths of the loaded OpenMP runtimes, and then nulls. A wheel may bring its own under a longer name.
std::array<const char*, 8> openmp_paths() {
  using Paths = std::array<const char*, 8>;
  const auto note = [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
    std::string_view name = library->dlpi_name;
    name.remove_prefix(name.rfind('/') + 1);
    if (!name.starts_with("libgomp") && !name.starts_with("libomp") && !name.starts_with("libiomp")) return 0;
    Paths& paths = *static_cast<Paths*>(found);
    if (const auto free = std::ranges::find(paths, nullptr); free != paths.end()) *free = library->dlpi_name;
    return 0;
  };
  Paths paths{};
  dl_iterate_phdr(note, &paths);
  return paths;
}

}  // namespace

CpuMask CpuMask::of_thread(pid_t thread) {
  CpuMask mask;
  if (sched_getaffinity(thread, sizeof mask.sets_, mask.sets_.data()) != 0) {
    for (auto cpu = sysconf(_SC_NPROCESSORS_ONLN); cpu-- > 0;)
      CPU_SET_S(cpu, sizeof mask.sets_, mask.sets_.data());
  }
  return mask;
}

CpuMask CpuMask::of_process() {
  CpuMask mask = of_thread(getpid());
  const CpuMask own = of_thread(0);
  if (is_openmp_told_to_bind()) {
    for (const char* path : openmp_paths()) {
      void* const library = path == nullptr ? nullptr : dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
      if (library == nullptr) continue;
      mask.widen_to_places(library);
      dlclose(library);
    }
    // LLVM's runtime binds the thread that first asks it for its places.
    if (of_thread(0) != own) own.apply_to(pthread_self());
  }
  mask.add(own);
  return mask;
}

void CpuMask::widen_to_places(void* openmp) {
  const auto count_places = reinterpret_cast<int (*)()>(dlsym(openmp, "omp_get_num_places"));
  const auto count_cpus = reinterpret_cast<int (*)(int)>(dlsym(openmp, "omp_get_place_num_procs"));
  const auto list_cpus = reinterpret_cast<void (*)(int, int*)>(dlsym(openmp, "omp_get_place_proc_ids"));
  if (count_places == nullptr || count_cpus == nullptr || list_cpus == nullptr) return;
  std::array<int, CPU_SETSIZE> cpus{};
  CpuMask all;
  for (int place = 0, places = count_places(); place < places; ++place) {
    const int count = count_cpus(place);
    if (count < 0 || count > std::ssize(cpus)) return;
    list_cpus(place, cpus.data());
    CpuMask one;
    for (const int cpu : std::span(cpus).first(count)) CPU_SET_S(cpu, sizeof one.sets_, one.sets_.data());
    // A runtime binds the first thread to the first place. Any other mask is the program's own choice.
    if (place == 0 && one != *this) return;
    all.add(one);
  }
  add(all);
}

void CpuMask::add(const CpuMask& other) {
  CPU_OR_S(sizeof sets_, sets_.data(), sets_.data(), other.sets_.data());
}

int CpuMask::count() const { return CPU_COUNT_S(sizeof sets_, sets_.data()); }

void CpuMask::apply_to(pthread_t thread) const { pthread_setaffinity_np(thread, sizeof sets_, sets_.data()); }

bool CpuMask::operator==(const CpuMask& other) const {
  return CPU_EQUAL_S(sizeof sets_, sets_.data(), other.sets_.data());
}

}  // namespace frit
