#include <algorithm>
#include <optional>
#include <string>

#include "frit/error.h"
#include "graph/build/einsum.h"
#include "support/format.h"

namespace frit::graph {
namespace {

constexpr std::string_view kEllipsis = "...";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::string describe(Label label) {
  return label < kMaxRank ? "an axis under \"...\"" : text("'{}'", static_cast<char>('A' + label - kMaxRank));
}

/// The subscripts of one operand, or of the result.
struct Word {
  Labels letters;
  std::optional<std::size_t> ellipsis;  ///< How many letters come before it.

  /// Its labels if "..." stands for `count` axes, which line up with the last of any other's.
  [[nodiscard]] Labels labels(std::size_t count) const {
    Labels all = letters;
    for (std::size_t i = 1; i <= count; ++i)
      all.insert(all.begin() + static_cast<std::ptrdiff_t>(ellipsis.value_or(0)), kMaxRank - i);
    return all;
  }
};

class Parser {
 public:
  Parser(std::string_view subscripts, const std::vector<Lengths>& shapes)
      : subscripts_(subscripts), shapes_(shapes) {
    equation_.extents.fill(1);
  }

  Equation parse() && {
    const std::size_t arrow = subscripts_.find("->");
    std::string_view rest = subscripts_.substr(0, arrow);
    const std::size_t count = std::count(rest.begin(), rest.end(), ',') + 1;
    if (count != shapes_.size())
      refuse(text("they describe {} operands, but {} were given", count, shapes_.size()));
    for (const Lengths& shape : shapes_) {
      const std::size_t comma = rest.find(',');
      add_operand(read_word(rest.substr(0, comma)), shape);
      rest = rest.substr(comma + 1);
    }
    set_result(arrow == std::string_view::npos ? implicit_result()
                                               : read_word(subscripts_.substr(arrow + 2)));
    return std::move(equation_);
  }

 private:
  template <typename Kind = ValueError>
  [[noreturn]] void refuse(const std::string& why) const {
    const std::string shown = join(subscripts_, "", [](char c) { return c >= ' ' && c <= '~' ? c : '?'; });
    throw Kind(text("einsum: cannot use the subscripts \"{}\": {}", shown, why));
  }

  [[nodiscard]] Word read_word(std::string_view part) const {
    Word word;
    for (std::size_t i = 0; i < part.size(); ++i) {
      if (is_letter(part[i])) {
        word.letters.push_back(kMaxRank + (part[i] - 'A'));
      } else if (!word.ellipsis && part.substr(i).starts_with(kEllipsis)) {
        word.ellipsis = word.letters.size();
        i += kEllipsis.size() - 1;
      } else if (part[i] != ' ') {
        refuse(text(
            "the character at position {} is out of place; write letters and at most one \"...\" for each "
            "operand, commas between operands, and one \"->\" before the result",
            part.data() + i - subscripts_.data()));
      }
    }
    return word;
  }

  void add_operand(const Word& word, const Lengths& shape) {
    const std::size_t number = equation_.operands.size();
    if (word.ellipsis ? word.letters.size() > shape.size() : word.letters.size() != shape.size()) {
      refuse<ShapeError>(text("they name {} axes of operand {}, whose shape is {}", word.letters.size(),
                              number, to_string(shape)));
    }
    unnamed_ = std::max(unnamed_, shape.size() - word.letters.size());
    const Labels& labels = equation_.operands.emplace_back(word.labels(shape.size() - word.letters.size()));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Label label = labels[axis];
      Length& extent = equation_.extents[label];
      // An extent of 1 stretches between operands, but not along a diagonal.
      const Length first = shape[std::find(labels.begin(), labels.end(), label) - labels.begin()];
      if (first != shape[axis] || (first != 1 && extent != 1 && first != extent)) {
        refuse<ShapeError>(text("{} has the extent {} in operand {} of shape {}, but {} before",
                                describe(label), shape[axis], number, to_string(shape),
                                first != shape[axis] ? first : extent));
      }
      if (first != 1) extent = first;
      ++mentions_[label];
    }
  }

  [[nodiscard]] Word implicit_result() const {
    Word word{.letters = {}, .ellipsis = 0};
    for (Label label = kMaxRank; label < kNumLabels; ++label) {
      if (mentions_[label] == 1) word.letters.push_back(label);
    }
    return word;
  }

  void set_result(const Word& word) {
    if (unnamed_ > 0 && !word.ellipsis)
      refuse("the result needs \"...\", because an operand has axes under one");
    for (const Label label : word.letters) {
      if (mentions_[label] == 0) refuse(text("the result has {}, which no operand has", describe(label)));
      if (std::count(word.letters.begin(), word.letters.end(), label) > 1)
        refuse(text("the result has {} more than once", describe(label)));
    }
    equation_.result = word.labels(unnamed_);
  }

  std::string_view subscripts_;
  const std::vector<Lengths>& shapes_;
  Equation equation_;
  std::array<int, kNumLabels> mentions_{};
  std::size_t unnamed_ = 0;  ///< The most axes that any "..." stands for.
};

}  // namespace

Equation parse_equation(std::string_view subscripts, const std::vector<Lengths>& shapes) {
  return Parser(subscripts, shapes).parse();
}

}  // namespace frit::graph
