#include "ascend/lower.h"

#include <algorithm>
#include <set>

#include "ascend/evaluate.h"
#include "ascend/target.h"
#include "frit/error.h"
#include "kernel/dependence.h"
#include "schedule/auto/problem.h"
#include "schedule/tree.h"
#include "support/format.h"

namespace frit::ascend {
namespace {

using kernel::AxisId;
using kernel::AxisSet;
using kernel::Expr;
using kernel::ExprId;
using kernel::ExprKind;
using schedule::Block;
using schedule::Loop;
using schedule::Step;

/// About how many partial results a step that combines them loads at once.
constexpr std::int64_t kCombinedPoints = 1024;
/// The bytes that a core moves in a cycle, for a rough estimate of time.
constexpr std::int64_t kBytesPerCycle = 16;

using Loops = std::span<const Loop>;
/// The reductions that loops further out have yet to finish.
using Open = std::map<ExprId, Partial>;

void collect_steps(const Block& block, std::vector<Step>& steps) {
  steps.insert(steps.end(), block.steps.begin(), block.steps.end());
  for (const Block& child : block.children) collect_steps(child, steps);
}

/// The expressions that a nest's steps evaluate. Of other nests' reductions it has the results alone.
std::set<ExprId> body_of(const kernel::Section& section, const Block& nest) {
  std::vector<Step> steps;
  collect_steps(nest, steps);
  std::set<ExprId> body;
  for (const Step& step : steps) {
    if (step.combines) continue;
    kernel::walk_operands(section, step.expr, [&](ExprId id) {
      body.insert(id);
      return section[id].kind != ExprKind::Reduce;
    });
  }
  for (const Step& step : steps) {
    if (section[step.expr].is_stage()) body.erase(step.expr);
  }
  return body;
}

class NestWriter {
 public:
  NestWriter(Context& context, const std::vector<std::int64_t>& units)
      : context_(context), section_(context.section), evaluator_(context, writer_, code_, units) {}

  NestCode run(const Block& nest) {
    const Loops loops = nest.loops;
    grid_ = loops.first(schedule::end_of_grid(nest) - nest.loops.begin());
    code_.tasks = count_trips(grid_);
    for (const ExprId id : body_of(section_, nest)) {
      if (section_[id].can_fail()) evaluator_.start_check(id);
    }
    evaluator_.within(spans_at(grid_, code_.tasks == 1 ? Offset{} : Offset{0, kTask}),
                      [&] { run_block(nest, loops.subspan(grid_.size()), {}); });
    Writer::Text text = writer_.finish();
    code_.body = std::move(text.lines);
    // The vendor may cut an epilogue further, and then holds its constants in both sizes.
    code_.unified_bytes = text.bytes + (code_.cube_tile.empty() ? 0 : text.bytes / 2);
    for (auto& [id, waiting] : left_) context_.waiting.insert_or_assign(id, std::move(waiting));
    return std::move(code_);
  }

  [[nodiscard]] const std::vector<std::int64_t>& wanted_units() const {
    return evaluator_.tiles.wanted_units();
  }

 private:
  [[nodiscard]] AxisId piece_axis() const { return section_.num_axes(); }

  Span narrowed(const Span& span, const Offset& start, std::int64_t by) {
    const bool divides = by == 1 || (span.valid.is_known() && span.valid.number % by == 0);
    return {writer_.add(span.origin, start), by,
            divides ? Offset{by} : writer_.at_most(writer_.add(span.valid, start, -1), by), span.unit};
  }

  [[nodiscard]] std::int64_t count_trips(Loops loops) const {
    std::int64_t trips = 1;
    for (const Loop& loop : loops) trips *= ceil_div(evaluator_.spans()[loop.axis].length, loop.by);
    return trips;
  }

  /// The spans in one trip of several loops, over distinct axes, that are run as one.
  Spans spans_at(Loops loops, Offset trip) {
    Spans spans = evaluator_.spans();
    std::int64_t left = count_trips(loops);
    for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
      const std::int64_t trips = ceil_div(spans[loop->axis].length, loop->by);
      if (trips == 1) continue;
      left /= trips;
      const Offset own = left == 1 ? trip : writer_.remainder(trip, trips);
      spans[loop->axis] = narrowed(spans[loop->axis], writer_.add({}, own, loop->by), loop->by);
      trip = writer_.quotient(trip, trips);
    }
    return spans;
  }

  /// Runs the block under its remaining `loops`. Serial loops further out repeat along the axes `outer`.
  Open run_block(const Block& block, Loops loops, AxisSet outer) {
    if (std::optional<Open> open = multiply_on_cube(block, loops, outer)) return *open;
    if (loops.empty()) {
      Open open = run_steps(block.steps, outer);
      for (const Block& child : block.children) open.merge(run_block(child, child.loops, outer));
      return open;
    }
    const Loop& loop = loops[0];
    if (count_trips(loops.first(1)) == 1) return run_block(block, loops.subspan(1), outer);
    std::vector<Step> steps;
    collect_steps(block, steps);
    std::vector<ExprId> carried;
    for (const Step& step : steps) {
      const AxisSet over = schedule::reduced_axes(section_, step);
      if (over.has(loop.axis)) {
        carried.push_back(step.expr);
      } else if (over.meets(outer)) {
        throw ScheduleError(text("on Ascend, the loop '{}' must lie outside those along which {} is reduced",
                                 to_string(loop), schedule::describe_value(section_, step.expr)));
      }
    }
    return settle(repeat(loop, carried,
                         [&] { return run_block(block, loops.subspan(1), outer | AxisSet::of(loop.axis)); }),
                  outer);
  }

  /// A serial loop, which accumulates the partial results that `body` gives for the `reductions`.
  Open repeat(const Loop& loop, const std::vector<ExprId>& reductions, const std::function<Open()>& body) {
    Open open;
    std::vector<Carried> carried;
    for (const ExprId id : reductions) open[id] = reduction(id).identity();
    for (auto& [id, partial] : open) {
      for (Typed& part : partial) {
        // A mask cannot be carried, so it travels as a number.
        const Tile tile =
            part.dtype == DType::Bool ? evaluator_.arithmetic.cast(part, DType::I32).tile : part.tile;
        part.tile = {tile.dtype, dims_of(section_[id].axes)};
        carried.push_back(evaluator_.tiles.carried(tile, part.tile.dims));
      }
    }
    const auto bound_to = [&](const Writer::Names& names) {
      Open bound = open;
      auto name = names.begin();
      for (auto& [id, partial] : bound) {
        for (Typed& part : partial) {
          part.tile.name = *name++;
          if (part.dtype == DType::Bool)
            part = evaluator_.arithmetic.cast({part.tile, DType::I32}, DType::Bool);
        }
      }
      return bound;
    };
    Spans spans = evaluator_.spans();
    const Span whole = spans[loop.axis];
    return bound_to(
        writer_.loop(whole.valid, loop.by, carried, [&](const Offset& start, const Writer::Names& so_far) {
          spans[loop.axis] = narrowed(whole, start, loop.by);
          Writer::Names next;
          evaluator_.within(spans, [&] {
            const Open added = body();
            for (const auto& [id, partial] : bound_to(so_far)) {
              for (const Typed& part : reduction(id).merge(partial, added.at(id))) {
                const Typed number =
                    part.dtype == DType::Bool ? evaluator_.arithmetic.cast(part, DType::I32) : part;
                next.push_back(evaluator_.tiles.spread(number.tile, dims_of(section_[id].axes)).name);
              }
            }
          });
          return next;
        }));
  }

  Open run_steps(const std::vector<Step>& steps, AxisSet outer) {
    Open open;
    std::vector<std::pair<ExprId, Typed>> overwrites;
    for (const Step& step : steps) {
      const Expr& expr = section_[step.expr];
      note_tile(code_.tile, schedule::domain(section_, step), evaluator_.spans());
      if (step.combines) {
        finish(step.expr, combine(step.expr));
      } else if (expr.kind == ExprKind::Reduce) {
        open.merge(settle({{step.expr, reduce(step.expr)}}, outer));
      } else if (expr.overwrites) {
        overwrites.emplace_back(step.expr, evaluator_.value(expr.args[0]));
      } else if (expr.kind == ExprKind::Store) {
        const Typed value = evaluator_.value(expr.args[0]);
        evaluator_.store(evaluator_.access(expr), value);
      }
    }
    // Last, since the other steps may read the arguments that these write into.
    for (const auto& [id, value] : overwrites) evaluator_.store(evaluator_.access(section_[id]), value);
    return open;
  }

  Partial reduce(ExprId id) {
    const Expr& expr = section_[id];
    std::vector<Typed> arguments;
    for (const ExprId operand : section_.operands(id)) arguments.push_back(evaluator_.value(operand));
    const auto position =
        expr.index == kernel::kNoIndex ? std::nullopt : std::optional(evaluator_.position(expr.index));
    Reduction own = reduction(id);
    return own.fold(own.start(arguments, position), expr.over, evaluator_.spans());
  }

  /// As `run_block`, if the block is one contraction and its remaining loops suit the cube.
  std::optional<Open> multiply_on_cube(const Block& leaf, Loops loops, AxisSet outer) {
    if (leaf.steps.size() != 1 || leaf.steps[0].combines) return std::nullopt;
    const ExprId id = leaf.steps[0].expr;
    const std::optional<Product> product = find_product(section_, id, context_.order);
    if (!product) return std::nullopt;
    Spans inner = evaluator_.spans();
    AxisSet looped;
    for (const Loop& loop : loops) {
      Span& span = inner[loop.axis];
      // Loops that are run as one must each make the same trips in every task.
      const bool is_even = span.valid.is_known() || loops.size() == 1;
      if (!(section_[id].over - looped).has(loop.axis) || !is_even) return std::nullopt;
      looped |= AxisSet::of(loop.axis);
      span.length = std::min<std::int64_t>(span.length, loop.by);
    }
    if (!fits_cube(section_, id, *product, lengths_of(inner))) return std::nullopt;

    Cube cube(evaluator_.tiles, evaluator_.transfers, section_, *product);
    const std::array arrays{evaluator_.access(section_[product->loads[0]]),
                            evaluator_.access(section_[product->loads[1]])};
    const Spans spans = evaluator_.spans();
    Carried sum = cube.start(spans);
    if (count_trips(loops) == 1) {
      sum.name = cube.add(sum, arrays, spans);
    } else {
      const Offset trips =
          loops.size() > 1
              ? Offset{count_trips(loops)}
              : writer_.quotient(writer_.add(spans[loops[0].axis].valid, {loops[0].by - 1}), loops[0].by);
      sum.name = writer_.loop(trips, 1, {sum}, [&](const Offset& trip, const Writer::Names& so_far) {
        return Writer::Names{cube.add({so_far[0], sum.type}, arrays, spans_at(loops, trip))};
      })[0];
    }
    evaluator_.arithmetic.expect_products();
    note_tile(code_.cube_tile, section_[id].domain(), inner);
    code_.cube = cube.bytes();
    auto part = [this, cube, sum, spans]() mutable {
      return Typed{cube.results(sum.name, spans, evaluator_.spans()), DType::F32};
    };
    const bool is_finished =
        schedule::volume(lengths_of(spans), section_[id].over) == section_.volume(section_[id].over);
    if (!is_finished || context_.read_later.contains(id) || context_.combined.contains(id))
      return settle({{id, {part()}}}, outer);
    evaluator_.define_parts(id, part);
    return Open();
  }

  /// Finishes the reductions that no loop along `outer` adds to, and returns the others.
  Open settle(Open open, AxisSet outer) {
    std::erase_if(open, [&](const auto& entry) {
      const auto& [id, partial] = entry;
      if (section_[id].over.meets(outer)) return false;
      Offset piece;
      std::int64_t pieces = 1;
      std::int64_t inner = code_.tasks;
      for (const Loop& loop : grid_) {
        const std::int64_t trips = ceil_div(section_.extent(loop.axis), loop.by);
        inner /= trips;
        if (!section_[id].over.has(loop.axis)) continue;
        piece = writer_.add(writer_.remainder(writer_.quotient({0, kTask}, inner), trips), piece, trips);
        pieces *= trips;
      }
      if (!context_.combined.contains(id)) {
        finish(id, partial);
      } else {
        leave(id, partial, piece, pieces);
      }
      return true;
    });
    return open;
  }

  void finish(ExprId id, const Partial& partial) {
    const Typed result = reduction(id).finish(partial);
    evaluator_.define(id, result);
    if (context_.read_later.contains(id)) leave(id, {result}, {}, 1);
  }

  /// Stores one piece of a reduction in the workspace.
  void leave(ExprId id, const Partial& partial, const Offset& piece, std::int64_t pieces) {
    kernel::IndexPool& indices = context_.indices;
    Waiting waiting{.index = indices.constant(0), .pieces = pieces};
    for (const AxisId axis : context_.order) {
      if (axis == piece_axis() ? pieces == 1 : !section_[id].axes.has(axis)) continue;
      const std::int64_t extent = axis == piece_axis() ? Length(pieces) : section_.extent(axis);
      waiting.index = indices.add(indices.atom({kernel::Atom::Kind::Axis, axis, extent, AxisSet::of(axis)}),
                                  waiting.index, extent);
    }
    Spans spans = evaluator_.spans();
    spans[piece_axis()].origin = piece;
    for (const Typed& part : partial) {
      const Array& array = waiting.arrays.emplace_back(
          context_.reserve(part.dtype, pieces * section_.volume(section_[id].axes)));
      evaluator_.within(spans, [&] { evaluator_.store(evaluator_.access(array, waiting.index), part); });
    }
    left_.insert_or_assign(id, std::move(waiting));
  }

  /// Adds up the pieces that an earlier nest left.
  Partial combine(ExprId id) {
    const Waiting& waiting = context_.waiting.at(id);
    std::int64_t points = 1;
    for (const AxisId axis : section_[id].axes) points *= evaluator_.spans()[axis].length;
    std::vector<Loop> loops;
    schedule::append_serial(loops, piece_axis(), waiting.pieces,
                            std::max<std::int64_t>(1, kCombinedPoints / points),
                            schedule::depends_on_order(section_[id]));
    const std::function<Open(Loops)> run = [&](Loops rest) -> Open {
      if (!rest.empty() && count_trips(rest.first(1)) == 1) return run(rest.subspan(1));
      if (!rest.empty()) return repeat(rest[0], {id}, [&] { return run(rest.subspan(1)); });
      Reduction own = reduction(id);
      Partial pieces;
      for (const Array& array : waiting.arrays)
        pieces.push_back(
            evaluator_.load(evaluator_.access(array, waiting.index), own.identity()[pieces.size()].dtype));
      return {{id, own.fold(pieces, AxisSet::of(piece_axis()), evaluator_.spans())}};
    };
    Spans spans = evaluator_.spans();
    spans[piece_axis()] = {{}, waiting.pieces, {waiting.pieces}, spans[piece_axis()].unit};
    Partial total;
    evaluator_.within(spans, [&] { total = run(loops).at(id); });
    return total;
  }

  Reduction reduction(ExprId id) { return {evaluator_.arithmetic, section_, id}; }
  [[nodiscard]] Dims dims_of(AxisSet axes) const {
    return evaluator_.tiles.ordered(dims_over(evaluator_.spans(), axes));
  }

  void note_tile(schedule::Extents& largest, AxisSet axes, const Spans& spans) const {
    largest.resize(section_.num_axes());
    for (const AxisId axis : axes) largest[axis] = std::max<std::int64_t>(largest[axis], spans[axis].length);
  }

  Context& context_;
  const kernel::Section& section_;
  Writer writer_;
  NestCode code_;
  Evaluator evaluator_;
  Loops grid_;
  /// What this nest leaves in the workspace, which only later ones may read.
  std::map<ExprId, Waiting> left_;
};

/// Writes the nest once without padding, to see which axes its rows lie along.
std::vector<std::int64_t> choose_units(Context context, const Block& nest) {
  const std::vector<std::int64_t> ones(context.order.size(), 1);
  NestWriter trial(context, ones);
  return trial.run(nest).unified_bytes == 0 ? ones : trial.wanted_units();
}

}  // namespace

bool NestCode::fits() const {
  return unified_bytes <= kUnifiedBytes && cube.staging <= kStagingBytes &&
         cube.accumulators <= kAccumulatorBytes;
}

SectionCode lower(const kernel::Section& section, const schedule::Schedule& schedule, const Target& target) {
  Context context{section, target, schedule::order_axes(section), section.indices()};
  context.order.insert(context.order.begin(), section.num_axes());
  std::vector<Step> steps;
  for (const Block& nest : schedule.nests) {
    context.read_later.merge(body_of(section, nest));
    collect_steps(nest, steps);
  }
  for (const Step& step : steps) {
    if (step.combines) context.combined.insert(step.expr);
  }
  std::vector<NestCode> nests;
  for (const Block& nest : schedule.nests) {
    nests.push_back(NestWriter(context, choose_units(context, nest)).run(nest));
    context.lowered.grids.push_back({nests.back().tasks, kernel::peak_volume(section) / kBytesPerCycle});
  }
  return {std::move(context.lowered), std::move(nests)};
}

}  // namespace frit::ascend
