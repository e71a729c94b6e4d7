#include "lower/sort.h"

#include <algorithm>
#include <cmath>

#include "length/steps.h"
#include "lower/teamwork.h"
#include "support/check.h"

namespace frit::loop {
namespace {

/// A pass sorts on one digit, and each thread of a team looks after one value of it.
constexpr int kDigitBits = 8;
constexpr int kDigitValues = 1 << kDigitBits;
constexpr int kSortingWarps = kDigitValues / kWarpSize;

/// The most bytes of keys that a team sorts at once: 32 registers of each thread, and as much scratch memory.
constexpr std::int64_t kSortedBytes = std::int64_t{32} << 10;
/// The keys of a tile where tasks share a line. On average 8 have the same digit, and fill a sector together.
constexpr std::int64_t kSharedTileKeys = 2048;
/// A task that sorts short lines takes about this many keys, which repay the work for each value of a digit.
constexpr std::int64_t kKeysOfShortLines = 2048;
/// Four teams on each of some 128 multiprocessors.
constexpr std::int64_t kMaxSortingTasks = 512;

int bits_to_count(std::int64_t count) {
  return std::max(1, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count - 1))));
}

Val as_int32(Number number, Builder& builder) { return convert(number.in(builder), DType::I32); }

Val digit_of(Val key, Val shift) {
  return convert(key >> convert(shift, key.dtype()), DType::I32) & (kDigitValues - 1);
}

/// Sorts a tile of keys on one digit. Each warp holds a stretch of the tile, 32 keys in each of its rounds.
class TileSorter {
 public:
  TileSorter(ScatterNest& nest, DType dtype, std::int64_t size)
      : builder_(nest.builder),
        scratch_(nest.scratch),
        rounds_(static_cast<int>(size / kDigitValues)),
        keys_(builder_, scratch_, dtype, size),
        counts_(builder_, scratch_, DType::I32, std::int64_t{kSortingWarps} * kDigitValues) {}

  [[nodiscard]] const Cells& keys() const { return keys_; }

  /// The ranks in the tile of the keys that this thread holds.
  [[nodiscard]] std::vector<Val> ranks() const {
    const Val thread = builder_.thread();
    const Val first = thread / kWarpSize * (rounds_ * kWarpSize) + (thread & (kWarpSize - 1));
    std::vector<Val> found(rounds_);
    for (int round = 0; round < rounds_; ++round) found[round] = first + round * kWarpSize;
    return found;
  }

  /// The keys whose digit is this thread's number.
  struct Bucket {
    Val start;
    Val count;
  };

  /// Leaves the keys that the threads hold in `keys()`, sorted on the digit that starts at bit `shift`.
  Bucket sort(const std::vector<Val>& held, Val shift) const {
    const Val thread = builder_.thread();
    const Val own_counts = thread / kWarpSize * kDigitValues;
    for (int warp = 0; warp < kSortingWarps; ++warp)
      counts_.store(thread + warp * kDigitValues, builder_.constant(DType::I32, 0));
    builder_.barrier();
    std::vector<Val>
        earlier;  // For each key, how many that its warp holds have its digit and come before it.
    earlier.reserve(held.size());
    for (const Val key : held) earlier.push_back(count_in_warp(digit_of(key, shift), own_counts));

    // Each count becomes the rank of the first key that it counted.
    std::vector<Val> sums{builder_.constant(DType::I32, 0)};
    for (int warp = 0; warp < kSortingWarps; ++warp)
      sums.push_back(sums.back() + counts_.load(thread + warp * kDigitValues));
    const Val start = sum_before(sums.back());
    for (int warp = 0; warp < kSortingWarps; ++warp)
      counts_.store(thread + warp * kDigitValues, start + sums[warp]);
    builder_.barrier();
    for (int round = 0; round < rounds_; ++round)
      keys_.store(counts_.load(own_counts + digit_of(held[round], shift)) + earlier[round], held[round]);
    builder_.barrier();
    return {start, sums.back()};
  }

  /// The sum of an int32 over the threads before this one.
  [[nodiscard]] Val sum_before(Val count) const {
    return scan_across_threads({graph::Op::Add, DType::I32}, {&count, 1}, kDigitValues, scratch_)[0].before;
  }

 private:
  /// Of the threads that have one digit, the first adds them all to the warp's count of it.
  [[nodiscard]] Val count_in_warp(Val digit, Val own_counts) const {
    const auto count_bits = [&](Val bits) {
      return convert(builder_.emit({Opcode::CountBits, bits.type(), {bits.id(), kNone, kNone}}), DType::I32);
    };
    const Val peers = builder_.emit({Opcode::Match, {DType::U32, 1}, {digit.id(), kNone, kNone}});
    const Val lane = convert(builder_.thread() & (kWarpSize - 1), DType::U32);
    const Val ahead = count_bits(peers & ((1 << lane) - 1));
    const Val seen = counts_.load(own_counts + digit, 1, eq(ahead, 0));
    counts_.store(own_counts + digit, seen + count_bits(peers), eq(ahead, 0));
    builder_.barrier();
    return receive(seen, count_bits(~peers & (peers - 1))) + ahead;
  }

  Builder& builder_;
  Arena& scratch_;
  int rounds_;
  Cells keys_;
  Cells counts_;  ///< For each warp and each value of the digit.
};

class UpdateSorter {
 public:
  UpdateSorter(Context& context, const schedule::Scatter& scatter)
      : context_(context),
        scatter_(scatter),
        count_(context.section.volume(scatter.updates)),
        varies_(scatter.updates.meets(context.numbers.varying_axes())),
        place_bits_(bits_to_count(coarsened(scatter.places, kDigitValues))),
        passes_(static_cast<int>(ceil_div(place_bits_, kDigitBits))),
        format_(choose_format()) {
    check(context.target.team_size == kDigitValues, "a sort needs a thread for each value of a digit");
  }

  Keys run() {
    const Length turns = context_.section.volume(scatter_.turns);
    if (turns * size_of(format_.dtype) <= kSortedBytes) {
      const Length lines = context_.section.volume(scatter_.updates - scatter_.turns);
      return sort_whole_lines(smaller(lines, larger(1, kKeysOfShortLines / turns)) * turns);
    }

    // Each task reads the counts of all the others. With this stretch that is at most 4 loads for each key.
    const std::int64_t planned = coarsened(count_, 1);
    const auto balanced = static_cast<std::int64_t>(8 * std::sqrt(static_cast<double>(planned)));
    stretch_ = number(round_up(std::max(balanced, planned / kMaxSortingTasks), kSharedTileKeys));
    tasks_ = number(ceil_div(count_, stretch_.value));
    counts_ = allocate(DType::I32, tasks_.value * kDigitValues);
    const std::array arrays{new_keys(), passes_ > 1 ? new_keys() : format_};
    for (int pass = 0; pass < passes_; ++pass) {
      const Keys* const source = pass == 0 ? nullptr : &arrays[(pass - 1) % 2];
      count_digits(pass, source);
      move_keys(pass, source, arrays[pass % 2]);
    }
    return arrays[(passes_ - 1) % 2];
  }

 private:
  /// A key's number gets all the bits that its place leaves, whatever the count.
  Keys choose_format() {
    const bool is_narrow = place_bits_ < 32 && count_ <= std::int64_t{1} << (32 - place_bits_);
    return {is_narrow ? DType::U32 : DType::U64, number(count_),
            number(is_narrow ? 32 - place_bits_ : std::min(31, 64 - place_bits_))};
  }

  Number number(Length value) { return context_.numbers.make(value, varies_); }
  Number allocate(DType dtype, Length count) {
    return number(context_.workspace.take(count * size_of(dtype)) / size_of(dtype));
  }
  Keys new_keys() {
    return {format_.dtype, format_.count, format_.number_bits, allocate(format_.dtype, count_)};
  }

  [[nodiscard]] Val shift_of(Val pass) const {
    return format_.number_bits.in(pass.builder()) + pass * kDigitBits;
  }

  /// The keys at `ranks` past `first`: those of `source`, or without one those of the updates with these
  /// numbers. From `end` on they have every bit set, and so stay last.
  std::vector<Val> read_keys(ScatterNest& nest, const Keys* source, Val first, const std::vector<Val>& ranks,
                             Val end) const {
    std::vector<Val> keys;
    keys.reserve(ranks.size());
    for (const Val rank : ranks)
      keys.push_back(source != nullptr ? source->load(first + rank)
                                       : convert(min(first + rank, end - 1), DType::U32));
    if (source == nullptr) {
      const Tile tile(nest.cursor, {}, {});
      const std::vector<Val> places = scatter_.place == kernel::kNoExpr
                                          ? std::vector(keys.size(), nest.builder.index(0))
                                          : Updates(nest, scatter_, tile, keys).values(scatter_.place);
      for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = format_.make(places[i], keys[i]);
    }
    for (std::size_t i = 0; i < keys.size(); ++i)
      keys[i] = select(first + ranks[i] < end, keys[i], ~nest.builder.constant(format_.dtype, 0));
    return keys;
  }

  /// Where the keys of the running task begin and end.
  [[nodiscard]] std::pair<Val, Val> own_stretch(Builder& builder) const {
    const Val length = as_int32(stretch_, builder);
    const Val begin = convert(builder.task_begin(), DType::I32) * length;
    return {begin, min(begin + length, as_int32(format_.count, builder))};
  }

  /// Each task makes all the passes over its `stretch` of keys, which is a whole number of lines.
  Keys sort_whole_lines(Length stretch) {
    const Keys sorted = new_keys();
    stretch_ = number(stretch);
    ScatterNest nest(context_);
    Builder& builder = nest.builder;
    const std::int64_t size = ceil_power_within(coarsened(stretch, 2 * kDigitValues), kDigitValues,
                                                kSortedBytes / size_of(sorted.dtype));
    const TileSorter sorter(nest, sorted.dtype, size);
    const std::vector<Val> ranks = sorter.ranks();
    const auto [begin, end] = own_stretch(builder);

    std::vector<Val> held = read_keys(nest, nullptr, begin, ranks, end);
    std::vector<Val> variables;
    variables.reserve(held.size());
    for (const Val key : held) variables.push_back(builder.variable(key));
    builder.loop(builder.index(0), builder.index(passes_), 1, [&](Val pass) {
      for (std::size_t i = 0; i < held.size(); ++i) held[i] = builder.read(variables[i]);
      sorter.sort(held, shift_of(pass));
      for (std::size_t i = 0; i < held.size(); ++i)
        builder.assign(variables[i], sorter.keys().load(ranks[i]));
    });
    for (std::size_t i = 0; i < held.size(); ++i)
      sorted.store(begin + ranks[i], builder.read(variables[i]), begin + ranks[i] < end);
    nest.finish(ceil_div(count_, stretch), count_ * passes_);
    return sorted;
  }

  /// Runs `body` on the first rank of each tile of the running task.
  void for_each_tile(Builder& builder, const std::function<void(Val first, Val end)>& body) const {
    const std::pair<Val, Val> stretch = own_stretch(builder);
    builder.loop(convert(stretch.first, DType::I64), convert(stretch.second, DType::I64), kSharedTileKeys,
                 [&](Val first) { body(convert(first, DType::I32), stretch.second); });
  }

  /// The place in the workspace of how many keys of `task` have this thread's digit.
  [[nodiscard]] Val count_at(Val task) const {
    Builder& builder = task.builder();
    return counts_.in(builder) + convert(builder.thread(), DType::I64) + task * kDigitValues;
  }

  void count_digits(int pass, const Keys* source) {
    ScatterNest nest(context_);
    Builder& builder = nest.builder;
    const Cells counts(builder, nest.scratch, DType::I32, kDigitValues);
    std::vector<Val> ranks;
    for (int rank = 0; rank < kSharedTileKeys; rank += kDigitValues) ranks.push_back(builder.thread() + rank);
    counts.store(builder.thread(), builder.constant(DType::I32, 0));
    builder.barrier();
    for_each_tile(builder, [&](Val first, Val end) {
      const std::vector<Val> keys = read_keys(nest, source, first, ranks, end);
      for (std::size_t i = 0; i < keys.size(); ++i) {
        counts.combine(graph::Op::Add, digit_of(keys[i], shift_of(builder.index(pass))),
                       builder.constant(DType::I32, 1), first + ranks[i] < end);
      }
    });
    builder.barrier();
    builder.store(kWorkspace, count_at(builder.task_begin()), counts.load(builder.thread()));
    nest.finish(tasks_.value, count_);
  }

  /// The rank that the running task's first key with this thread's digit will have.
  [[nodiscard]] Val first_destination(Builder& builder, const TileSorter& sorter) const {
    constexpr int kLoadsInFlight = 16;
    const Val tasks = tasks_.in(builder);
    const Val in_all = builder.variable(builder.constant(DType::I32, 0));
    const Val in_earlier = builder.variable(builder.constant(DType::I32, 0));
    builder.loop(builder.index(0), tasks, kLoadsInFlight, [&](Val first) {
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const Val task = first + i;
        const Val count = builder.load({DType::I32, 1}, kWorkspace, count_at(task), task < tasks, kReadOnly);
        builder.assign(in_all, builder.read(in_all) + count);
        builder.assign(in_earlier, builder.read(in_earlier) + select(task < builder.task_begin(), count, 0));
      }
    });
    return sorter.sum_before(builder.read(in_all)) + builder.read(in_earlier);
  }

  /// Sorts each tile in scratch memory first, so that neighbouring threads write neighbouring keys.
  void move_keys(int pass, const Keys* source, const Keys& sorted) {
    ScatterNest nest(context_);
    Builder& builder = nest.builder;
    const TileSorter sorter(nest, sorted.dtype, kSharedTileKeys);
    const Cells distances(builder, nest.scratch, DType::I32, kDigitValues);
    const std::vector<Val> ranks = sorter.ranks();
    const Val shift = shift_of(builder.index(pass));
    const Val destination = builder.variable(first_destination(builder, sorter));
    for_each_tile(builder, [&](Val first, Val end) {
      const TileSorter::Bucket bucket = sorter.sort(read_keys(nest, source, first, ranks, end), shift);
      distances.store(builder.thread(), builder.read(destination) - bucket.start);
      builder.assign(destination, builder.read(destination) + bucket.count);
      builder.barrier();
      for (const Val rank : ranks) {
        const Val key = sorter.keys().load(rank);
        sorted.store(distances.load(digit_of(key, shift)) + rank, key, first + rank < end);
      }
    });
    nest.finish(tasks_.value, 2 * count_);
  }

  Context& context_;
  const schedule::Scatter& scatter_;
  Length count_;
  bool varies_;
  int place_bits_;
  int passes_;
  Keys format_;     ///< Like every array of keys, but for its start.
  Number stretch_;  ///< The keys that one task takes.
  Number tasks_;
  Number counts_;
};

}  // namespace

Val Keys::load(Val rank) const {
  Builder& builder = rank.builder();
  const Val nearest = convert(max(min(rank, as_int32(count, builder) - 1), 0), DType::I64);
  return builder.load({dtype, 1}, kWorkspace, start.in(builder) + nearest, {}, kReadOnly);
}

void Keys::store(Val rank, Val key, Val mask) const {
  Builder& builder = rank.builder();
  builder.store(kWorkspace, start.in(builder) + convert(rank, DType::I64), key, mask);
}

Val Keys::make(Val place, Val number) const {
  return convert(place, dtype) << convert(number_bits.in(place.builder()), dtype) | convert(number, dtype);
}

Val Keys::place(Val key) const {
  return convert(key >> convert(number_bits.in(key.builder()), dtype), DType::I64);
}

Val Keys::number(Val key) const {
  return convert(key, DType::U32) & ((1 << convert(number_bits.in(key.builder()), DType::U32)) - 1);
}

Keys sort_updates(Context& context, const schedule::Scatter& scatter) {
  return UpdateSorter(context, scatter).run();
}

}  // namespace frit::loop
