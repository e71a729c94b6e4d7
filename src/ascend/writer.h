#pragma once

// Writes MLIR as text, one op a line, and keeps count of the on-chip memory that the ops need. Values are
// their names, such as "%12". An op's operands are found by reading its text.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace frit::ascend {

using Name = std::string;

/// What an op asks of the unified buffer.
struct Footprint {
  std::int64_t result = 0;
  std::int64_t scratch = 0;  ///< Only while the op runs.
  bool is_view = false;      ///< The result lies in its operands' memory.
};

/// A tensor that a loop carries, or that a branch gives.
struct Carried {
  Name name;
  std::string type;
  std::int64_t bytes = 0;
};

/// A scalar of MLIR's type `index`: a number, or else the value `name`.
struct Offset {
  std::int64_t number = 0;
  Name name{};

  [[nodiscard]] bool is_known() const { return name.empty(); }
};

/// The name under which the body of a loop over tasks finds its task's number.
inline constexpr const char* kTask = "%task";

class Writer {
 public:
  using Names = std::vector<Name>;

  /// An op without effects. An equal one in scope is reused, and one that nothing uses is dropped.
  Name value(const std::string& op, Footprint footprint = {});
  /// An op that is neither shared nor dropped, with or without a result.
  Name unique(const std::string& op);
  void effect(const std::string& op);
  /// Counts a buffer that a copy engine fills or drains. There are two of it, so that the copy for one tile
  /// overlaps the arithmetic on another. The op that computes `tile`, if one is named, writes there.
  void count_transfer(std::int64_t bytes, const Name& tile = {});
  /// Says that no op will run on a vector core, so that none needs the unified buffer.
  void waive_count() { is_counted_ = false; }

  [[nodiscard]] Name name(const Offset& offset);
  /// `a + b * factor`.
  Offset add(const Offset& a, const Offset& b, std::int64_t factor = 1);
  /// `a` must not be negative.
  Offset quotient(const Offset& a, std::int64_t divisor);
  Offset remainder(const Offset& a, std::int64_t divisor);
  Offset at_most(const Offset& a, std::int64_t limit);

  /// Runs `body` at 0, `step` and so on below `end`. It takes and returns the carried values.
  Names loop(const Offset& end, std::int64_t step, const std::vector<Carried>& carried,
             const std::function<Names(const Offset&, const Names&)>& body);
  /// What `body` returns if the i1 `condition` is set, and else `otherwise`.
  Names branch(const Name& condition, const std::vector<Carried>& otherwise,
               const std::function<Names()>& body);

  struct Text {
    std::string lines;
    /// An upper estimate of the unified buffer that the vendor's planner needs for them.
    std::int64_t bytes = 0;
  };
  [[nodiscard]] Text finish() const;

 private:
  enum class Kind : std::uint8_t { Pure, Effect, Open, Close };

  /// Line n defines the name "%n".
  struct Line {
    std::string op;
    Kind kind;
    Footprint footprint;
    int depth;
    std::vector<int> operands;
    bool varies;     ///< Whether it can differ between tasks.
    int opener = 0;  ///< The line that opens its region, or the one that it closes.
  };

  Name append(std::string op, Kind kind, Footprint footprint = {});
  Name arithmetic(const char* op, const Offset& a, const Offset& b);
  /// Opens a region whose results are like `results`, runs `body` in it, and yields what that returns.
  Names region(const std::string& header, const std::vector<Carried>& results,
               const std::function<Names()>& body, const std::string& footer);
  [[nodiscard]] std::int64_t peak_bytes(const std::vector<bool>& is_used) const;

  std::vector<Line> lines_;
  std::vector<int> open_;
  std::vector<std::unordered_map<std::string, Name>> shared_{1};
  std::int64_t transfers_ = 0;
  bool is_counted_ = true;
};

}  // namespace frit::ascend
