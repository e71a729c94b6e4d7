#pragma once

// What the functions of a scatter by atomics or by sorting share. Neither keeps any value.

#include <span>
#include <vector>

#include "lower/evaluate.h"
#include "lower/nest.h"
#include "schedule/sequence.h"

namespace frit::loop {

/// One function, while it is being written.
struct ScatterNest {
  explicit ScatterNest(Context& shared);

  /// Adds the function to `context.lowered`. It makes about `points` accesses.
  void finish(Length tasks, Length points);

  Context& context;
  Builder builder;
  Cursor cursor;
  Sources sources;
  Arena scratch{kScratch};
};

/// Some of a scatter's updates, which are known by their numbers only at run time. The numbers count through
/// the turns of one line, and then through those of the next.
class Updates {
 public:
  /// `tile` lies along the scatter's row, and has one point. `numbers` are U32.
  Updates(ScatterNest& nest, const schedule::Scatter& scatter, const Tile& tile, std::vector<Val> numbers);

  /// Gives the updates' places, so that their indices are not read.
  void set_places(std::span<const Val> places);
  /// The value of `root` in each update. Each expression under it is generated for all the updates in turn,
  /// so that their loads are in flight together.
  [[nodiscard]] std::vector<Val> values(ExprId root);
  /// Calls `use` with the evaluator of one update, while the cursor stands there.
  void visit(std::size_t update, const std::function<void(Evaluator&)>& use);

 private:
  ScatterNest& nest_;
  ExprId place_;
  bool has_places_ = false;
  std::vector<AxisId> axes_;  ///< The fastest first.
  std::vector<Val> numbers_;
  std::vector<Evaluator> evaluators_;
};

}  // namespace frit::loop
