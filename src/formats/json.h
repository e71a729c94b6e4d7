#pragma once

// A JSON tree whose accessors say what is wrong with a file. Only json.cpp includes the JSON library, which
// takes longer to compile than any reader.

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "frit/error.h"

namespace frit::formats {

inline constexpr int kMaxJsonDepth = 64;

/// Each accessor throws `ValueError`, naming the value's key, if the value is of another kind.
class Json {
 public:
  Json() = default;
  Json(bool value) : value_(value) {}
  Json(int value) : value_(std::int64_t{value}) {}
  Json(std::int64_t value) : value_(value) {}
  Json(double value) : value_(value) {}
  Json(std::string value) : value_(std::move(value)) {}
  Json(const char* value) : value_(std::string(value)) {}
  [[nodiscard]] static Json list();
  [[nodiscard]] static Json object();

  /// Skips a byte-order mark, and takes UTF-16 that has one. Refuses text past either limit, and a key that
  /// an object repeats.
  [[nodiscard]] static Json parse(std::string_view source);
  /// Indented, with short lists and objects on one line.
  [[nodiscard]] std::string dump() const;

  [[nodiscard]] bool is_null() const { return value_.index() == 0; }
  [[nodiscard]] bool is_bool() const { return std::holds_alternative<bool>(value_); }
  /// Whether it was written as an integer, and int64 holds it.
  [[nodiscard]] bool is_integer() const { return std::holds_alternative<std::int64_t>(value_); }
  [[nodiscard]] bool is_number() const { return is_integer() || std::holds_alternative<double>(value_); }
  [[nodiscard]] bool is_string() const { return std::holds_alternative<std::string>(value_); }
  [[nodiscard]] bool is_list() const { return std::holds_alternative<List>(value_); }
  [[nodiscard]] bool is_object() const { return std::holds_alternative<Object>(value_); }

  [[nodiscard]] bool boolean() const;
  /// Also takes a number such as 4.0.
  [[nodiscard]] std::int64_t integer(std::int64_t low = INT64_MIN, std::int64_t high = INT64_MAX) const;
  [[nodiscard]] double number() const;
  [[nodiscard]] const std::string& string() const;
  [[nodiscard]] const std::vector<Json>& items() const;
  /// An object's values, in the file's order.
  [[nodiscard]] const std::vector<Json>& members() const;
  /// The key under which this value, or the list that holds it, stands.
  [[nodiscard]] const std::string& key() const { return key_; }

  /// Null if the key is missing or its value is null.
  [[nodiscard]] const Json* find(std::string_view key) const;
  [[nodiscard]] const Json& operator[](std::string_view key) const;

  /// These return the value in its new place. `add` does not look for the key.
  Json& push(Json item);
  Json& add(std::string key, Json value);

 private:
  struct List {
    std::vector<Json> items;
  };
  struct Object {
    std::vector<Json> members;
  };

  [[noreturn]] void refuse(std::string_view wanted) const;
  void write(std::string& out, int depth) const;

  std::variant<std::monostate, bool, std::int64_t, double, std::string, List, Object> value_;
  std::string key_;
};

/// Text from a file as a message may show it: in quotes, cut short, and with only printable ASCII.
[[nodiscard]] std::string in_quotes(std::string_view name);

/// Runs `read`, and puts `context` before the message of a `ValueError` from it.
template <typename Read>
auto in_context(const std::string& context, Read read) {
  try {
    return read();
  } catch (const ValueError& error) {
    throw ValueError(context + ": " + error.what());
  }
}

}  // namespace frit::formats
