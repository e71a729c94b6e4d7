#pragma once

// Moving lengths to new symbols, which have other samples.

#include <optional>
#include <span>
#include <unordered_map>

#include "length/symbols.h"

namespace frit::length {

/// It only reads the old symbols, so several threads may rebind from them at once.
class Rebinding {
 public:
  enum class Mode : std::uint8_t {
    Keep,  ///< Each symbol gets a new one, unless the old guards fix it, or make it follow from earlier ones.
    Merge,  ///< Also, symbols with equal samples become one, with a guard.
    Fix,    ///< Each becomes its sample.
  };

  /// The `samples` must pass the guards of `from`. The new symbols take those for granted.
  Rebinding(const Symbols& from, std::span<const std::int64_t> samples, Mode mode);

  [[nodiscard]] const std::shared_ptr<Symbols>& symbols() const { return to_; }
  Length operator()(Length length);
  Lengths operator()(Lengths lengths);

 private:
  Length of_atom(int number);
  /// What an equality among the old guards makes of a symbol, if one does.
  [[nodiscard]] std::optional<Length> solved(int symbol);

  const Symbols& from_;
  std::shared_ptr<Symbols> to_ = std::make_shared<Symbols>();
  std::vector<Length> replacements_;
  std::unordered_map<const Expression*, Length> known_;
  std::unordered_map<int, Length> atoms_;
};

}  // namespace frit::length
