#include "lower/nest.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "kernel/contraction.h"
#include "kernel/dependence.h"
#include "loop/ops/elementwise.h"
#include "lower/accumulate.h"
#include "lower/atoms.h"
#include "lower/grid.h"
#include "lower/pipeline.h"
#include "lower/skipping.h"
#include "schedule/fragments.h"
#include "schedule/tree.h"

namespace frit::loop {
namespace {

using kernel::Expr;
using kernel::ExprKind;
using kernel::Section;
using schedule::Block;
using schedule::Loop;
using schedule::Path;
using schedule::Role;
using schedule::Step;

/// A run can be stopped between tasks. One that takes longer than this can be stopped in its loops too.
constexpr std::int64_t kLongTaskCycles = 20'000'000;

std::vector<const Step*> steps_under(const Block& block) {
  std::vector<const Step*> steps;
  steps.reserve(block.steps.size());
  for (const Step& step : block.steps) steps.push_back(&step);
  for (const Block& child : block.children) std::ranges::copy(steps_under(child), std::back_inserter(steps));
  return steps;
}

class NestLowering {
 public:
  NestLowering(Context& context, const Block& nest)
      : context_(context),
        section_(context.section),
        target_(context.target),
        nest_(nest),
        builder_(context.target),
        cursor_(builder_, section_, context.numbers),
        steps_(steps_under(nest)),
        packets_(section_, context.homes, steps_, cursor_),
        skipping_(context, steps_) {
    sources_.buffers = context.buffers;
    sources_.scratch = &scratch_;
    sources_.overwritten = kernel::buffers_overwritten(section_);
    for (auto& [id, handover] : context.handovers) {
      for (Array& array : handover.arrays) array = array.in_function(cursor_);
      if (handover.pieces.value == 1) sources_.kept.emplace(id, handover.arrays.back());
    }
    inherited_ = context.handovers;
  }

  void run() {
    for (const Step* step : steps_) {
      const Home& at = home(*step);
      if (!at.is_read || at.block != nullptr) continue;
      arrays_[step] = make_arrays(cursor_, context_.workspace, dtypes(*step), at, at.pieces);
      const bool varies = at.pieces > 1 && section_[step->expr].over.meets(context_.numbers.varying_axes());
      context_.handovers.insert_or_assign(step->expr,
                                          Handover{arrays_[step], context_.numbers.make(at.pieces, varies)});
    }

    const std::span<const Loop> grid(nest_.loops.begin(), end_of_grid(nest_));
    tasks_ = count_tasks(section_, grid);
    const Length cycles = estimate_cycles(context_, steps_);
    if (!target_.launches_each_task && cycles / tasks_ >= kLongTaskCycles) {
      std::vector<AxisSet> domains;
      domains.reserve(steps_.size());
      for (const Step* step : steps_) domains.push_back(domain(section_, *step));
      cursor_.mark_long_loops(std::move(domains));
    }
    const auto run_task = [&](Val task) {
      task_ = task;
      for (const auto& [step, copy] : enter_task(cursor_, context_, grid, steps_, task)) {
        for (Array& array : arrays_[step]) array = array.at(copy);
      }
      for (const Loop& loop : grid) {
        if (loop.aligned_to != kernel::kNoExpr) align_rows(section_[loop.aligned_to]);
      }
      start_paced_prefetches(nest_);
      emit(nest_, grid.size());
    };
    if (grid.empty()) {
      run_task(builder_.index(0));
    } else if (target_.launches_each_task) {
      run_task(builder_.task_begin());
    } else {
      builder_.loop(builder_.task_begin(), builder_.task_end(), 1, run_task);
    }

    Lowered& lowered = context_.lowered;
    lowered.functions.push_back(builder_.finish());
    lowered.grids.push_back({tasks_, cycles});
    lowered.scratch_bytes = larger(lowered.scratch_bytes, scratch_.peak);
    lowered.workspace_bytes = context_.workspace.peak;
  }

 private:
  [[nodiscard]] const Home& home(const Step& step) const { return context_.homes.of.at(&step); }

  [[nodiscard]] std::vector<DType> dtypes(const Step& step) const {
    const Expr& expr = section_[step.expr];
    if (const std::optional<DType> factor = home(step).factor) return {memory_dtype(*factor)};
    return expr.kind == ExprKind::Reduce ? Reducer(section_, step.expr).dtypes() : std::vector{expr.dtype};
  }

  Accumulation& accumulation(const Step& step) {
    return accumulations_
        .try_emplace(&step, section_, step.expr, home(step), arrays_.at(&step), cursor_, scratch_)
        .first->second;
  }

  /// The int64 index of an access at the beginning of the present spans.
  Val first_index(const Expr& access) {
    const Tile corner(cursor_, {}, {});
    return convert(Evaluator(section_, sources_, corner, false).position(access.index, 0), DType::I64);
  }

  void align_rows(const Expr& load) {
    cursor_.align(schedule::contiguous_axis(section_, load), load.index, first_index(load),
                  target_.vector_bytes / size_of(load.dtype));
  }

  void start_paced_prefetches(const Block& block) {
    for (const Block& child : block.children) start_paced_prefetches(child);
    for (const schedule::Prefetch& wanted : block.prefetches) {
      if (wanted.pace == 0) continue;
      const Expr& load = section_[wanted.expr];
      const Val first = first_index(load);
      const Val distance = context_.numbers.make(wanted.distance, wanted.varies).in(builder_);
      sources_.fetched[&wanted] = builder_.variable((first + distance) * std::int64_t{size_of(load.dtype)});
    }
  }

  /// Generates `block` from its loop number `at` inwards.
  void emit(const Block& block, std::size_t at) {
    if (at == block.loops.size() || block.loops[at].is_in_registers()) return emit_contents(block);
    const Loop& loop = block.loops[at];
    const Loop* in_registers = target_.masks_tails ? nullptr : register_loop_of(block, at);
    // A pipeline takes all the rest of its block's loops as one.
    const std::span<const Loop> loops(&loop, loop.ahead > 0 ? block.loops.size() - at : 1);
    AxisSet moving;
    for (const Loop& each : loops) {
      if (!cursor_.fits(each.axis, in_registers != nullptr ? in_registers->by : each.by))
        moving |= AxisSet::of(each.axis);
    }
    const bool repeats = !moving.empty();

    std::vector<Accumulation*> opened;
    for (const Step* step : repeats ? steps_under(block) : std::vector<const Step*>()) {
      if (!reduced_axes(section_, *step).meets(moving)) continue;
      if ((loop.continues_sum || step->runs) && accumulation(*step).is_in_registers()) continue;
      opened.push_back(&accumulation(*step));
      if (walks_result(*step, loop)) {
        opened.back()->open_in_scratch();
      } else {
        const bool fills_vectors = in_registers != nullptr && in_registers->role == Role::Vector &&
                                   !cursor_.fits(loop.axis, loop.by - 1);
        opened.back()->open_in_registers(fills_vectors ? static_cast<int>(loop.by / in_registers->by) : 1);
      }
    }
    const auto outside = std::tuple(sources_.invariants, sources_.scans, sources_.unfinished);
    for (const Step* step : repeats ? steps_under(block) : std::vector<const Step*>()) {
      if (step->runs && section_[step->expr].over.meets(moving)) sources_.unfinished.insert(step->expr);
    }
    if (repeats && !block.steps.empty()) load_invariants(block, at);
    if (repeats) sources_.scans.start(section_, context_.homes, block, loop.axis, cursor_);
    const auto body = [&] {
      const bool is_last = block.loops.begin() + at + 1 == first_in_registers(block);
      if (!is_last || !repeats) return emit(block, at + 1);
      split_edges(block, loop, [&] { emit_contents(block); });
    };
    const Expr* const product = !block.steps.empty() && kernel::is_contraction(section_[block.steps[0].expr])
                                    ? &section_[block.steps[0].expr]
                                    : nullptr;
    const bool is_hot = product != nullptr && product->over.has(loop.axis) &&
                        block.loops.begin() + at + 1 == first_in_registers(block) && !target_.has_teams();
    const auto by_packets = [&](Packet packet) {
      sources_.packet = packet;
      cursor_.for_pieces(loop.axis, terms_in(packet), body, packet == Packet::TinyPairs ? 0 : kHot);
      sources_.packet = Packet::Single;
    };
    if (loop.ahead > 0 && repeats) {
      emit_pipeline(block, loops);
    } else if (in_registers != nullptr) {
      // A matmul's tile is much faster than its rows one by one, which repays the code for a short last one.
      cursor_.for_register_pieces(loop.axis, loop.by, in_registers->by,
                                  product != nullptr && product->axes.has(loop.axis), body);
    } else if (packets_.of(loop) == Packet::Pairs) {
      const Val is_tiny = packets_.has_met_tiny();
      builder_.when(~is_tiny, [&] { by_packets(Packet::Pairs); });
      builder_.when(is_tiny, [&] { by_packets(Packet::TinyPairs); }, kUnlikely);
    } else if (packets_.of(loop) == Packet::Quads) {
      by_packets(Packet::Quads);
    } else {
      cursor_.for_pieces(loop.axis, loop.by, body, is_hot ? kHot : 0);
    }
    std::tie(sources_.invariants, sources_.scans, sources_.unfinished) = outside;
    for (Accumulation* each : opened) each->close();
  }

  void emit_pipeline(const Block& block, std::span<const Loop> loops) {
    const Arena before = scratch_;
    // Each stage lays the arrays out for its own piece, in the same memory.
    const auto place = [&](Val slot) {
      scratch_.used = before.used;
      for (const Step* step : steps_under(block)) {
        const Home& at = home(*step);
        if (at.copies > 1 && at.block == &block)
          arrays_[step] = {Array(cursor_, scratch_, dtypes(*step)[0], at, at.copies).at(slot)};
      }
    };
    const auto is_copy = [&](const Block& child) {
      return !child.steps.empty() && home(child.steps[0]).copies > 1;
    };
    const auto rest = std::ranges::find_if_not(block.children, is_copy);
    const auto copy = [&](Val slot) {
      place(slot);
      is_ahead_ = true;
      for (const Block& child : std::span(block.children.begin(), rest)) {
        for (const Step& step : child.steps) sources_.kept.erase(step.expr);
        emit(child, 0);
      }
      is_ahead_ = false;
    };
    const auto use = [&](Val slot) {
      place(slot);
      unpublished_.clear();
      split_edges(block, loops.back(), [&] {
        for (const Block& child : std::span(block.children.begin(), rest)) {
          for (const Step& step : child.steps)
            sources_.kept.insert_or_assign(step.expr, arrays_.at(&step)[0]);
        }
        emit_contents(block, rest - block.children.begin());
      });
    };
    run_pipeline(cursor_, loops, copy, use);
    for (const Block& child : std::span(block.children.begin(), rest)) {
      for (const Step& step : child.steps) {
        sources_.kept.erase(step.expr);
        arrays_.erase(&step);
      }
    }
    scratch_.used = before.used;
  }

  /// Where masks are most of the work of a trip, generates `body` twice: for the trips of the block's last
  /// loop that need none, and for those at an edge of the axis or of a causal mask.
  void split_edges(const Block& block, const Loop& loop, const std::function<void()>& body) {
    const Span span = cursor_[loop.axis];
    const auto is_busy = [&](const Block& child) {
      return matrix_loop(child) != nullptr || std::ranges::any_of(child.steps, &Step::runs);
    };
    if (span.aligned == kernel::kNoIndex && std::ranges::none_of(block.children, is_busy)) return body();
    const Val sees_all = skipping_.hides_nothing(block, cursor_);
    const bool may_be_short = !span.length.constant() && !span.limit.varies();
    Val is_inside = both(sees_all, may_be_short ? span.length >= span.limit.sample() : Val());
    if (span.lead) is_inside = both(is_inside, span.lead <= 0);
    if (!is_inside) return body();
    const auto outside = std::tuple(sources_.kept, sources_.invariants, unpublished_);
    builder_.when(is_inside, [&] {
      Span whole = span;
      whole.lead = {};
      if (may_be_short) whole.length = builder_.index(whole.unit = span.limit);
      if (sees_all) sources_.invariants[skipping_.mask()] = builder_.constant(DType::Bool, true);
      cursor_.with(loop.axis, whole, body);
    });
    std::tie(sources_.kept, sources_.invariants, unpublished_) = outside;
    builder_.when(~is_inside, body);
  }

  /// Reads the kept values that stay the same from a leaf's loop `at` inwards. The builder hoists what is
  /// computed from them, but cannot tell that scratch does not change.
  void load_invariants(const Block& leaf, std::size_t at) {
    AxisSet fixed = domain(section_, leaf);
    for (; at < leaf.loops.size(); ++at) fixed = fixed - AxisSet::of(leaf.loops[at].axis);
    for (const auto& [id, array] : sources_.kept) {
      if (fixed.covers(section_[id].axes) && !sources_.invariants.contains(id))
        sources_.invariants.emplace(id, array.load(Tile(cursor_, {}, {}), 0));
    }
  }

  [[nodiscard]] bool overwrites(const Block& block) const {
    return std::ranges::any_of(steps_under(block),
                               [&](const Step* step) { return section_[step->expr].overwrites; });
  }

  /// The next loop over the axis of loop `at`, if that one is in registers.
  static const Loop* register_loop_of(const Block& block, std::size_t at) {
    for (std::size_t next = at + 1; next < block.loops.size(); ++next) {
      const Loop& loop = block.loops[next];
      if (loop.axis == block.loops[at].axis) return loop.is_in_registers() ? &loop : nullptr;
    }
    return nullptr;
  }

  /// Whether some serial loop inside `outer` moves along the result of the reduction.
  [[nodiscard]] bool walks_result(const Step& step, const Loop& outer) const {
    bool is_inside = false;
    for (const Block* block : home(step).path) {
      for (const Loop& loop : block->loops) {
        if (is_inside && loop.role == Role::Serial && section_[step.expr].axes.has(loop.axis)) return true;
        is_inside = is_inside || &loop == &outer;
      }
    }
    return false;
  }

  Arrays house(const Step& step) {
    const Home& at = home(step);
    if (at.is_resident) {
      Arrays arrays;
      for (const DType dtype : dtypes(step)) arrays.emplace_back(cursor_, dtype, at);
      return arrays;
    }
    Arena grown = scratch_;
    Arrays arrays = make_arrays(cursor_, grown, dtypes(step), at);
    if (!target_.scratch_limit || at.is_pinned() ||
        grown.used + schedule::bytes_to_leave(section_, context_.homes, at) <= *target_.scratch_limit) {
      scratch_ = grown;
      return arrays;
    }
    // What overflows scratch memory goes to the task's own part of the workspace.
    arrays = make_arrays(cursor_, context_.workspace, dtypes(step), at, tasks_);
    for (Array& array : arrays) array = array.at(task_);
    return arrays;
  }

  void synchronise() {
    if (target_.has_teams()) builder_.barrier();
    unpublished_.clear();
  }

  /// Whether a leaf under `block` reads what some thread has put in memory since the last barrier.
  [[nodiscard]] bool needs_barrier(const Block& block) const {
    const auto passes_through = [&](const Path& path) {
      return std::find(path.begin(), path.end(), &block) != path.end();
    };
    return std::any_of(unpublished_.begin(), unpublished_.end(), [&](const Step* step) {
      return std::any_of(home(*step).readers.begin(), home(*step).readers.end(), passes_through);
    });
  }

  /// Generates what is inside a block's loops, but for its first `copied` children, which a pipeline has run.
  void emit_contents(const Block& block, std::ptrdiff_t copied = 0) {
    if (!block.steps.empty()) return emit_leaf(block);
    const Length before = scratch_.used;
    std::vector<const Step*> housed;
    for (const Step* step : steps_) {
      if (home(*step).block == &block && (copied == 0 || home(*step).copies == 1)) housed.push_back(step);
    }
    // Pinned values go first, so that the others see how much room is left.
    std::ranges::stable_partition(housed, [&](const Step* step) { return home(*step).is_pinned(); });
    for (const Step* step : housed) arrays_[step] = house(*step);
    skipping_.narrow(block, cursor_, [&] { emit_children(block, copied); });
    // No thread may reuse the memory while another still reads it.
    if (!std::all_of(housed.begin(), housed.end(), [&](const Step* step) { return home(*step).is_resident; }))
      synchronise();
    for (const Step* step : housed) {
      sources_.kept.erase(step->expr);
      arrays_.erase(step);
      accumulations_.erase(step);
    }
    scratch_.used = before;
  }

  void emit_children(const Block& block, std::ptrdiff_t copied) {
    for (const Block& child : std::span(block.children).subspan(copied)) {
      const std::vector<const Step*> inside = steps_under(child);
      for (const Step* step : inside) sources_.kept.erase(step->expr);
      if (needs_barrier(child) || (overwrites(child) && block.children.size() > 1)) synchronise();
      for (const Step& step : child.steps) {
        const Step* const maximum = home(step).maximum;
        if (maximum != nullptr && sources_.unfinished.contains(maximum->expr))
          accumulation(step).rescale(sources_.kept.at(maximum->expr));
      }
      skipping_.narrow_sweep(child, cursor_, [&] { emit(child, 0); });
      for (const Step* step : inside) {
        if (!arrays_.contains(step)) continue;
        sources_.kept.emplace(step->expr, arrays_.at(step).back());
        if (!home(*step).is_resident) unpublished_.insert(step);
      }
    }
  }

  void emit_leaf(const Block& leaf) {
    const Tile tile(cursor_, leaf.loops, domain(section_, leaf));
    Evaluator evaluator(section_, sources_, tile, overwrites(leaf));
    for (const schedule::Prefetch& wanted : leaf.prefetches) evaluator.prefetch(wanted);
    for (const Step& step : leaf.steps) {
      if (!step.combines) continue;
      const Handover& partials = inherited_.at(step.expr);
      for (int point = 0; point < tile.size(); ++point) {
        const State state = combine_pieces(Reducer(section_, step.expr), partials.arrays, partials.pieces,
                                           tile, point, scratch_);
        evaluator.define(step.expr, point, state.back());
        if (home(step).is_read) arrays_.at(&step).back().store(tile, point, state.back());
      }
    }
    // Vectors side by side advance together, op by op, so that each hides the latency of the others. A tile
    // of several rows would run out of registers that way, and goes point by point, unless its loads
    // have to come before its stores.
    if (matrix_loop(leaf) == nullptr &&
        (target_.hides_latency || overwrites(leaf) || tile.unrolled_axes().empty())) {
      for (const ExprId id : context_.homes.bodies.at(&leaf)) {
        if (section_[id].is_stage()) continue;
        // Where threads hide each other's latency, fewer registers leave room for more of them.
        const int together = target_.hides_latency ? 1 : tile.size();
        for (int first = 0; first < tile.size(); first += together)
          builder_.side_by_side(together, [&](int point) { evaluator.value(id, first + point); });
      }
    }
    for (const Step& step : leaf.steps) {
      if (accumulates(section_, step)) accumulation(step).add(evaluator, tile);
      for (int point = 0; point < tile.size() && section_[step.expr].kind != ExprKind::Reduce; ++point) {
        if (section_[step.expr].kind == ExprKind::Store) {
          evaluator.store(step.expr, point, step.streams);
        } else if (packets_.packs(step.expr)) {
          packets_.store(step.expr, arrays_.at(&step).back(), tile, point, evaluator.value(step.expr, point));
        } else if (home(step).is_read) {
          keep(step, evaluator, point);
        }
      }
    }
  }

  void keep(const Step& step, Evaluator& evaluator, int point) {
    const Expr& expr = section_[step.expr];
    const Array& array = arrays_.at(&step).back();
    const bool is_as_loaded = home(step).factor || expr.op == graph::Op::Copy;
    const ExprId source = expr.kind == ExprKind::Apply && is_as_loaded ? expr.args[0] : step.expr;
    if (is_ahead_ && evaluator.start_copy(source, point, array)) return;
    if (home(step).factor) return keep_factor(evaluator, home(step), array, point);
    array.store(evaluator.tile(), point, evaluator.value(step.expr, point));
  }

  Context& context_;
  const Section& section_;
  const Target& target_;
  const Block& nest_;
  Builder builder_;
  Cursor cursor_;
  std::vector<const Step*> steps_;
  Packets packets_;
  Skipping skipping_;
  std::map<ExprId, Handover> inherited_;
  Sources sources_;
  std::map<const Step*, Arrays> arrays_;
  std::map<const Step*, Accumulation> accumulations_;
  std::set<const Step*> unpublished_;
  Arena scratch_{kScratch};
  bool is_ahead_ = false;  ///< Whether the code is a pipeline's copy.
  Length tasks_ = 1;
  Val task_;
};

}  // namespace

void lower_nest(Context& context, const Block& nest) { NestLowering(context, nest).run(); }

}  // namespace frit::loop
