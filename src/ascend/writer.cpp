#include "ascend/writer.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "support/format.h"

namespace frit::ascend {
namespace {

/// The numbers of the values that an op mentions. A loop's own variables, such as "%i12", have none.
std::vector<int> numbers_in(const std::string& op) {
  std::vector<int> numbers;
  for (std::size_t at = op.find('%'); at != std::string::npos; at = op.find('%', at + 1)) {
    int number = 0;
    if (std::from_chars(&op[at + 1], op.data() + op.size(), number).ec == std::errc{})
      numbers.push_back(number);
  }
  return numbers;
}

std::string types_of(const std::vector<Carried>& values) {
  return join(values, ", ", [](const Carried& value) { return value.type; });
}

}  // namespace

Name Writer::append(std::string op, Kind kind, Footprint footprint) {
  std::vector<int> operands = numbers_in(op);
  const bool varies = kind != Kind::Pure || op.find("%i") != std::string::npos ||
                      op.find(kTask) != std::string::npos ||
                      std::ranges::any_of(operands, [&](int operand) { return lines_[operand].varies; });
  lines_.push_back({std::move(op), kind, footprint, static_cast<int>(open_.size()), std::move(operands),
                    varies, open_.empty() ? -1 : open_.back()});
  return text("%{}", lines_.size() - 1);
}

Name Writer::value(const std::string& op, Footprint footprint) {
  for (const auto& scope : shared_) {
    const auto found = scope.find(op);
    if (found == scope.end()) continue;
    std::int64_t& bytes = lines_[numbers_in(found->second)[0]].footprint.result;
    bytes = std::max(bytes, footprint.result);
    return found->second;
  }
  Name result = append(op, Kind::Pure, footprint);
  lines_.back().op = result + " = " + op;
  return shared_.back()[op] = result;
}

Name Writer::unique(const std::string& op) {
  Name result = append(op, Kind::Effect);
  lines_.back().op = result + " = " + op;
  return result;
}

void Writer::effect(const std::string& op) { append(op, Kind::Effect); }

void Writer::count_transfer(std::int64_t bytes, const Name& tile) {
  for (const int line : numbers_in(tile)) {
    if (lines_[line].kind == Kind::Pure)
      bytes = std::max(bytes, std::exchange(lines_[line].footprint.result, 0));
  }
  transfers_ += 2 * bytes;
}

Name Writer::name(const Offset& offset) {
  return offset.is_known() ? value(text("arith.constant {} : index", offset.number)) : offset.name;
}

Name Writer::arithmetic(const char* op, const Offset& a, const Offset& b) {
  const Name left = name(a);
  return value(text("arith.{} {}, {} : index", op, left, name(b)));
}

Offset Writer::add(const Offset& a, const Offset& b, std::int64_t factor) {
  Offset term = b;
  if (b.is_known() || factor == 0) {
    term = {b.number * factor};
  } else if (factor == -1) {
    return {0, arithmetic("subi", a, b)};
  } else if (factor != 1) {
    term = {0, arithmetic("muli", b, {factor})};
  }
  if (a.is_known() && term.is_known()) return {a.number + term.number};
  if (a.is_known() && a.number == 0) return term;
  return term.is_known() && term.number == 0 ? a : Offset{0, arithmetic("addi", a, term)};
}

Offset Writer::quotient(const Offset& a, std::int64_t divisor) {
  if (a.is_known()) return {a.number / divisor};
  return divisor == 1 ? a : Offset{0, arithmetic("divsi", a, {divisor})};
}

Offset Writer::remainder(const Offset& a, std::int64_t divisor) {
  return a.is_known() || divisor == 1 ? Offset{a.number % divisor}
                                      : Offset{0, arithmetic("remsi", a, {divisor})};
}

Offset Writer::at_most(const Offset& a, std::int64_t limit) {
  return a.is_known() ? Offset{std::min(a.number, limit)} : Offset{0, arithmetic("minsi", a, {limit})};
}

Writer::Names Writer::region(const std::string& header, const std::vector<Carried>& results,
                             const std::function<Names()>& body, const std::string& footer) {
  std::int64_t bytes = 0;
  for (const Carried& result : results) bytes += result.bytes;
  // The vendor's compiler may give the results one buffer outside the region and another inside.
  const Name whole = append(header, Kind::Open, {.result = 2 * bytes});
  if (!results.empty()) lines_.back().op = text("{}:{} = {}", whole, results.size(), header);
  open_.push_back(static_cast<int>(lines_.size()) - 1);
  shared_.emplace_back();
  const Names yielded = body();
  if (!results.empty()) effect(text("scf.yield {} : {}", join(yielded, ", "), types_of(results)));
  append(footer, Kind::Close);
  --lines_.back().depth;
  shared_.pop_back();
  open_.pop_back();
  Names names;
  for (std::size_t i = 0; i < results.size(); ++i) names.push_back(text("{}#{}", whole, i));
  return names;
}

Writer::Names Writer::loop(const Offset& end, std::int64_t step, const std::vector<Carried>& carried,
                           const std::function<Names(const Offset&, const Names&)>& body) {
  const Names bounds{name({0}), name(end), name({step})};
  const Name counter = text("%i{}", lines_.size());
  std::string header = text("scf.for {} = {} to {} step {}", counter, bounds[0], bounds[1], bounds[2]);
  Names arguments;
  for (const Carried& value : carried) {
    arguments.push_back(text("{}_{}", counter, arguments.size()));
    header += text("{}{} = {}", arguments.size() == 1 ? " iter_args(" : ", ", arguments.back(), value.name);
  }
  if (!carried.empty()) header += text(") -> ({})", types_of(carried));
  return region(header + " {", carried, [&] { return body({0, counter}, arguments); }, "}");
}

Writer::Names Writer::branch(const Name& condition, const std::vector<Carried>& otherwise,
                             const std::function<Names()>& body) {
  if (otherwise.empty()) return region(text("scf.if {} {{", condition), {}, body, "}");
  const std::string values = join(otherwise, ", ", [](const Carried& value) { return value.name; });
  return region(text("scf.if {} -> ({}) {{", condition, types_of(otherwise)), otherwise, body,
                text("}} else {{ scf.yield {} : {} }}", values, types_of(otherwise)));
}

std::int64_t Writer::peak_bytes(const std::vector<bool>& is_used) const {
  const int count = static_cast<int>(lines_.size());
  std::vector<int> closers(count, count - 1);
  for (int at = 0; at < count; ++at) {
    if (lines_[at].kind == Kind::Close) closers[lines_[at].opener] = at;
  }
  // A value lives until its last use, or to the end of a region that uses it. One that is the same for every
  // task is computed before the first, and so lives throughout.
  std::vector<int> last(count);
  std::vector<bool> lasts(count);
  std::vector<std::int64_t> changes(count + 1);
  for (int at = count - 1; at >= 0; --at) {
    if (!is_used[at]) continue;
    const Line& line = lines_[at];
    last[at] = std::max(last[at], line.kind == Kind::Open ? closers[at] : at);
    changes[lasts[at] ? 0 : at] += line.footprint.result;
    changes[lasts[at] ? count : last[at] + 1] -= line.footprint.result;
    changes[at] += line.footprint.scratch;
    changes[at + 1] -= line.footprint.scratch;
    for (const int operand : line.operands) {
      int until = line.footprint.is_view || line.kind == Kind::Open ? last[at] : at;
      for (int outer = line.opener; outer > operand; outer = lines_[outer].opener)
        until = std::max(until, closers[outer]);
      last[operand] = std::max(last[operand], until);
      if (!lines_[operand].varies && (line.varies || (line.footprint.is_view && lasts[at])))
        lasts[operand] = true;
    }
  }
  std::int64_t live = 0;
  std::int64_t peak = 0;
  for (const std::int64_t change : changes) peak = std::max(peak, live += change);
  // The planner leaves gaps between buffers, and does not keep the order of the ops.
  return peak + peak / 3;
}

Writer::Text Writer::finish() const {
  std::vector<bool> is_used(lines_.size());
  for (std::size_t at = lines_.size(); at-- > 0;) {
    if (lines_[at].kind != Kind::Pure) is_used[at] = true;
    if (!is_used[at]) continue;
    for (const int operand : lines_[at].operands) is_used[operand] = true;
  }
  Text result{{}, is_counted_ ? transfers_ + peak_bytes(is_used) : 0};
  for (std::size_t at = 0; at < lines_.size(); ++at) {
    if (is_used[at]) result.lines += std::string(4 + 2 * lines_[at].depth, ' ') + lines_[at].op + '\n';
  }
  return result;
}

}  // namespace frit::ascend
