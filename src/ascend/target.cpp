#include "ascend/target.h"

#include <algorithm>
#include <array>

#include "ascend/heuristics.h"
#include "ascend/launches.h"
#include "frit/error.h"
#include "support/format.h"

namespace frit::ascend {
namespace {

struct Chip {
  std::string_view name;
  int cube_cores;
};

constexpr std::array<Chip, 13> kChips{{{"Ascend910B1", 24},
                                       {"Ascend910B2", 24},
                                       {"Ascend910B2C", 24},
                                       {"Ascend910B3", 20},
                                       {"Ascend910B4", 20},
                                       {"Ascend910B4-1", 20},
                                       {"Ascend910_9362", 20},
                                       {"Ascend910_9363", 20},
                                       {"Ascend910_9372", 20},
                                       {"Ascend910_9381", 24},
                                       {"Ascend910_9382", 24},
                                       {"Ascend910_9391", 24},
                                       {"Ascend910_9392", 24}}};

/// The vendor's compiler takes under a second for 100 tile ops, and about ten times as long for twice as
/// many.
constexpr int kMostOps = 200;

int op_size(graph::Op op) {
  using graph::Op;
  constexpr int kExpanded =
      10;  // An op that costs a CPU this much is a formula here, with several ops for each of the CPU's.
  const int cost = graph::info(op).cost;
  if (op == Op::Exp || op == Op::Log || op == Op::Sqrt || op == Op::Rsqrt || op == Op::Div) return 1;
  if (op == Op::Fma) return 4 * kExpanded;
  return cost < kExpanded ? cost : (op == Op::Sin || op == Op::Cos || op == Op::Tan ? 6 : 3) * cost;
}

void check_fit(const kernel::Section& section, const schedule::Schedule& schedule, const Target& target) {
  for (const NestCode& nest : lower(section, schedule, target).nests) {
    if (!nest.fits())
      throw ScheduleError("the tiles do not fit the chip's memories: " + describe(nest, target));
  }
}

}  // namespace

Target target(std::string_view chip) {
  const auto* const found = std::ranges::find(kChips, chip, &Chip::name);
  if (found == kChips.end()) {
    throw ValueError(text("frit writes no code for the Ascend chip '{}'; it knows {}", chip,
                          join(kChips, ", ", [](const Chip& known) { return std::string(known.name); })));
  }
  return {.name = std::string(chip),
          .device = "ascend",
          .make_heuristics = make_heuristics,
          .check_schedule = check_fit,
          .code_limit = kMostOps,
          .op_size = op_size,
          .threads = found->cube_cores * kVectorCoresPerCube,
          .computes_tiles = true,
          .has_matrix_unit = true,
          .scratch_limit = kUnifiedBytes,
          .has_half_conversion = true,
          .has_bfloat_conversion = true,
          .has_extremum = true,
          .has_fast_subnormals = true,
          .sets_low_nan_bits = true,
          .has_exp_and_log = true,
          .has_costly_fma = true,
          .has_c_library = false};
}

}  // namespace frit::ascend
