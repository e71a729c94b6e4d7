#include "lower/accumulate.h"

#include <array>
#include <cmath>
#include <utility>

#include "loop/math/math.h"
#include "lower/atoms.h"
#include "support/check.h"

namespace frit::loop {
namespace {

using schedule::Role;

/// Partial results are added in groups of this many, and those likewise.
constexpr std::int64_t kFanIn = 8;

State load(const Arrays& arrays, const Tile& tile, int point) {
  State state;
  for (const Array& array : arrays) state.push_back(array.load(tile, point));
  return state;
}

void store(const Arrays& arrays, const Tile& tile, int point, const State& state) {
  for (std::size_t i = 0; i < arrays.size(); ++i) arrays[i].store(tile, point, state[i]);
}

State make_variables(const State& initial) {
  State variables;
  for (const Val value : initial) variables.push_back(value.builder().variable(value));
  return variables;
}

State read(const State& variables) {
  State state;
  for (const Val variable : variables) state.push_back(variable.builder().read(variable));
  return state;
}

void assign(const State& variables, const State& state) {
  for (std::size_t i = 0; i < state.size(); ++i) variables[i].builder().assign(variables[i], state[i]);
}

State select_state(Val condition, State chosen, const State& otherwise) {
  for (std::size_t i = 0; condition && i < chosen.size(); ++i)
    chosen[i] = select(condition, chosen[i], otherwise[i]);
  return chosen;
}

/// Merges `part(i)` for each i in [begin, end), in groups of `step`.
State merge_range(const Reducer& reducer, const State& identity, Val begin, Val end, std::int64_t step,
                  const std::function<State(Val)>& part) {
  const State total = make_variables(identity);
  begin.builder().loop(begin, end, step, [&](Val at) {
    const State group =
        step == 1 ? part(at) : merge_range(reducer, identity, at, min(at + step, end), step / kFanIn, part);
    assign(total, reducer.merge(read(total), group));
  });
  return read(total);
}

}  // namespace

Accumulation::Accumulation(const kernel::Section& section, ExprId id, const Home& home, Arrays result,
                           Cursor& cursor, Arena& scratch)
    : section_(section),
      expr_(section[id]),
      home_(home),
      reducer_(section, id),
      result_(std::move(result)),
      cursor_(cursor),
      scratch_(scratch) {}

void Accumulation::open_in_registers(int slots) {
  const bool is_vector = !leaf_loops().empty() && leaf_loops().back().role == Role::Vector &&
                         expr_.domain().has(leaf_loops().back().axis);
  const State identity =
      reducer_.identity(cursor_.builder(), is_vector ? static_cast<int>(leaf_loops().back().by) : 1);
  Level level{.slots = slots};
  for (int i = Tile(cursor_, leaf_loops(), expr_.axes).size() * slots; i > 0; --i) {
    level.variables.push_back(make_variables(identity));
  }
  if (levels_.empty() && home_.maximum != nullptr) {
    const kernel::Expr& maximum = section_[home_.maximum->expr];
    const Tile tile(cursor_, leaf_loops(), maximum.axes);
    scaled_to_.clear();
    for (int point = 0; point < tile.size(); ++point)
      scaled_to_.push_back(
          cursor_.builder().variable(cursor_.builder().constant(maximum.dtype, -INFINITY, tile.lanes())));
  }
  levels_.push_back(std::move(level));
}

void Accumulation::open_in_scratch() {
  check(cursor_.builder().target().accumulates_in_scratch,
        "a schedule walks the result of an open reduction");
  // The outermost level accumulates in the result itself.
  Arrays arrays = levels_.empty() ? result_ : make_arrays(cursor_, scratch_, reducer_.dtypes(), home_);
  sweep(0, [&](const Tile& tile) {
    store(arrays, tile, 0, reducer_.identity(cursor_.builder(), tile.lanes()));
  });
  levels_.push_back({.arrays = std::move(arrays)});
}

void Accumulation::close() {
  const Level level = std::move(levels_.back());
  levels_.pop_back();
  if (std::exchange(was_published_, false)) return;
  if (level.slots == 0) {
    if (!levels_.empty()) sweep(0, [&](const Tile& tile) { deliver(tile, 0, load(level.arrays, tile, 0)); });
    return;
  }
  const Tile tile(cursor_, leaf_loops(), expr_.axes);
  for (int point = 0; point < tile.size(); ++point)
    deliver(tile, point, total(level, tile, point, !is_in_registers()));
}

State Accumulation::total(const Level& level, const Tile& tile, int point, bool across_team) const {
  std::vector<State> states;
  states.reserve(level.slots);
  for (int slot = 0; slot < level.slots; ++slot)
    states.push_back(read(level.variables[point * level.slots + slot]));
  // Further slots that hold only identities would not change the result of this tree.
  for (auto half = static_cast<int>(ceil_power_of_two(level.slots)) / 2; half >= 1; half /= 2) {
    for (int i = half; i < std::min(2 * half, level.slots); ++i)
      states[i - half] = reducer_.merge(states[i - half], states[i]);
  }
  if (!across_team) return states[0];
  if (tile.vector_axis() == kernel::kNoAxis) states[0] = reducer_.merge_lanes(states[0]);
  return reducer_.merge_threads(states[0], reduced_thread_bits(), scratch_);
}

void Accumulation::publish() {
  const Tile tile(cursor_, leaf_loops(), expr_.axes);
  was_published_ = true;
  if (!home_.is_resident) cursor_.builder().barrier();  // Other threads may still be reading the last one.
  for (int point = 0; point < tile.size(); ++point)
    store(result_, tile, point, total(levels_.back(), tile, point, true));
}

void Accumulation::rescale(const Array& maximum) {
  Builder& builder = cursor_.builder();
  const AxisSet rows = section_[home_.maximum->expr].axes;
  const Tile of_maximum(cursor_, leaf_loops(), rows);
  std::vector<Val> factors;
  for (int point = 0; point < of_maximum.size(); ++point) {
    const Val before = builder.read(scaled_to_[point]);
    const Val now = maximum.load(of_maximum, point);
    builder.assign(scaled_to_[point], now);
    factors.push_back(select(eq(before, now), 1, shifted_exp(before - now, expr_.dtype)));
  }
  const Tile tile(cursor_, leaf_loops(), expr_.axes);
  for (const Level& level : levels_) {
    for (std::size_t i = 0; i < level.variables.size(); ++i) {
      const Val sum = level.variables[i][0];
      builder.assign(
          sum, builder.read(sum) * factors[tile.number_within(static_cast<int>(i) / level.slots, rows)]);
    }
  }
}

int Accumulation::reduced_thread_bits() const {
  int bits = 0;
  for (const schedule::Loop& loop : leaf_loops()) bits |= expr_.over.has(loop.axis) ? loop.thread_bits() : 0;
  return bits;
}

void Accumulation::deliver(const Tile& tile, int point, const State& state) {
  if (is_in_registers()) {
    const State& variables = levels_.back().variables[static_cast<std::size_t>(point) * levels_.back().slots];
    return assign(variables, reducer_.merge(read(variables), state));
  }

  if (levels_.empty()) return store(result_, tile, point, state);
  const Arrays& arrays = levels_.back().arrays;
  store(arrays, tile, point, reducer_.merge(load(arrays, tile, point), state));
}

void Accumulation::add(Evaluator& evaluator, const Tile& tile) {
  const bool reduces_lanes = expr_.over.has(tile.vector_axis());
  const bool needs_level = !is_in_registers();
  if (needs_level) open_in_registers(reduces_lanes ? tile.count(tile.vector_axis()) : 1);
  const Level& level = levels_.back();
  if (matrix_loop(*home_.path.back()) != nullptr) {
    std::vector<Val> sums;
    sums.reserve(level.variables.size());
    for (const State& variables : level.variables) sums.push_back(read(variables)[0]);
    multiply_fragments(section_, evaluator.sources(), cursor_, *home_.path.back(), sums);
    for (std::size_t point = 0; point < sums.size(); ++point) assign(level.variables[point], {sums[point]});
    if (needs_level) close();
    return;
  }
  // A last, short piece goes to the first slot, as it must when its length is known only at launch.
  const bool fills_slots = reduces_lanes && (needs_level || cursor_[tile.vector_axis()].limit ==
                                                                std::int64_t{level.slots} * tile.lanes());
  for (int point = 0; point < tile.size(); ++point) {
    const int slot = fills_slots ? tile.coordinate(point, tile.vector_axis()) % level.slots : 0;
    const State& variables = level.variables[tile.number_within(point, expr_.axes) * level.slots + slot];
    const State before = read(variables);
    const State after = reducer_.step(before, evaluator, point);
    assign(variables, select_state(tile.mask(point, expr_.over), after, before));
  }
  if (needs_level) {
    close();
  } else if (home_.step->runs) {
    publish();
  }
}

void Accumulation::sweep(std::size_t from, const std::function<void(const Tile&)>& visit) {
  if (from == home_.axes.size()) return visit(Tile(cursor_, {}, {}));
  const AxisId axis = home_.axes[from];
  if (from + 1 < home_.axes.size() || home_.lanes == 1)
    return cursor_.for_pieces(axis, 1, [&] { sweep(from + 1, visit); });
  const std::array loops{schedule::Loop{axis, home_.lanes, Role::Vector}};
  cursor_.for_pieces(axis, home_.lanes, [&] { visit(Tile(cursor_, loops, expr_.axes)); });
}

State combine_pieces(const Reducer& reducer, const Arrays& partials, Number pieces, const Tile& tile,
                     int point, Arena& scratch) {
  Builder& builder = tile.cursor().builder();
  // The lowest spare bits of the thread's number, as many as the pieces can use. Any more merge only
  // identities, after all else.
  int bits = 0;
  std::int64_t sharers = 1;
  for (int bit = 1; bit < builder.target().team_size && sharers < length::bounds(pieces.value).high;
       bit *= 2) {
    if ((tile.spare_thread_bits() & bit) == 0) continue;
    bits |= bit;
    sharers *= 2;
  }
  const State identity = reducer.identity(builder, tile.lanes());
  const auto part = [&](Val round) {
    const Val piece = round * sharers + convert(pick_thread_bits(builder, bits), DType::I64);
    const Val exists =
        (pieces.varies() ? Length(1) : pieces.value) % sharers == 0 ? Val() : piece < pieces.in(builder);
    State state;
    for (const Array& array : partials)
      state.push_back(array.at(exists ? select(exists, piece, 0) : piece).load(tile, point));
    return select_state(exists, state, identity);
  };
  const Val rounds = (pieces.in(builder) + (sharers - 1)) / sharers;
  std::int64_t step = 1;
  while (step * kFanIn * sharers < pieces.value) step *= kFanIn;
  return reducer.merge_threads(merge_range(reducer, identity, builder.index(0), rounds, step, part), bits,
                               scratch);
}

}  // namespace frit::loop
