// The automatic schedule of a section, chosen so that a process stops compiling when only shapes change.

#include <algorithm>
#include <cmath>

#include "driver/backend.h"
#include "driver/history.h"
#include "kernel/causal.h"
#include "kernel/dependence.h"
#include "schedule/auto/auto_schedule.h"
#include "schedule/auto/transfer.h"

namespace frit::driver {
namespace {

/// This many generalised kernels of a form get the best loops for their shapes. Later ones borrow.
constexpr std::size_t kOwnSchedules = 2;
/// Tiles that were chosen for an extent still suit one that differs by this factor.
constexpr double kMaxStretch = 4;
/// A kernel that runs for longer repays a compile at once.
constexpr std::int64_t kMaxBorrowingCycles = std::int64_t{1} << 28;

/// The largest factor between the extents, or infinity if the precedent's code cannot serve.
double stretch(const Precedent& earlier, const Precedent& own) {
  double most = earlier.varying == own.varying ? 1 : INFINITY;
  for (kernel::AxisId axis = 0; axis < std::ssize(own.extents); ++axis) {
    const auto [low, high] = std::minmax(earlier.extents[axis], own.extents[axis]);
    if (low != high && !own.varying.has(axis)) return INFINITY;
    most = std::max(most, static_cast<double>(high) / static_cast<double>(low));
  }
  return most;
}

/// Replaces the section's loops by those of an earlier kernel, if that saves a compile and changes no bit.
void borrow_loops(const kernel::Section& section, const Target& target, const kernel::Varying& varying,
                  const std::string& form, LoweredSection& result) {
  Precedent own{varying.extents, schedule::unit_tile(section, {}), result.part.schedule,
                code_hash(result.lowered.functions, target)};
  std::vector<Precedent> earlier = precedents(form);
  if (std::ranges::count(earlier, own.code, &Precedent::code) > 0) return;
  std::int64_t cycles = 0;
  for (const loop::Grid& grid : result.lowered.grids) cycles += grid.cycles;
  if (earlier.size() < kOwnSchedules || cycles > kMaxBorrowingCycles) earlier.clear();

  std::erase_if(earlier, [&](const Precedent& each) { return stretch(each, own) > kMaxStretch; });
  std::ranges::stable_sort(earlier, {}, [&](const Precedent& each) { return stretch(each, own); });
  for (const Precedent& each : earlier) {
    auto borrowed = schedule::transfer(each.schedule, each.extents, section, own.schedule, target);
    if (!borrowed) continue;
    loop::Lowered lowered = loop::lower(section, *borrowed, target, varying);
    if (code_hash(lowered.functions, target) != each.code) continue;
    result.part.schedule = std::move(*borrowed);
    result.lowered = std::move(lowered);
    return;
  }
  add_precedent(form, std::move(own));
}

}  // namespace

LoweredSection lower_automatically(const Backend& backend, const kernel::Section& section,
                                   const Target& target, const Changes& changes) {
  kernel::Outline outline = changes ? kernel::outline(section) : kernel::Outline();
  outline.form += target.name;
  const kernel::Varying varying =
      changes ? kernel::choose_varying(section, changes(outline)) : kernel::Varying();
  LoweredSection result;
  result.part.schedule = schedule::auto_schedule(section, target, varying.extents);
  backend.lower(section, target, varying, result);
  // What a causal mask skips depends on the tiles, and it decides where the blocks of a sum start.
  if (!varying.extents.empty() && !target.fixes_task_size &&
      kernel::sequence_of(section) == kernel::kNoIndex && !kernel::find_triangle(section))
    borrow_loops(section, target, varying, outline.form, result);
  return result;
}

}  // namespace frit::driver
