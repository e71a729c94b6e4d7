#include "lower/atomics.h"

#include <optional>

#include "length/steps.h"
#include "lower/grid.h"
#include "lower/scatter_nest.h"
#include "lower/teamwork.h"
#include "schedule/tree.h"

namespace frit::loop {
namespace {

/// A table covers a whole result of up to this many elements, in at most 48 KiB.
constexpr std::int64_t kMaxCoveredElements = 4096;
/// The slots of any other table: four for each thread, so that few of their claims collide.
constexpr std::int64_t kClaimedSlots = 1024;
/// A claim is an int32 with the thread's number above the tag, which is the offset over the number of slots.
constexpr int kTagBits = 23;

/// Running results in scratch memory, which threads update with atomics.
class GatheringTable {
 public:
  GatheringTable(ScatterNest& nest, const kernel::Expr& store, std::int64_t slots)
      : builder_(nest.builder), combine_{store.op, store.dtype} {
    // An atomic on 64 bits of scratch memory is a loop that retries, and crawls where threads meet. So such a
    // sum is kept in 32-bit parts: of the terms' two lowest 16 bits each, which cannot overflow, and the
    // rest.
    const bool is_split = store.op == graph::Op::Add && size_of(store.dtype) == 8;
    for (int part = 0; part < (is_split ? 3 : 1); ++part)
      parts_.emplace_back(builder_, nest.scratch, is_split ? DType::U32 : store.dtype, slots);
  }

  void clear(Val slot) const {
    for (const Cells& part : parts_)
      part.store(slot, parts_.size() == 1 ? combine_.identity(builder_) : builder_.constant(DType::U32, 0));
  }

  void update(Val slot, Val value, Val mask) const {
    if (parts_.size() == 1) return parts_[0].combine(combine_.op, slot, value, mask);
    for (int part = 0; part < 3; ++part) {
      const Val rest = convert(value >> (16 * part), DType::U32);
      const Val bits = part < 2 ? rest & 0xffff : rest;
      parts_[part].combine(combine_.op, slot, bits, both(mask, ne(bits, 0)));
    }
  }

  [[nodiscard]] Val result(Val slot) const {
    Val total = convert(parts_[0].load(slot), combine_.dtype);
    for (int part = 1; part < std::ssize(parts_); ++part)
      total = total + (convert(parts_[part].load(slot), combine_.dtype) << (16 * part));
    return total;
  }

 private:
  Builder& builder_;
  Combiner combine_;
  std::vector<Cells> parts_;
};

class AtomicScatter {
 public:
  AtomicScatter(Context& context, const schedule::Block& nest)
      : nest_(context),
        builder_(nest_.builder),
        section_(context.section),
        id_(section_.stores()[0]),
        store_(section_[id_]),
        path_(context.homes.of.begin()->second.path),
        grid_(nest.loops.begin(), end_of_grid(nest)),
        buffer_(context.buffers.at(store_.buffer())) {}

  void run() {
    (void)enter_task(nest_.cursor, nest_.context, grid_, {}, builder_.task_begin());
    Length updates = 1;  // Of one task.
    for (const AxisId axis : store_.axes) updates *= nest_.cursor[axis].limit;
    const kernel::Range range = section_.index(store_.index).range;
    const Length reach = range.high - range.low + 1;
    const bool is_covered = reach <= kMaxCoveredElements && reach <= updates;
    slots_ = is_covered ? ceil_power_of_two(coarsened(reach, 256)) : kClaimedSlots;
    if ((is_covered || updates >= slots_) && updates <= schedule::kMaxGatheredUpdates && reach <= INT32_MAX) {
      gather_and_apply(range.low, is_covered);
    } else {
      emit(0, grid_.size());
    }
    nest_.finish(count_tasks(section_, grid_), section_.volume(store_.axes));
  }

 private:
  void gather_and_apply(Length lowest, bool is_covered) {
    lowest_ = nest_.context.numbers.make(lowest, lowest != 0).in(builder_);
    const GatheringTable& table = table_.emplace(nest_, store_, slots_);
    if (!is_covered) {
      claims_.emplace(builder_, nest_.scratch, DType::I32, slots_);
      is_first_ = builder_.variable(builder_.constant(DType::Bool, true));
    }
    const auto for_each_slot = [&](const std::function<void(Val)>& body) {
      builder_.loop(convert(builder_.thread(), DType::I64), builder_.index(slots_),
                    builder_.target().team_size, [&](Val slot) { body(convert(slot, DType::I32)); });
    };

    for_each_slot([&](Val slot) {
      table.clear(slot);
      if (claims_) claims_->store(slot, builder_.constant(DType::I32, INT32_MAX));
    });
    builder_.barrier();
    emit(0, grid_.size());
    builder_.barrier();
    for_each_slot([&](Val slot) {
      const Val result = table.result(slot);
      const Val first = claims_ ? convert(tag_of(slot), DType::I64) * slots_ + lowest_ : lowest_;
      combine_atomically(store_.op, buffer_, first + convert(slot, DType::I64), result,
                         ne(result, Combiner{store_.op, store_.dtype}.identity(builder_)));
    });
  }

  /// Generates the block at `depth` of the path, from its loop number `at` inwards.
  void emit(std::size_t depth, std::size_t at) {
    const schedule::Block& block = *path_[depth];
    if (at < block.loops.size() && !block.loops[at].is_in_registers())
      return nest_.cursor.for_pieces(block.loops[at].axis, block.loops[at].by, [&] { emit(depth, at + 1); });
    if (block.steps.empty()) return emit(depth + 1, 0);

    const Tile tile(nest_.cursor, block.loops, store_.axes);
    Evaluator evaluator(section_, nest_.sources, tile, false);
    for (const ExprId id : nest_.context.homes.bodies.at(&block)) {
      for (int point = 0; point < tile.size() && id != id_; ++point) evaluator.value(id, point);
    }
    for (int point = 0; point < tile.size(); ++point) {
      const Val offsets = evaluator.position(store_.index, point);
      const Val values = evaluator.value(store_.args[0], point);
      const Val masks = both(evaluator.active(store_, store_.args[1], point), tile.is_leader());
      for (int lane = 0; lane < tile.lanes(); ++lane) {
        const Val mask = masks ? lane_of(masks, lane) : masks;
        if (claims_ && point == 0 && lane == 0) claim(lane_of(offsets, lane), mask);
        update(lane_of(offsets, lane), lane_of(values, lane), mask);
      }
    }
  }

  [[nodiscard]] Val slot_of(Val offset) const { return distance_of(offset) & (slots_ - 1); }
  [[nodiscard]] Val tag_for(Val offset) const {
    return distance_of(offset) >> std::countr_zero(static_cast<std::uint64_t>(slots_));
  }
  [[nodiscard]] Val distance_of(Val offset) const {
    return convert(offset, DType::I32) - convert(lowest_, DType::I32);
  }
  /// The tag of the element that holds a slot. No element has that of a free slot.
  [[nodiscard]] Val tag_of(Val slot) const { return claims_->load(slot) & ((1 << kTagBits) - 1); }

  /// On the task's first trip, each thread claims the slot of one element. The lowest thread wins it.
  void claim(Val offset, Val mask) {
    builder_.when(builder_.read(is_first_), [&] {
      claims_->combine(graph::Op::Minimum, slot_of(offset), builder_.thread() << kTagBits | tag_for(offset),
                       mask);
      builder_.barrier();
      builder_.assign(is_first_, builder_.constant(DType::Bool, false));
    });
  }

  void update(Val offset, Val value, Val mask) const {
    Val is_held = builder_.constant(DType::Bool, table_.has_value());
    if (claims_) is_held = eq(tag_of(slot_of(offset)), tag_for(offset));
    if (table_) table_->update(slot_of(offset), value, both(mask, is_held));
    combine_atomically(store_.op, buffer_, offset, value, both(mask, ~is_held));
  }

  ScatterNest nest_;
  Builder& builder_;
  const kernel::Section& section_;
  ExprId id_;
  const kernel::Expr& store_;
  const schedule::Path& path_;
  std::span<const schedule::Loop> grid_;
  int buffer_;

  std::optional<GatheringTable> table_;
  std::int64_t slots_ = 0;
  Val lowest_;                   ///< The offset of the result's lowest element.
  std::optional<Cells> claims_;  ///< Absent if the table covers the result.
  Val is_first_;                 ///< A variable.
};

}  // namespace

void lower_atomic_scatter(Context& context, const schedule::Block& nest) {
  AtomicScatter(context, nest).run();
}

}  // namespace frit::loop
