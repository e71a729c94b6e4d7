#include "lower/reducer.h"

#include <numeric>

#include "loop/ops/elementwise.h"

namespace frit::loop {
namespace {

using graph::Op;

Op merging_op(Op reduction) {
  switch (reduction) {
    case Op::Prod: return Op::Mul;
    case Op::Min: return Op::Minimum;
    case Op::Max: return Op::Maximum;
    default: return Op::Add;
  }
}

std::vector<std::int64_t> lane_range(std::int64_t first, int count) {
  std::vector<std::int64_t> lanes(count);
  std::iota(lanes.begin(), lanes.end(), first);
  return lanes;
}

State take_lanes(const State& state, std::int64_t first, int count) {
  State part;
  for (const Val value : state) part.push_back(shuffle(value, value, lane_range(first, count)));
  return part;
}

/// Exchanges a vector lane by lane.
Val exchange(Val value, int partner) {
  const int half = value.lanes() / 2;
  if (half == 0) return value.builder().exchange(value, partner);
  const Val low = exchange(shuffle(value, value, lane_range(0, half)), partner);
  return shuffle(low, exchange(shuffle(value, value, lane_range(half, half)), partner),
                 lane_range(0, 2 * half));
}

}  // namespace

Reducer::Reducer(const kernel::Section& section, ExprId id) : expr_(section[id]) {
  if (expr_.index == kernel::kNoIndex) {
    dtypes_ = {expr_.dtype};
  } else {
    dtypes_ = {section[expr_.args[0]].dtype, position_dtype(section.index(expr_.index))};
  }
}

State Reducer::identity(Builder& builder, int lanes) const {
  State state{splat(literal(builder, graph::reduction_identity(expr_.op, dtypes_[0])), lanes)};
  if (dtypes_.size() == 2)
    state.push_back(builder.constant(dtypes_[1], graph::reduction_identity(Op::Min, dtypes_[1]), lanes));
  return state;
}

State Reducer::step(const State& state, Evaluator& evaluator, int point) const {
  State element{evaluator.value(expr_.args[0], point)};
  if (expr_.op == Op::MatMul) {
    const Val other = evaluator.value(expr_.args[1], point);
    if (evaluator.packet() != Packet::Single)
      return {add_packet(evaluator.packet(), element[0], other, state[0])};
    const bool fuses = is_float(expr_.dtype) && other.builder().target().has_fma;
    return {fuses ? fma(element[0], other, state[0]) : element[0] * other + state[0]};
  }
  if (dtypes_.size() == 2) element.push_back(evaluator.position(expr_.index, point));
  return merge(state, element);
}

State Reducer::merge(const State& a, const State& b) const {
  const DType dtype = dtypes_[0];
  if (dtypes_.size() == 1) return {apply(merging_op(expr_.op), dtype, dtype, std::array{a[0], b[0]})};

  const auto beats = [&](Val x, Val y) {
    const Val ordered = expr_.op == Op::ArgMin ? x < y : y < x;
    return is_float(dtype) ? ordered | (ne(x, x) & eq(y, y)) : ordered;
  };
  const Val takes_b = beats(b[0], a[0]) | (~beats(a[0], b[0]) & (b[1] < a[1]));
  return {select(takes_b, b[0], a[0]), select(takes_b, b[1], a[1])};
}

State Reducer::merge_lanes(State state) const {
  for (int half = state[0].lanes() / 2; half >= 1; half /= 2) {
    const State low = take_lanes(state, 0, half);
    state = merge(low, take_lanes(state, half, half));
  }
  return state;
}

State Reducer::merge_threads(State state, int bits, Arena& scratch) const {
  for (int partner = 1; partner < kWarpSize; partner *= 2) {
    if ((bits & partner) == 0) continue;
    State theirs;
    for (const Val value : state) theirs.push_back(exchange(value, partner));
    state = merge(state, theirs);
  }
  const int warps = bits & -kWarpSize;
  if (warps == 0) return state;

  // A state wider than one access is merged in halves, since storing it whole would cause bank conflicts.
  const int lanes = state[0].lanes();
  if (lanes * size_of(state[0].dtype()) > state[0].builder().target().vector_bytes) {
    const State low = merge_threads(take_lanes(state, 0, lanes / 2), warps, scratch);
    const State high = merge_threads(take_lanes(state, lanes / 2, lanes / 2), warps, scratch);
    for (std::size_t part = 0; part < state.size(); ++part)
      state[part] = shuffle(low[part], high[part], lane_range(0, lanes));
    return state;
  }

  // Every thread stores its state in scratch, and then merges its partners' in the order of their numbers.
  Builder& builder = state[0].builder();
  const std::int64_t used = scratch.used;
  std::vector<std::int64_t> starts;
  const auto slot = [&](std::size_t part, Val thread) {
    return convert(thread * lanes, DType::I64) + starts[part];
  };
  for (std::size_t part = 0; part < state.size(); ++part) {
    const std::int64_t size = size_of(state[part].dtype());
    starts.push_back(scratch.take(size * lanes * builder.target().team_size) / size);
    builder.store(scratch.buffer, slot(part, builder.thread()), to_memory(state[part], state[part].dtype()),
                  {}, kAligned);
  }
  builder.barrier();
  State total;
  for (int warp = 0; warp <= warps; warp += kWarpSize) {
    if ((warp & ~warps) != 0) continue;
    State theirs;
    for (std::size_t part = 0; part < state.size(); ++part) {
      const DType dtype = state[part].dtype();
      const Val at = slot(part, (builder.thread() & ~warps) | warp);
      theirs.push_back(
          from_memory(builder.load({memory_dtype(dtype), lanes}, scratch.buffer, at, {}, kAligned), dtype));
    }
    total = total.empty() ? theirs : merge(total, theirs);
  }
  builder.barrier();
  scratch.used = used;
  return total;
}

}  // namespace frit::loop
