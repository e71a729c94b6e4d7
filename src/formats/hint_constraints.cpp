// A hint's soft constraints: rows such as "[?1, 1, ?3] (%4096, /4)".

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <optional>

#include "formats/hint_loops.h"
#include "support/format.h"

namespace frit::formats {
namespace {

using schedule::HintLoop;

constexpr std::int64_t kMaxCount = 64;

struct Row {
  std::vector<std::optional<std::int64_t>> coefficients{};  ///< A free one is absent.
  std::int64_t unit = 1;
  std::int64_t period = 0;
};

class Scanner {
 public:
  explicit Scanner(std::string_view source) : source_(source), rest_(source) {}

  bool take(char wanted) {
    skip_spaces();
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  void expect(char wanted) {
    if (!take(wanted)) fail(text("'{}'", wanted));
  }
  void expect_end() {
    skip_spaces();
    if (!rest_.empty()) fail("the end");
  }
  std::optional<std::int64_t> number() {
    skip_spaces();
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc()) return std::nullopt;
    rest_.remove_prefix(end - rest_.begin());
    return value;
  }
  std::int64_t number_from(std::int64_t least) {
    const std::optional<std::int64_t> value = number();
    if (!value || *value < least) fail(least == 1 ? "a positive integer" : "an integer");
    return *value;
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t"))); }
  [[noreturn]] void fail(const std::string& wanted) const {
    throw ValueError(text("expected {} at character {} of {}", wanted, source_.size() - rest_.size() + 1,
                          in_quotes(source_)));
  }

  std::string_view source_;
  std::string_view rest_;
};

Row parse_row(std::string_view source) {
  Scanner scanner(source);
  Row row;
  scanner.expect('[');
  do {
    const bool is_free = scanner.take('?');
    if (is_free) scanner.number();
    row.coefficients.push_back(is_free ? std::nullopt : std::optional(scanner.number_from(INT64_MIN)));
  } while (scanner.take(','));
  scanner.expect(']');
  if (scanner.take('(')) {
    do {
      const bool is_remainder = scanner.take('%');
      if (!is_remainder) scanner.expect('/');
      (is_remainder ? row.period : row.unit) = scanner.number_from(1);
    } while (scanner.take(','));
    scanner.expect(')');
  }
  scanner.expect_end();
  return row;
}

int count_in(const Field& value) {
  if (!value.json().is_string()) return static_cast<int>(value.integer(0, kMaxCount));
  Scanner scanner(value.string());
  const std::int64_t count = scanner.number_from(0);
  scanner.expect_end();
  if (count > kMaxCount) throw ValueError(text("expected an integer from 0 to {}, not {}", kMaxCount, count));
  return static_cast<int>(count);
}

/// The variable that the row fixes, or -1.
int fixed_variable(const Row& row, int rank, int position) {
  int found = -1;
  for (int variable = 0; variable < rank; ++variable) {
    const std::int64_t coefficient = row.coefficients[variable].value_or(0);
    if (coefficient == 0) continue;
    if (coefficient != 1 || found >= 0)
      throw Unusable(text("loop {} scales or mixes its variables", position));
    found = variable;
  }
  return found;
}

HintStatement read_statement(const Field& constraint) {
  const std::vector<Field> meta = constraint["meta"].items();
  if (meta.size() != 2) throw ValueError("'meta' must hold the numbers of variables and of parameters");
  HintStatement statement{.rank = count_in(meta[0])};
  const int width = statement.rank + count_in(meta[1]) + 1;
  std::vector<Row> rows;
  for (const Field& source : constraint["coefficients"].items()) {
    rows.push_back(parse_row(source.string()));
    if (std::ssize(rows) > kMaxCount) throw ValueError(text("a statement has more than {} loops", kMaxCount));
    if (std::ssize(rows.back().coefficients) != width)
      throw ValueError(text("{} must have {} entries, as 'meta' says", in_quotes(source.string()), width));
  }

  std::vector<bool> is_taken(statement.rank);
  for (int position = 0; position < std::ssize(rows); ++position) {
    if (const int variable = fixed_variable(rows[position], statement.rank, position); variable >= 0)
      is_taken[variable] = true;
  }
  for (const Row& row : rows) {
    const int position = statement.rows++;
    int variable = fixed_variable(row, statement.rank, position);
    // A free row gets the first variable that it allows and that no other has.
    for (int free = 0; variable < 0 && free < statement.rank; ++free) {
      if (!row.coefficients[free] && !is_taken[free]) variable = free;
    }
    if (variable < 0) continue;
    is_taken[variable] = true;
    statement.loops.push_back({position, variable, row.unit, row.period});
  }
  return statement;
}

}  // namespace

HintStatements read_soft_constraints(const Field& constraints) {
  HintStatements statements;
  for (const Field& constraint : constraints.items())
    statements[constraint["statement"].string()] = read_statement(constraint);
  return statements;
}

}  // namespace frit::formats
