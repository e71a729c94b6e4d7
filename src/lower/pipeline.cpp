#include "lower/pipeline.h"

#include "length/estimate.h"

#include <vector>

namespace frit::loop {

void run_pipeline(Cursor& cursor, std::span<const schedule::Loop> loops, const PipelineStage& copy,
                  const PipelineStage& use) {
  Builder& builder = cursor.builder();
  const std::int64_t ahead = loops[0].ahead;
  // Unsigned, and narrow if they fit, since such divisions take less work.
  Estimate most = 1;
  for (const schedule::Loop& loop : loops) most *= cursor[loop.axis].limit + loop.by;
  const DType dtype = most < INT32_MAX ? DType::U32 : DType::U64;
  std::vector<Val> counts;
  Val trips = builder.constant(dtype, 1);
  for (const schedule::Loop& loop : loops) {
    const std::int64_t by = loop.by;
    counts.push_back(convert(cursor[loop.axis].length + (by - 1), dtype) / by);
    trips = trips * counts.back();
  }
  trips = convert(trips, DType::I64);

  // Enters the loops from the innermost, number `depth - 1`, outwards.
  const std::function<void(std::size_t, Val, const std::function<void()>&)> enter =
      [&](std::size_t depth, Val trip, const std::function<void()>& body) {
        if (depth == 0) return body();
        const schedule::Loop& loop = loops[depth - 1];
        const Val piece = convert(depth == 1 ? trip : trip % counts[depth - 1], DType::I64);
        cursor.with(loop.axis, cursor.piece(loop.axis, piece * std::int64_t{loop.by}, loop.by),
                    [&] { enter(depth - 1, trip / counts[depth - 1], body); });
      };
  const auto run = [&](Val trip, const PipelineStage& stage) {
    const Val number = convert(trip, dtype);
    enter(loops.size(), number, [&] { stage(convert(number % (ahead + 1), DType::I64)); });
  };
  // A trip that does not exist leaves an empty group, so that the count of those under way stays right.
  const auto start = [&](Val trip) {
    builder.when(trip < trips, [&] { run(trip, copy); });
    builder.emit({Opcode::GroupCopies});
  };

  builder.loop(builder.index(0), builder.index(ahead), 1, start);
  builder.loop(builder.index(0), trips, 1, [&](Val trip) {
    builder.emit({.opcode = Opcode::AwaitCopies, .imm = ahead - 1});
    builder.barrier();
    start(trip + ahead);
    run(trip, use);
  });
  builder.barrier();
}

}  // namespace frit::loop
