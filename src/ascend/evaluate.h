#pragma once

// Computes a section's expressions on the present tile, each at most once.

#include <map>
#include <set>
#include <vector>

#include "ascend/arithmetic.h"
#include "ascend/lower.h"
#include "ascend/reductions.h"
#include "ascend/transfers.h"

namespace frit::ascend {

/// Where the results of a reduction wait for a later nest: an array of the workspace for each of their parts.
struct Waiting {
  std::vector<Array> arrays{};
  kernel::IndexId index = kernel::kNoIndex;
  std::int64_t pieces = 1;  ///< If there are several, they lie along the axis after the section's last.
};

/// What the nests of a section share.
struct Context {
  const kernel::Section& section;
  const Target& target;
  std::vector<kernel::AxisId> order;  ///< The slowest axis first, which is that of the pieces.
  kernel::IndexPool indices;          ///< The section's, and those of the workspace.
  loop::Lowered lowered{};
  std::map<kernel::ExprId, Waiting> waiting{};
  std::set<kernel::ExprId> read_later{};  ///< Has the reductions that a nest other than their own reads...
  std::set<kernel::ExprId> combined{};    ///< ...and those that one finishes from pieces, if only from one.

  /// A new array in the workspace.
  Array reserve(DType dtype, std::int64_t elements);
};

class Evaluator {
 public:
  /// Adds to the arrays and the checks of `code`. `units` has the `Span::unit` of each axis.
  Evaluator(Context& context, Writer& writer, NestCode& code, const std::vector<std::int64_t>& units);

  [[nodiscard]] const Spans& spans() const { return scopes_.back().spans; }
  /// Runs `body` with other spans. What it computes is forgotten afterwards.
  void within(Spans spans, const std::function<void()>& body);

  Typed value(kernel::ExprId id);
  /// Makes a reduction's result known to the expressions that follow.
  void define(kernel::ExprId id, const Typed& result) { scopes_.back().values.insert_or_assign(id, result); }
  /// The same for a result of which any part can be had. `part` gives that for the present spans.
  void define_parts(kernel::ExprId id, std::function<Typed()> part) {
    scopes_.back().parts.insert_or_assign(id, std::move(part));
  }
  /// The index at each point of the tile, as an int64.
  Typed position(kernel::IndexId id);

  /// Call this at the start of a task, for each index that the nest checks.
  void start_check(kernel::ExprId checked);

  Access access(const kernel::Expr& expr);
  Access access(const Array& array, kernel::IndexId index);
  Typed load(const Access& access, DType dtype);
  void store(const Access& access, const Typed& value);

  Tiles tiles;
  Arithmetic arithmetic;
  Transfers transfers;

 private:
  struct Scope {
    Spans spans;
    std::map<kernel::ExprId, Typed> values{};
    std::map<kernel::ExprId, std::function<Typed()>> parts{};
  };

  Typed compute(kernel::ExprId id);
  Typed checked(kernel::ExprId id, const Typed& given);
  void record(kernel::ExprId checked, const Typed& index);
  Offset look_up(kernel::ExprId id, const Spans& at);
  [[nodiscard]] std::optional<Typed> known(kernel::ExprId id) const;

  Context& context_;
  const kernel::Section& section_;
  NestCode& code_;
  std::map<kernel::ExprId, std::size_t> checks_;  ///< Places among those of `code_`.
  std::vector<Scope> scopes_;
};

}  // namespace frit::ascend
