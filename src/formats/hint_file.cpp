#include "formats/hint_file.h"

#include <algorithm>
#include <array>
#include <functional>
#include <nlohmann/json.hpp>

#include "formats/hint_loops.h"
#include "support/format.h"

namespace frit::formats {
namespace {

using schedule::HintLoop;

constexpr std::int64_t kIslBudget = 1'000'000;

class Reader {
 public:
  explicit Reader(const Field& root) : root_(root) {}

  schedule::Hint run() && {
    HintStatements domains =
        attempt("domain", [&](const Field& value) { return read_domain(context_, value); });
    domains.merge(attempt("pattern", [&](const Field& value) { return read_pattern(context_, value); }));
    // In AKG's order of precedence.
    consider("tree", [&](const Field& value) { return read_tree(context_, value); }, domains);
    consider("soft constraints", read_soft_constraints, domains);
    consider("schedule", [&](const Field& value) { return read_schedule(context_, value); }, domains);
    if (hint_.source.empty())
      note("not applied: it has no 'tree', 'soft constraints' or 'schedule' that can be used");
    for (const Field& member : root_.members()) {
      if (!member.json().is_null()) read_other(member);
    }
    return std::move(hint_);
  }

 private:
  using Read = std::function<HintStatements(const Field&)>;

  void note(const std::string& what) { hint_.notes.push_back("hint: " + what); }
  void decline(std::string_view key, std::string_view why) {
    note(text("{} not applied: {}", in_quotes(key), why));
  }

  HintStatements attempt(const char* key, const Read& read) {
    const std::optional<Field> value = root_.find(key);
    if (!value) return {};
    try {
      return in_context(in_quotes(key), [&] { return read(*value); });
    } catch (const Unusable& unusable) {
      decline(key, unusable.what());
      return {};
    } catch (const isl::Failure& failure) {
      throw ValueError(text("{}: {}", in_quotes(key), failure.what()));
    }
  }

  void consider(const char* key, const Read& read, const HintStatements& domains) {
    const HintStatements statements = attempt(key, read);
    if (statements.empty()) return;
    if (!hint_.source.empty()) return decline(key, text("'{}' comes first", hint_.source));
    // A reduction's statements are one that clears the result and one, with more loops, that adds to it.
    const auto& [name, main] = *std::max_element(
        statements.begin(), statements.end(),
        [](const auto& a, const auto& b) { return a.second.loops.size() < b.second.loops.size(); });
    if (main.loops.empty()) return decline(key, "it has no loops");
    hint_.source = key;
    hint_.rank = main.rank;
    hint_.loops = main.loops;
    hint_.extents = main.extents;
    if (const auto domain = domains.find(name); domain != domains.end() && main.extents.empty()) {
      hint_.extents = domain->second.extents;
      if (domain->second.rank != main.rank)
        throw ValueError(text("{} has {} variables in {}, and {} in its domain", in_quotes(name), main.rank,
                              in_quotes(key), domain->second.rank));
    }

    const auto same = [](const HintLoop& a, const HintLoop& b) {
      return a.variable == b.variable && a.unit == b.unit && a.period == b.period;
    };
    for (const auto& [other, statement] : statements) {
      if (!std::equal(statement.loops.begin(), statement.loops.end(), main.loops.begin(), main.loops.end(),
                      same))
        note(text("the loops of {} not applied: the stages of a kernel share those of {}", in_quotes(other),
                  in_quotes(name)));
    }
    if (statements.size() > 1 && main.rows > std::ssize(main.loops))
      note(
          "the order of the statements not applied: a pass computes them together, each after what it reads");
  }

  void map_loops(const Field& positions, HintLoop::Mapping mapping) {
    const std::string key = text("gpu.{}", positions.key());
    for (const Field& item : positions.items()) {
      // Later files give a list for each dimension of the grid.
      if (item.json().is_array()) {
        map_loops(item, mapping);
        continue;
      }
      const std::int64_t position = item.integer(0, INT32_MAX);
      const auto loop = std::find_if(hint_.loops.begin(), hint_.loops.end(),
                                     [&](const HintLoop& l) { return l.position == position; });
      if (loop == hint_.loops.end()) {
        decline(key, text("there is no loop at position {}", position));
      } else if (loop->mapping != HintLoop::Mapping::None && loop->mapping != mapping) {
        decline(key, text("loop {} is mapped already", position));
      } else {
        loop->mapping = mapping;
      }
    }
  }

  void read_gpu(const Field& member) {
    const std::string key(member.key());
    if (key == "blocks") return map_loops(member, HintLoop::Mapping::Block);
    if (key == "threads") return map_loops(member, HintLoop::Mapping::Thread);
    if (key == "swizzle") return map_loops(member, HintLoop::Mapping::Vector);
    if (key == "compiler flags")
      return decline("gpu." + key, "a hint never changes rounding; fast_math=True does");
    decline("gpu." + key,
            key == "automap" ? "frit always maps what the hint leaves open" : "frit does not know it");
  }

  void read_other(const Field& member) {
    const std::string key(member.key());
    if (key == "gpu") {
      for (const Field& part : member.members()) {
        if (!part.json().is_null()) read_gpu(part);
      }
    } else if (key == "operator") {
      decline(key, "a hint is for the function that it is given to, whatever its name");
    } else if (key == "disable") {
      decline(key, "those passes are AKG's; frit adds no tiles or copies to a hint's loops");
    } else if (key == "check schedule") {
      if (!member.boolean()) decline(key, "dependences are always checked");
    } else if (key == "attrs" || key == "verbosity") {
      decline(key, "it sets options of AKG");
    } else {
      constexpr std::array kRead{"name", "domain", "pattern", "tree", "soft constraints", "schedule"};
      if (std::find(kRead.begin(), kRead.end(), key) == kRead.end()) decline(key, "frit does not know it");
    }
  }

  const Field root_;
  const isl::Context context_{kIslBudget};
  schedule::Hint hint_;
};

}  // namespace

schedule::Hint parse_hint(std::string_view json) {
  const std::shared_ptr<const Json> tree = parse_json(json, NonFinite::AsStrings);
  const Field root(*tree);
  if (root.find("op_desc")) throw ValueError("it is a composite kernel, not a hint");
  return Reader(root).run();
}

}  // namespace frit::formats
