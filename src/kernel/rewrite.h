#pragma once

// Rewrites of sections: copying expressions under a change of axes, and simplifying the axes.

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "kernel/section.h"

namespace frit::kernel {

/// Copies what is asked for, and what that reads, from one section into another.
class Copier {
 public:
  /// `positions[a]` is the index of `to` that stands for axis `a` of `from`.
  Copier(const Section& from, Section& to, std::vector<IndexId> positions);

  /// From now on, every load of `buffer` becomes `value`, an expression of `to`.
  void forward(BufferId buffer, ExprId value) { forwarded_[buffer] = value; }

  /// From now on, a store to `buffer` overwrites `argument` instead.
  void redirect(BufferId buffer, BufferId argument) { redirected_[buffer] = argument; }

  ExprId copy(ExprId id);

 private:
  IndexId copy_index(IndexId id);
  IndexId copy_atom(const Atom& atom);

  const Section& from_;
  Section& to_;
  std::vector<IndexId> positions_;
  std::vector<ExprId> exprs_;
  std::vector<IndexId> indices_;
  std::unordered_map<BufferId, ExprId> forwarded_;
  std::unordered_map<BufferId, BufferId> redirected_;
};

/// A copy in which a store to buffer b overwrites the argument `target(b)`, if there is one.
[[nodiscard]] Section redirect_stores(const Section& section,
                                      const std::function<std::optional<BufferId>(BufferId)>& target);

/// Splits axes wherever that turns a quotient or remainder of them into plain strides, as after a reshape.
[[nodiscard]] Section split_divided_axes(Section section);

/// Keeps the `wanted` stores and what they read, and merges axes that every index treats as one flat axis.
[[nodiscard]] Section compact(const Section& section, const std::function<bool(BufferId)>& wanted);

}  // namespace frit::kernel
