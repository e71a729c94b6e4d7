#include <llvm/ADT/StringMap.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "cpu/schedule/heuristics.h"
#include "cpu/target.h"
#include "frit/error.h"
#include "support/format.h"

namespace frit::cpu {
namespace {

#if defined(__x86_64__)
constexpr bool kHostIsX86 = true;
#elif defined(__aarch64__)
constexpr bool kHostIsX86 = false;
#else
#error "frit generates code for x86-64 and AArch64 only"
#endif

struct IsaLevel {
  std::string_view name;
  std::string_view alias;
  /// What an x86 level adds to the one before it, in LLVM's words.
  std::array<std::string_view, 9> features{};
};

/// The x86 levels in rising order, then AArch64.
constexpr std::array<IsaLevel, 5> kLevels{{
    {"x86-64", "sse2", {"sse2"}},
    {"x86-64-v2", "sse4", {"cx16", "popcnt", "sahf", "sse3", "ssse3", "sse4.1", "sse4.2"}},
    {"x86-64-v3", "avx2", {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"}},
    {"x86-64-v4", "avx512", {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "evex512"}},
    {"aarch64", "neon"},
}};
constexpr int kAvx2 = 2;
constexpr int kAvx512 = 3;
constexpr int kArm = 4;

/// Asks the processor, not its model name: a hypervisor or the kernel may have switched features off.
bool host_has(std::string_view feature) {
  static const llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();
  return present.lookup(feature);
}

int detect_level() {
  if (!kHostIsX86) return kArm;
  const auto has = [](std::string_view feature) {
    return feature.empty() || feature == "evex512" || host_has(feature);
  };
  int level = 0;
  while (level < kAvx512 &&
         std::all_of(kLevels[level + 1].features.begin(), kLevels[level + 1].features.end(), has)) {
    ++level;
  }
  return level;
}

int host_level() {
  static const int level = detect_level();
  return level;
}

bool host_runs(int level) { return kHostIsX86 ? level <= host_level() : level == kArm; }

/// The processor to tune for. It never decides which instructions are allowed.
std::string tuning(int level) {
  static const std::string host(llvm::sys::getHostCPUName());
  if (level == host_level() && host != "generic") return host;
  return std::string(level == kArm ? "generic" : kLevels[level].name);
}

/// A fork while another thread initialised the statics above would leave them locked in the child.
const std::string tuning_at_load = tuning(host_level());

std::string x86_features(int level) {
  std::string result;
  for (int i = 0; i <= level; ++i) {
    for (const std::string_view feature : kLevels[i].features) {
      // Later versions of LLVM imply this one, and warn when it is named.
      if (feature.empty() || (feature == "evex512" && LLVM_VERSION_MAJOR > 21)) continue;
      result += text("{}+{}", result.empty() ? "" : ",", feature);
    }
  }
  return result;
}

/// Only AMD's processors gain from the bfloat16 dot product. On Intel's it takes as long as two FMAs.
const bool host_has_pair_dot = tuning_at_load.starts_with("znver") && host_has("avx512bf16");

/// VNNI, for vectors of the level's width.
const bool host_has_wide_quad_dot = host_has("avx512vnni");
const bool host_has_quad_dot = host_has("avxvnni");

Target make_target(int level) {
  const bool arm = level == kArm;
  const bool has_pair_dot = level == kAvx512 && host_has_pair_dot;
  const bool has_quad_dot = level == kAvx512 ? host_has_wide_quad_dot : level == kAvx2 && host_has_quad_dot;
  const std::string dots =
      std::string(has_pair_dot ? ",+avx512bf16" : "") + (!has_quad_dot      ? ""
                                                         : level == kAvx512 ? ",+avx512vnni"
                                                                            : ",+avxvnni");
  return {.name = std::string(kLevels[level].name),
          .device = "cpu",
          .triple = arm ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu",
          .cpu = tuning(level),
          .features = arm ? "+neon,+fp-armv8" : x86_features(level) + dots,
          .make_heuristics = schedule::cpu::make_heuristics,
          .vector_bytes = level == kAvx512 ? 64 : (level == kAvx2 ? 32 : 16),
          .vector_registers = level >= kAvx512 ? 32 : 16,
          .has_vector_arithmetic = true,
          .has_shuffles = true,
          .has_lane_masks = level == kAvx512,
          .caches = {.first = 32 << 10,
                     .second = 512 << 10,
                     .second_of_target = (level == kAvx512 ? 1024 : 512) << 10,
                     .last = 16 << 20},
          .accumulates_in_scratch = true,
          .has_prefetch = true,
          .has_streaming_stores = true,
          .has_fma = level >= kAvx2,
          .has_ternary_logic = level == kAvx512,
          .has_half_conversion = level >= kAvx2,
          .has_pair_dot = has_pair_dot,
          .has_quad_dot = has_quad_dot};
}

int find_level(std::string_view name) {
  if (name == "host" || name == "native") return host_level();
  for (int level = 0; level < std::ssize(kLevels); ++level) {
    if (name == kLevels[level].name || name == kLevels[level].alias) return level;
  }
  const auto describe = [](const IsaLevel& level) { return text("{} ({})", level.name, level.alias); };
  throw ValueError(text("unknown CPU target '{}': choose host, {}", name, join(kLevels, ", ", describe)));
}

}  // namespace

Target find_target(std::string_view name) {
  if (!name.empty()) return make_target(find_level(name));
  const char* chosen = std::getenv("FRIT_CPU_TARGET");  // NOLINT(concurrency-mt-unsafe)
  return make_target(chosen == nullptr || *chosen == '\0' ? host_level() : find_level(chosen));
}

bool runs_here(const Target& target) { return host_runs(find_level(target.name)); }

std::vector<Target> runnable_targets() {
  std::vector<Target> targets;
  for (int level = kArm; level >= 0; --level) {
    if (host_runs(level)) targets.push_back(make_target(level));
  }
  return targets;
}

}  // namespace frit::cpu
