#include "schedule/isl/model.h"

#include <algorithm>
#include <map>
#include <set>

#include "support/format.h"

namespace frit::schedule {
namespace {

using isl::Ref;
using kernel::Atom;

/// An index in isl's notation. Each value that is known only at run time becomes a variable in `unknowns`,
/// beside its bound.
std::string spell(const Section& section, kernel::IndexId id, char letter,
                  std::map<ExprId, std::int64_t>& unknowns) {
  const kernel::Index& index = section.index(id);
  std::string sum = text("{}", index.constant);
  for (const auto& [atom, coefficient] : index.terms) {
    std::string factor = text("{}{}", atom.kind == Atom::Kind::Axis ? letter : 'v', atom.operand);
    if (atom.kind == Atom::Kind::Value) unknowns[atom.operand] = atom.number;
    if (atom.divides()) {
      const std::string dividend = spell(section, atom.operand, letter, unknowns);
      factor = atom.kind == Atom::Kind::Quotient ? text("floor(({})/{})", dividend, atom.number)
                                                 : text("(({}) mod {})", dividend, atom.number);
    }
    sum += text(" {} {}*{}", coefficient < 0 ? '-' : '+', std::abs(coefficient), factor);
  }
  return sum;
}

std::string agreement(AxisSet axes) {
  return "true" + join(axes, "", [](AxisId axis) { return text(" and a{0} = b{0}", axis); });
}

/// The ready-made values that a statement reads.
std::set<ExprId> reads_of(const Section& section, const Statement& statement) {
  std::set<ExprId> reads;
  const std::set<ExprId> at_hand(statement.body.begin(), statement.body.end());
  std::set<ExprId> combined;
  for (const Step& step : statement.steps) {
    if (step.combines) combined.insert(step.expr);
  }
  for (const ExprId id : statement.body) {
    if (combined.contains(id)) continue;
    for (const ExprId operand : section.operands(id)) {
      if (!at_hand.contains(operand) ||
          (section[operand].kind == ExprKind::Reduce && !combined.contains(operand)))
        reads.insert(operand);
    }
  }
  reads.merge(combined);
  return reads;
}

}  // namespace

Model::Model(const isl::Context& context, const Section& section, std::vector<Statement> statements,
             std::int64_t max_extent, bool is_simplex)
    : context_(context),
      section_(section),
      statements_(std::move(statements)),
      max_extent_(max_extent),
      is_simplex_(is_simplex) {}

int Model::number_of(const std::string& name) { return std::stoi(name.substr(1)); }

std::string Model::tuple(int statement, char letter) const {
  return text("S{}[{}]", statement, join(statements_[statement].axes, ", ", [&](AxisId axis) {
                return text("{}{}", letter, axis);
              }));
}

std::string Model::bounds(int statement, char letter) const {
  const std::vector<AxisId>& axes = statements_[statement].axes;
  if (is_simplex_) {
    return text("0{} < {}{}", join(axes, "", [&](AxisId axis) { return text(" + {}{}", letter, axis); }),
                max_extent_,
                join(axes, "", [&](AxisId axis) { return text(" and {}{} >= 0", letter, axis); }));
  }
  return "true" + join(axes, "", [&](AxisId axis) {
           return text(" and 0 <= {}{} < {}", letter, axis,
                       std::min<std::int64_t>(max_extent_, section_.extent(axis)));
         });
}

Ref<isl_set> Model::domain(int statement) const {
  const std::string set = text("{{ {} : {} }}", tuple(statement, 'a'), bounds(statement, 'a'));
  return Ref(FRIT_ISL(set_read_from_str)(context_.get(), set.c_str()));
}

Ref<isl_map> Model::pairs(int first, int second, const std::string& condition) const {
  const std::string map = text("{{ {} -> {} : {} and {} and ({}) }}", tuple(first, 'a'), tuple(second, 'b'),
                               bounds(first, 'a'), bounds(second, 'b'), condition);
  return Ref(FRIT_ISL(map_read_from_str)(context_.get(), map.c_str()));
}

Ref<isl_map> Model::pairs(int first, int second, AxisSet axes) const {
  return pairs(first, second, agreement(axes));
}

Ref<isl_map> Model::neighbours(int statement, AxisId axis) const {
  const AxisSet others = AxisSet::of(statements_[statement].axes) - AxisSet::of(axis);
  return pairs(statement, statement, text("{0} and b{1} = a{1} + 1", agreement(others), axis));
}

Ref<isl_map> Model::access(int statement, ExprId id, bool is_memory) const {
  const Expr& expr = section_[id];
  std::string element =
      text("V{}[{}] : true", id, join(expr.axes, ", ", [](AxisId a) { return text("a{}", a); }));
  if (is_memory) {
    std::map<ExprId, std::int64_t> unknowns;
    std::string place = "at = " + spell(section_, expr.index, 'a', unknowns);
    for (const auto& [value, bound] : unknowns)
      place = text("exists (v{0} : 0 <= v{0} < {1} and {2})", value, bound, place);
    element = text("B{}[at] : {}", expr.buffer(), place);
  }
  const std::string map =
      text("{{ {} -> {} and {} }}", tuple(statement, 'a'), element, bounds(statement, 'a'));
  return Ref(FRIT_ISL(map_read_from_str)(context_.get(), map.c_str()));
}

std::vector<Dependence> Model::dependences() const {
  const int count = static_cast<int>(statements_.size());
  std::multimap<ExprId, std::pair<int, bool>> writers;  // And whether it combines.
  std::multimap<kernel::BufferId, std::pair<int, ExprId>> loads;
  for (int statement = 0; statement < count; ++statement) {
    for (const Step& step : statements_[statement].steps) {
      // `check_sweeps` answers for these, whose readers follow them in the same block.
      if (!step.is_local && !step.runs) writers.emplace(step.expr, std::pair(statement, step.combines));
    }
    for (const ExprId id : statements_[statement].body) {
      if (section_[id].kind == ExprKind::Load) loads.emplace(section_[id].buffer(), std::pair(statement, id));
    }
  }

  std::vector<Dependence> found;
  // Two points depend on each other if they touch the same element.
  const auto add = [&](Dependence::Kind kind, int source, ExprId first, int sink, ExprId second) {
    const bool is_memory = kind == Dependence::Kind::Overwrite;
    found.push_back(
        {kind, source, sink, second,
         Ref(FRIT_ISL(map_apply_range)(*access(source, first, is_memory),
                                       FRIT_ISL(map_reverse)(*access(sink, second, is_memory))))});
  };
  for (int sink = 0; sink < count; ++sink) {
    for (const ExprId id : reads_of(section_, statements_[sink])) {
      for (auto [writer, end] = writers.equal_range(id); writer != end; ++writer) {
        const auto [source, combines] = writer->second;
        if (source != sink || !combines) add(Dependence::Kind::Value, source, id, sink, id);
      }
    }
    for (const Step& step : statements_[sink].steps) {
      if (!section_[step.expr].overwrites) continue;
      for (auto [load, end] = loads.equal_range(section_[step.expr].buffer()); load != end; ++load)
        add(Dependence::Kind::Overwrite, load->second.first, load->second.second, sink, step.expr);
    }
    for (const ExprId id : statements_[sink].body) {
      const Expr& expr = section_[id];
      if (expr.kind != ExprKind::Scan && !expr.is_scatter()) continue;
      const kernel::IndexId turn = expr.is_scatter() ? section_[expr.args[2]].index : expr.index;
      std::map<ExprId, std::int64_t> none;
      // A scan that is broadcast runs again at each point of the axes that it lacks.
      const AxisSet lines = expr.is_scatter() ? expr.axes : expr.axes | AxisSet::of(statements_[sink].axes);
      const std::string in_order = text("{} and {} < {}", agreement(lines - section_.index(turn).axes),
                                        spell(section_, turn, 'a', none), spell(section_, turn, 'b', none));
      found.push_back({Dependence::Kind::Sequence, sink, sink, id, pairs(sink, sink, in_order)});
    }
  }
  return found;
}

}  // namespace frit::schedule
