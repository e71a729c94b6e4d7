#include "fusion/join.h"

#include <algorithm>
#include <cstdlib>
#include <unordered_map>
#include <unordered_set>

#include "kernel/rewrite.h"
#include "kernel/twins.h"

namespace frit::fusion {
namespace {

using kernel::Expr;
using kernel::ExprId;
using kernel::ExprKind;
using kernel::Index;
using kernel::IndexId;
using kernel::Section;

/// Pairs the axes of two sections one to one. An axis is a tree: a split gives an outer and an inner part.
class Pairing {
 public:
  Pairing(const Section& first, const Section& second) : second_base_(first.num_axes()) {
    for (const Section* section : {&first, &second}) {
      for (int axis = 0; axis < section->num_axes(); ++axis)
        parts_.push_back({.extent = section->extent(axis)});
    }
  }

  /// Pairs axes so that the two indices are equal everywhere. On failure the pairing is left half done.
  bool equate(const Index& in_first, const Index& in_second) {
    if (!in_first.is_affine() || !in_second.is_affine() || in_first.constant != in_second.constant)
      return false;
    for (std::size_t matched = 0;;) {
      const std::vector<Digit> a = digits(in_first, 0);
      const std::vector<Digit> b = digits(in_second, second_base_);
      while (matched < a.size() && matched < b.size() && a[matched] == b[matched]) ++matched;
      if (matched == a.size() || matched == b.size()) return a.size() == b.size();
      if (a[matched].stride != b[matched].stride || !pair(a[matched].part, b[matched].part)) return false;
    }
  }

  [[nodiscard]] int num_axes() const {
    return static_cast<int>(
        std::count_if(parts_.begin(), parts_.end(), [](const Part& p) { return p.is_leaf(); }));
  }

  /// Where each axis of one of the sections lies in `joined`, which gains axes as they are first met.
  std::vector<IndexId> positions(const Section& section, bool is_second, Section& joined) {
    std::vector<IndexId> result;
    for (int axis = 0; axis < section.num_axes(); ++axis) {
      std::vector<Digit> leaves;
      expand({axis + (is_second ? second_base_ : 0), 1}, leaves);
      IndexId position = joined.indices().constant(0);
      for (const auto& [part, stride] : leaves) {
        if (parts_[part].axis == kernel::kNoAxis) parts_[part].axis = joined.add_axis(parts_[part].extent);
        position = joined.indices().add(position, joined.position(parts_[part].axis), stride);
      }
      result.push_back(position);
    }
    return result;
  }

 private:
  struct Part {
    Length extent;
    int same_as = -1;
    int outer = -1;  ///< If split; the inner part is the next one.
    bool is_paired = false;
    kernel::AxisId axis = kernel::kNoAxis;

    [[nodiscard]] bool is_leaf() const { return same_as < 0 && outer < 0; }
  };

  struct Digit {
    int part;
    Length stride;

    bool operator==(const Digit&) const = default;
  };

  void expand(Digit digit, std::vector<Digit>& leaves) const {
    const Part& part = parts_[digit.part];
    if (part.same_as >= 0) {
      expand({part.same_as, digit.stride}, leaves);
    } else if (part.outer >= 0) {
      expand({part.outer, digit.stride * parts_[part.outer + 1].extent}, leaves);
      expand({part.outer + 1, digit.stride}, leaves);
    } else {
      leaves.push_back(digit);
    }
  }

  /// The unsplit parts that make up an affine index, fastest first.
  [[nodiscard]] std::vector<Digit> digits(const Index& index, int base) const {
    std::vector<Digit> leaves;
    for (const kernel::Term& term : index.terms) expand({term.atom.operand + base, term.coefficient}, leaves);
    std::stable_sort(leaves.begin(), leaves.end(),
                     [](const Digit& a, const Digit& b) { return abs(a.stride) < abs(b.stride); });
    return leaves;
  }

  /// Pairs two parts of equal extent, or splits the longer so that they can be paired next.
  bool pair(int a, int b) {
    if (parts_[a].is_paired || parts_[b].is_paired) return false;
    if (parts_[a].extent == parts_[b].extent) {
      parts_[b].same_as = a;
      parts_[a].is_paired = true;
      return true;
    }
    if (parts_[a].extent < parts_[b].extent) std::swap(a, b);
    const Length inner = parts_[b].extent;
    if (parts_[a].extent % inner != 0) return false;
    parts_[a].outer = static_cast<int>(parts_.size());
    parts_.push_back({.extent = parts_[a].extent / inner});
    parts_.push_back({.extent = inner});
    return true;
  }

  int second_base_;
  std::vector<Part> parts_;
};

/// A section's loads from the buffers that `other` uses too, those of the most elements first.
std::vector<const Expr*> shared_loads(const Section& section, const Section& other) {
  const std::vector<kernel::BufferId> buffers = kernel::buffers_of(other);
  const std::unordered_set<kernel::BufferId> shared(buffers.begin(), buffers.end());
  std::vector<const Expr*> loads;
  for (ExprId id = 0; id < section.size(); ++id) {
    if (section[id].kind == ExprKind::Load && shared.contains(section[id].buffer()))
      loads.push_back(&section[id]);
  }
  std::stable_sort(loads.begin(), loads.end(), [&](const Expr* a, const Expr* b) {
    return section.volume(a->axes) > section.volume(b->axes);
  });
  return loads;
}

}  // namespace

std::optional<Section> join(const Section& first, const Section& second) {
  Pairing pairing(first, second);
  const std::vector<const Expr*> reads = shared_loads(second, first);
  for (const ExprId store : first.stores()) {
    for (const Expr* read : reads) {
      if (read->buffer() != first[store].buffer()) continue;
      if (!pairing.equate(first.index(first[store].index), second.index(read->index))) return std::nullopt;
    }
  }

  std::unordered_map<kernel::BufferId, const Expr*> first_reads;
  for (const Expr* read : shared_loads(first, second)) first_reads.emplace(read->buffer(), read);
  for (const Expr* read : reads) {
    const auto shared = first_reads.find(read->buffer());
    if (shared == first_reads.end()) continue;
    Pairing attempt = pairing;
    if (attempt.equate(first.index(shared->second->index), second.index(read->index)))
      pairing = std::move(attempt);
  }
  if (pairing.num_axes() > kernel::kMaxAxes) return std::nullopt;

  Section joined;
  kernel::Copier copy_first(first, joined, pairing.positions(first, false, joined));
  kernel::Copier copy_second(second, joined, pairing.positions(second, true, joined));
  for (const ExprId store : first.stores()) {
    copy_second.forward(first[store].buffer(), joined[copy_first.copy(store)].args[0]);
  }
  for (const ExprId store : second.stores()) copy_second.copy(store);
  return joined;
}

}  // namespace frit::fusion
