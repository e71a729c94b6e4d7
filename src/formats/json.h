#pragma once

// JSON is held in nlohmann's tree. This adds frit's limits on input, its layout of output, and typed reads
// whose errors name the key.

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/messages.h"

namespace frit::formats {

/// Objects keep their keys in the order of the file.
using Json = nlohmann::ordered_json;

/// What becomes of `Infinity`, `-Infinity` and `NaN`, which JSON lacks and Python's `json.dump` writes.
enum class NonFinite : std::uint8_t { Refused, AsStrings };

/// Takes UTF-8, or UTF-16 with a byte-order mark. An integer past 64 bits becomes a float. Throws
/// `ValueError` for bad syntax, for a key that an object repeats, and for text past the limits in
/// docs/running.md. The limit on nesting lets callers recurse.
[[nodiscard]] std::shared_ptr<const Json> parse_json(std::string_view source,
                                                     NonFinite non_finite = NonFinite::Refused);

/// Whether the text is only white space, in any encoding that `parse_json` takes.
[[nodiscard]] bool is_blank(std::string_view source);

/// Indented, with short lists and objects on one line.
[[nodiscard]] std::string dump_json(const Json& root);

/// A view of one value in a tree, with the key under which it stands. The tree must outlive it.
///
/// Each accessor throws `ValueError` if the value is of another kind, as in "expected an integer in 'axis',
/// not the string 'last'".
class Field {
 public:
  explicit Field(const Json& value, std::string_view key = {}) : value_(&value), key_(key) {}

  [[nodiscard]] const Json& json() const { return *value_; }
  /// The items of a list share its key.
  [[nodiscard]] std::string_view key() const { return key_; }

  [[nodiscard]] bool boolean() const;
  /// Also takes a number such as 4.0.
  [[nodiscard]] std::int64_t integer(std::int64_t low = INT64_MIN, std::int64_t high = INT64_MAX) const;
  [[nodiscard]] double number() const;
  [[nodiscard]] const std::string& string() const;
  [[nodiscard]] std::vector<Field> items() const;
  [[nodiscard]] std::vector<Field> members() const;

  /// A member of an object. One whose value is null counts as missing, for which `[]` throws.
  [[nodiscard]] std::optional<Field> find(std::string_view key) const;
  [[nodiscard]] Field operator[](std::string_view key) const;

 private:
  [[nodiscard]] std::string place() const { return key_.empty() ? "" : " in " + in_quotes(key_); }
  [[noreturn]] void refuse(std::string_view wanted) const;

  const Json* value_;
  std::string_view key_;
};

}  // namespace frit::formats
