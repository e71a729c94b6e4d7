#include <bit>
#include <numeric>
#include <tuple>

#include "graph/build/einsum.h"
#include "length/estimate.h"

namespace frit::graph {
namespace {

using Order = std::vector<std::pair<std::size_t, std::size_t>>;

/// The search takes 3^n steps, which is a few milliseconds here.
constexpr std::size_t kMaxSearched = 10;

/// Counts the elements of terms.
class Sizes {
 public:
  explicit Sizes(const LabelExtents& extents) : extents_(extents) {
    for (Label label = 0; label < kNumLabels; ++label) {
      if (extents[label] > 1) long_labels_.push_back(label);
    }
  }

  Estimate operator()(const LabelSet& labels) const {
    Estimate size = 1;
    for (const Label label : long_labels_) size *= labels[label] ? Estimate(extents_[label]) : 1;
    return size;
  }

 private:
  const LabelExtents& extents_;
  Labels long_labels_;
};

/// Dynamic programming over the subsets of the operands, each a mask of bits.
class Search {
 public:
  Search(const std::vector<LabelSet>& terms, const LabelSet& result, const Sizes& size)
      : count_(terms.size()), best_(std::size_t{1} << count_) {
    const std::size_t all = best_.size() - 1;
    std::vector<LabelSet> mentioned(best_.size());
    for (std::size_t set = 1; set <= all; ++set)
      mentioned[set] = mentioned[set & (set - 1)] | terms[std::countr_zero(set)];
    for (std::size_t set = 1; set <= all; ++set) {
      Product& best = best_[set];
      best.labels = mentioned[set] & (mentioned[all ^ set] | result);
      // The right part holds the last operand, so that each split is tried once.
      const std::size_t others = set ^ std::bit_floor(set);
      for (std::size_t left = others; left != 0; left = (left - 1) & others) {
        const Product& a = best_[left];
        const Product& b = best_[set ^ left];
        const Estimate cost = a.cost + b.cost + size(a.labels | b.labels);
        if (best.left != 0 && cost >= best.cost) continue;
        best.cost = cost;
        best.left = left;
      }
    }
  }

  Order order() && {
    multiply(best_.size() - 1);
    return std::move(order_);
  }

 private:
  struct Product {
    LabelSet labels;
    Estimate cost = 0;
    std::size_t left = 0;  ///< The operands of its left factor.
  };

  /// Returns the number of the term that is the product of `set`.
  std::size_t multiply(std::size_t set) {
    if (std::has_single_bit(set)) return std::countr_zero(set);
    const std::size_t left = multiply(best_[set].left);
    const std::size_t right = multiply(set ^ best_[set].left);
    order_.emplace_back(left, right);
    return count_ + order_.size() - 1;
  }

  std::size_t count_;
  std::vector<Product> best_;
  Order order_;
};

/// Each step multiplies the pair that shrinks the data most, the cheaper among equals, and takes an outer
/// product only as a last resort.
Order greedy_order(std::vector<LabelSet> terms, const LabelSet& result, const Sizes& size) {
  std::vector<std::size_t> live(terms.size());
  std::iota(live.begin(), live.end(), 0);
  Order order;
  while (live.size() > 1) {
    LabelSet once = result;
    LabelSet twice;
    LabelSet thrice;
    for (const std::size_t term : live) {
      thrice |= twice & terms[term];
      twice |= once & terms[term];
      once |= terms[term];
    }
    const auto product = [&](std::size_t a, std::size_t b) {
      return (terms[a] ^ terms[b]) | (terms[a] & terms[b] & thrice);
    };
    const auto score = [&](std::size_t a, std::size_t b) {
      const Estimate growth = size(product(a, b)) - size(terms[a]) - size(terms[b]);
      return std::tuple((terms[a] & terms[b]).none(), growth, size(terms[a] | terms[b]));
    };
    std::pair pair(live[0], live[1]);
    auto best = score(live[0], live[1]);
    for (std::size_t j = 2; j < live.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        const auto candidate = score(live[i], live[j]);
        if (candidate >= best) continue;
        best = candidate;
        pair = {live[i], live[j]};
      }
    }
    order.push_back(pair);
    std::erase_if(live, [&](std::size_t term) { return term == pair.first || term == pair.second; });
    live.push_back(terms.size());
    terms.push_back(product(pair.first, pair.second));
  }
  return order;
}

}  // namespace

Order contraction_order(std::vector<LabelSet> terms, const LabelSet& result, const LabelExtents& extents) {
  const Sizes size(extents);
  if (terms.size() <= kMaxSearched) return Search(terms, result, size).order();
  return greedy_order(std::move(terms), result, size);
}

}  // namespace frit::graph
