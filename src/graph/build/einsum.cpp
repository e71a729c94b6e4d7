#include <algorithm>

#include "frit/contraction.h"
#include "frit/error.h"
#include "graph/build/build.h"
#include "graph/build/einsum.h"
#include "graph/shapes.h"
#include "support/format.h"

namespace frit {
namespace {

using graph::Label;
using graph::Labels;
using graph::LabelSet;

LabelSet set_of(const Labels& labels) {
  LabelSet set;
  for (const Label label : labels) set.set(label);
  return set;
}

Labels among(Labels labels, const LabelSet& wanted) {
  std::erase_if(labels, [&](Label label) { return !wanted[label]; });
  return labels;
}

/// An array with a label for each axis.
struct Term {
  Value value;
  Labels labels;

  /// The first axis with each of the `wanted` labels.
  [[nodiscard]] Axes axes(const Labels& wanted) const {
    Axes result;
    for (const Label label : wanted)
      result.push_back(std::find(labels.begin(), labels.end(), label) - labels.begin());
    return result;
  }
};

/// Drops the axes of extent 1, so that nothing is left to broadcast.
Term squeezed(const Value& x, const Labels& labels) {
  Lengths shape;
  Labels kept;
  for (std::size_t axis = 0; axis < labels.size(); ++axis) {
    if (x.lengths()[axis] == 1) continue;
    shape.push_back(x.lengths()[axis]);
    kept.push_back(labels[axis]);
  }
  return {reshape(x, shape), kept};
}

/// Replaces two axes with one label by their diagonal, until no label repeats.
Term diagonals(Term term) {
  for (std::int64_t second = 0; second < term.value.rank();) {
    const Label label = term.labels[second];
    const std::int64_t first = term.axes({label})[0];
    if (first == second) {
      ++second;
      continue;
    }
    const Axes others = graph::other_axes({first, second}, term.value.rank());
    const Length extent = term.value.lengths()[first];
    const Value squares = graph::as_matrices(term.value, {}, others, {first, second});
    Lengths shape = graph::entries_at(term.value.lengths(), others);
    shape.push_back(extent);
    term.value = reshape(slice(squares, {{0, squares.lengths()[0]}, {0, extent, extent + 1}}), shape);
    term.labels.erase(term.labels.begin() + second);
    term.labels.erase(term.labels.begin() + first);
    term.labels.push_back(label);
    second = 0;
  }
  return term;
}

Term summed(const Term& term, const LabelSet& kept) {
  const Axes axes = term.axes(among(term.labels, ~kept));
  if (axes.empty()) return term;
  const Value& x = term.value;
  return {x.dtype() == DType::Bool ? any(x, axes) : sum(graph::widen(x), axes), among(term.labels, kept)};
}

/// Sums the shared labels that are not `kept`.
Term multiplied(const Term& a, const Term& b, const LabelSet& kept, const graph::LabelExtents& extents) {
  const LabelSet shared = set_of(a.labels) & set_of(b.labels);
  const Labels batch = among(a.labels, shared & kept);
  const Labels inner = among(a.labels, shared & ~kept);
  const Labels rows = among(a.labels, ~shared);
  const Labels columns = among(b.labels, ~shared);
  const Value left = graph::as_matrices(a.value, a.axes(batch), a.axes(rows), a.axes(inner));
  const Value right = graph::as_matrices(b.value, b.axes(batch), b.axes(inner), b.axes(columns));

  const Labels labels = graph::concatenated(graph::concatenated(batch, rows), columns);
  Lengths shape;
  for (const Label label : labels) shape.push_back(extents[label]);
  return {reshape(graph::contract(left, right), shape), labels};
}

}  // namespace

Value einsum(std::string_view subscripts, const std::vector<Value>& operands) {
  constexpr std::size_t kMaxOperands = 256;  // Ordering them takes cubic time.
  if (operands.size() > kMaxOperands)
    throw ValueError(text("einsum: it takes at most {} operands, not {}", kMaxOperands, operands.size()));
  std::vector<Lengths> shapes;
  for (const Value& operand : operands) {
    graph::check_alike("einsum", operands[0], operand);
    shapes.push_back(operand.lengths());
  }
  const graph::Equation equation = graph::parse_equation(subscripts, shapes);
  const LabelSet result = set_of(equation.result);

  std::vector<Term> terms;
  std::vector<LabelSet> live;  // The labels of each term, or none once it is part of a product.
  for (std::size_t i = 0; i < operands.size(); ++i) {
    terms.push_back(diagonals(squeezed(operands[i], equation.operands[i])));
    live.push_back(set_of(terms[i].labels));
  }
  const auto needed_besides = [&](std::size_t a, std::size_t b) {
    live[a] = live[b] = {};
    LabelSet needed = result;
    for (const LabelSet& labels : live) needed |= labels;
    return needed;
  };
  for (std::size_t i = 0; i < operands.size(); ++i) {
    terms[i] = summed(terms[i], needed_besides(i, i));
    live[i] = set_of(terms[i].labels);
  }
  for (const auto& [a, b] : graph::contraction_order(live, result, equation.extents)) {
    terms.push_back(multiplied(terms[a], terms[b], needed_besides(a, b), equation.extents));
    live.push_back(set_of(terms.back().labels));
  }

  const Term& total = terms.back();
  Lengths shape;
  for (const Label label : equation.result) shape.push_back(equation.extents[label]);
  const Value rounded = astype(total.value, operands[0].dtype());
  return reshape(permute_dims(rounded, total.axes(among(equation.result, live.back()))), shape);
}

}  // namespace frit
