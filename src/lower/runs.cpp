#include "lower/runs.h"

#include <optional>

#include "loop/ops/elementwise.h"
#include "lower/grid.h"
#include "lower/sort.h"
#include "lower/teamwork.h"
#include "schedule/tree.h"

namespace frit::loop {
namespace {

/// A chunk has this many updates, or fewer if they would take more than the bytes. That is enough loads in
/// flight to hide their latency, and 16 KiB of scratch memory for the team.
constexpr int kMaxChunkUpdates = 8;
constexpr int kMaxChunkBytes = 64;

/// The consecutive updates that one thread holds.
struct Chunk {
  /// For each, and for the one after the last: whether it exists and continues the run of the one before.
  std::vector<Val> continues;
  /// For each: whether it is part of a run that an earlier chunk began.
  std::vector<Val> is_borrowed;
  std::vector<Val> values;
  std::vector<Address> addresses;
  std::vector<Val> masks;  ///< The lanes that exist.
};

class RunWalker {
 public:
  RunWalker(Context& context, const schedule::Scatter& scatter, const Keys& keys)
      : nest_(context),
        builder_(nest_.builder),
        section_(context.section),
        scatter_(scatter),
        store_(section_[scatter.store]),
        combine_{store_.op, store_.dtype},
        keys_(keys),
        count_(convert(keys.count.in(builder_), DType::I32)) {}

  void run(const schedule::Block& nest) {
    Context& context = nest_.context;
    // Neighbouring tasks take the same updates, so that together they read and write whole rows.
    const std::span<const schedule::Loop> grid(nest.loops.begin(), end_of_grid(nest));
    const Length row_tasks = count_tasks(section_, grid);
    const bool varies = !grid.empty() && scatter_.row.meets(context.numbers.varying_axes());
    const Val across = convert(context.numbers.make(row_tasks, varies).in(builder_), DType::U32);
    const Val task = convert(builder_.task_begin(), DType::U32);
    (void)enter_task(nest_.cursor, context, grid, {}, task % across);

    const Tile tile(nest_.cursor, context.homes.of.begin()->second.path.back()->loops, scatter_.row);
    tile_ = &tile;
    const int spare = tile.spare_thread_bits();
    chunks_ = 1 << std::popcount(static_cast<unsigned>(spare));
    length_ =
        std::clamp(kMaxChunkBytes / (tile.lanes() * schedule::cell_size(store_.dtype)), 1, kMaxChunkUpdates);
    chunk_ = pick_thread_bits(builder_, spare);
    column_ = pick_thread_bits(builder_, (team() - 1) & ~spare);

    const Val begin = convert(task / across, DType::I32) * tile_updates();
    const Chunk chunk = load_chunk(begin + chunk_ * length_);
    if (store_.op == graph::Op::Copy) {
      for (int i = 0; i < length_; ++i) write_row(chunk, i, chunk.values[i], ~chunk.continues[i + 1]);
    } else {
      apply_runs(chunk, begin);
    }
    nest_.finish(row_tasks * ceil_div(keys_.count.value, tile_updates()), section_.volume(store_.axes));
  }

 private:
  [[nodiscard]] int team() const { return builder_.target().team_size; }
  [[nodiscard]] int tile_updates() const { return chunks_ * length_; }
  [[nodiscard]] int buffer() const { return nest_.sources.buffers.at(store_.buffer()); }
  [[nodiscard]] std::uint8_t alignment() const {
    const Evaluator evaluator(section_, nest_.sources, *tile_, false);
    const bool is_contiguous = section_.index(store_.index).stride(tile_->vector_axis()) == 1;
    return is_contiguous && evaluator.is_aligned(store_.index, tile_->lanes()) ? kAligned : 0;
  }

  /// Whether the updates at two ranks exist, and change the same elements.
  [[nodiscard]] Val share_run(Val earlier, Val later) {
    const Val a = keys_.load(earlier);
    const Val b = keys_.load(later);
    const Val is_same = (earlier >= 0) & (later < count_) & eq(keys_.place(a), keys_.place(b));
    if (scatter_.updates == scatter_.turns) return is_same;
    Val turns = builder_.index(1);
    for (const AxisId axis : scatter_.turns) turns = turns * nest_.context.numbers.extent(axis).in(builder_);
    turns = convert(turns, DType::U32);
    return is_same & eq(keys_.number(a) / turns, keys_.number(b) / turns);
  }

  Chunk load_chunk(Val first) {
    Chunk chunk{{share_run(first - 1, first)}, {}, {}, {}, {}};
    std::vector<Val> numbers;
    std::vector<Val> places;
    for (int i = 0; i < length_; ++i) {
      const Val key = keys_.load(first + i);
      numbers.push_back(keys_.number(key));
      places.push_back(keys_.place(key));
      chunk.is_borrowed.push_back(both(i == 0 ? Val() : chunk.is_borrowed.back(), chunk.continues.back()));
      chunk.continues.push_back(share_run(first + i, first + (i + 1)));
    }
    Updates updates(nest_, scatter_, *tile_, std::move(numbers));
    updates.set_places(places);
    chunk.values = updates.values(store_.args[0]);
    for (int i = 0; i < length_; ++i) {
      chunk.values[i] = splat(chunk.values[i], tile_->lanes());
      updates.visit(i, [&](Evaluator& evaluator) {
        chunk.addresses.push_back(evaluator.address(store_.index, 0));
        chunk.masks.push_back(both(evaluator.active(store_, store_.args[1], 0), first + i < count_));
      });
    }
    return chunk;
  }

  void write_row(const Chunk& chunk, int i, Val value, Val is_wanted) const {
    write(buffer(), chunk.addresses[i], to_memory(value, store_.dtype), tile_->lanes(),
          chunk.masks[i] & is_wanted, alignment());
  }

  /// Applies the runs that begin in the tile, whose first rank is `begin`.
  void apply_runs(const Chunk& chunk, Val begin) {
    std::vector<Val> olds(length_);
    for (int i = 0; i < length_; ++i) {
      olds[i] = from_memory(read(buffer(), memory_dtype(store_.dtype), chunk.addresses[i], tile_->lanes(),
                                 chunk.masks[i] & ~chunk.continues[i], alignment()),
                            store_.dtype);
    }
    Val total = olds[0];
    for (int i = 0; i < length_; ++i) {
      total = combine_(select(chunk.continues[i], total, olds[i]), chunk.values[i]);
      if (i + 1 < length_) write_row(chunk, i, total, ~chunk.is_borrowed[i] & ~chunk.continues[i + 1]);
    }
    const Val owns_last = ~chunk.is_borrowed.back();
    total_ = builder_.variable(total);
    is_open_ = builder_.variable(owns_last & chunk.continues.back());

    lent_.emplace(builder_, nest_.scratch, store_.dtype, std::int64_t{length_} * team() * tile_->lanes());
    passes_on_.emplace(builder_, nest_.scratch, DType::Bool, team());
    lend(chunk);
    builder_.barrier();
    collect(chunk_ + 1);
    follow_last_run(begin);
    write_row(chunk, length_ - 1, builder_.read(total_), owns_last);
  }

  /// Loads the tiles that the last run goes on into, if it began in this one.
  void follow_last_run(Val begin) {
    const Val last = begin + (tile_updates() - 1);
    const Val goes_on = builder_.variable(share_run(last, last + 1) & ~share_run(begin - 1, last));
    repeat_while(goes_on, 31, [&](Val trip) {
      const Val next = last + 1 + convert(trip, DType::I32) * tile_updates();
      const Val first = next + chunk_ * length_;
      builder_.barrier();
      builder_.when(share_run(last, first), [&] { lend(load_chunk(first)); });
      builder_.barrier();
      collect(builder_.constant(DType::I32, 0));
      builder_.assign(goes_on, share_run(last, next + tile_updates()));
    });
  }

  [[nodiscard]] Val cell_of(Val chunk) const { return chunk * (team() / chunks_) + column_; }

  /// Puts the values of an earlier chunk's run in scratch memory, with identities in place of the others.
  void lend(const Chunk& chunk) const {
    for (int i = 0; i < length_; ++i) {
      lent_->store((cell_of(chunk_) + i * team()) * tile_->lanes(),
                   select(chunk.is_borrowed[i], chunk.values[i], combine_.identity(builder_)));
    }
    passes_on_->store(cell_of(chunk_), chunk.is_borrowed.back() & chunk.continues.back());
  }

  /// Carries this thread's open run on from the chunk `first`, to its own end or to the tile's.
  void collect(Val first) {
    const Val goes_on = builder_.variable(builder_.read(is_open_) & (first < chunks_));
    repeat_while(goes_on, std::bit_width(static_cast<unsigned>(chunks_)), [&](Val trip) {
      const Val chunk = first + convert(trip, DType::I32);
      const Val is_open = passes_on_->load(cell_of(chunk));
      Val total = builder_.read(total_);
      for (int i = 0; i < length_; ++i)
        total = combine_(total, lent_->load((cell_of(chunk) + i * team()) * tile_->lanes(), tile_->lanes()));
      builder_.assign(total_, total);
      builder_.assign(is_open_, is_open);
      builder_.assign(goes_on, is_open & (chunk + 1 < chunks_));
    });
  }

  ScatterNest nest_;
  Builder& builder_;
  const kernel::Section& section_;
  const schedule::Scatter& scatter_;
  const kernel::Expr& store_;
  Combiner combine_;
  const Keys& keys_;
  Val count_;

  const Tile* tile_ = nullptr;
  int chunks_ = 1;  ///< In a tile...
  int length_ = 1;  ///< ...and the updates in each.
  Val chunk_;       ///< This thread's...
  Val column_;      ///< ...and its number among the threads that share that chunk.

  Val total_;    ///< Variables: the result so far of the run that the thread's chunk ends with...
  Val is_open_;  ///< ...and whether that run is its own and has more updates.
  std::optional<Cells> lent_;
  std::optional<Cells> passes_on_;  ///< Whether a run goes right through a chunk, and into the next.
};

}  // namespace

void lower_sorted_scatter(Context& context, const schedule::Block& nest) {
  const schedule::Scatter scatter(context.section);
  const Keys keys = sort_updates(context, scatter);
  RunWalker(context, scatter, keys).run(nest);
}

}  // namespace frit::loop
