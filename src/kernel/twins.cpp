#include "kernel/twins.h"

#include <bit>
#include <map>
#include <unordered_set>

namespace frit::kernel {

std::vector<BufferId> buffers_of(const Section& section) {
  std::vector<BufferId> buffers;
  std::unordered_set<BufferId> seen;
  for (ExprId id = 0; id < section.size(); ++id) {
    if (section[id].is_access() && seen.insert(section[id].buffer()).second)
      buffers.push_back(section[id].buffer());
  }
  return buffers;
}

std::vector<std::int64_t> fingerprint(const Section& section) {
  std::vector<std::int64_t> words;
  const auto put = [&](auto... items) { (words.push_back(static_cast<std::int64_t>(items)), ...); };
  const auto put_length = [&](Length length) {
    put(length.sample(), std::bit_cast<std::intptr_t>(length.expression()));
  };
  put(section.num_axes(), section.indices().size());
  for (AxisId axis = 0; axis < section.num_axes(); ++axis) put_length(section.extent(axis));
  for (IndexId id = 0; id < section.indices().size(); ++id) {
    const Index& index = section.index(id);
    put(index.terms.size());
    put_length(index.constant);
    for (const auto& [atom, coefficient] : index.terms) {
      put(atom.kind, atom.operand);
      put_length(atom.number);
      put_length(coefficient);
    }
  }
  // The numbers of these only name a buffer, or tell operations apart.
  std::map<std::pair<bool, std::int64_t>, std::size_t> names{{{false, 0}, 0}};
  for (ExprId id = 0; id < section.size(); ++id) {
    const Expr& expr = section[id];
    put(expr.kind, expr.dtype, expr.op, expr.args[0], expr.args[1], expr.args[2], expr.index,
        expr.scalar.dtype(), expr.scalar.bits(), expr.over.bits(), expr.overwrites);
    if (expr.is_access() || expr.kind == ExprKind::Apply) {
      put(names.try_emplace({expr.is_access(), expr.number.sample()}, names.size()).first->second);
    } else {
      put_length(expr.number);
    }
    put_length(expr.lowest);
  }
  return words;
}

}  // namespace frit::kernel
