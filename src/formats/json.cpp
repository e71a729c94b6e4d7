#include "formats/json.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/ConvertUTF.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "formats/files.h"
#include "support/format.h"

namespace frit::formats {
namespace {

constexpr std::size_t kMaxJsonDepth = 64;
/// A value takes far more memory in the tree than in the text.
constexpr std::int64_t kMaxJsonValues = 8'000'000;

/// Builds the tree from the parser's events. The library's own builders have no limits, keep the last of two
/// equal keys, and take quadratic time on an ordered object with many keys.
class TreeBuilder {
 public:
  Json take() { return std::move(open_[0].values[0]); }

  bool null() { return put(nullptr); }
  bool boolean(bool value) { return put(value); }
  bool number_integer(std::int64_t value) { return put(value); }
  bool number_unsigned(std::uint64_t value) {
    return value > INT64_MAX ? put(static_cast<double>(value)) : put(static_cast<std::int64_t>(value));
  }
  bool number_float(double value, const std::string& /*spelling*/) { return put(value); }
  bool string(std::string& value) { return put(std::move(value)); }
  static bool binary(Json::binary_t& /*bytes*/) { return false; }
  bool key(std::string& name) {
    open_.back().keys.push_back(std::move(name));
    return true;
  }
  bool start_object(std::size_t size) { return start_array(size); }
  bool start_array(std::size_t /*size*/) {
    if (open_.size() > kMaxJsonDepth)
      throw ValueError(text("the JSON is nested more than {} deep", kMaxJsonDepth));
    open_.emplace_back();
    return true;
  }
  bool end_array() { return close(std::move(open_.back().values)); }
  bool end_object() {
    auto& [keys, values] = open_.back();
    Json::object_t members;
    members.reserve(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i) members.emplace_back(keys[i], std::move(values[i]));
    std::sort(keys.begin(), keys.end());
    if (const auto twice = std::adjacent_find(keys.begin(), keys.end()); twice != keys.end())
      throw ValueError(text("the key {} appears twice in one object", in_quotes(*twice)));
    return close(std::move(members));
  }
  static bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                          const std::exception& error) {
    const std::string_view message = error.what();
    constexpr std::size_t kShown = 200;
    throw ValueError(text("not valid JSON: {}", printable(message.substr(message.find("] ") + 2), kShown)));
  }

 private:
  /// A list or an object whose closing bracket is still to come.
  struct Open {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool put(Json value) {
    if (++count_ > kMaxJsonValues) throw ValueError(text("the JSON has more than {} values", kMaxJsonValues));
    open_.back().values.push_back(std::move(value));
    return true;
  }
  bool close(Json finished) {
    open_.pop_back();
    return put(std::move(finished));
  }

  std::vector<Open> open_ = std::vector<Open>(1);  ///< The first only receives the root.
  std::int64_t count_ = 0;
};

std::string spell_string(std::string_view value) {
  std::string out = "\"";
  for (const char c : value) {
    if (c == '"' || c == '\\') out += '\\';
    out += static_cast<unsigned char>(c) < ' ' ? text("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
  }
  return out + '"';
}

/// The library's `dump` writes either one line or a line for each value, and a schedule is hard to edit in
/// both. A negative `depth` writes one line.
std::string spell(const Json& value, int depth = -1) {
  if (value.is_null()) return "null";
  if (value.is_boolean()) return text("{}", value.get<bool>());
  if (value.is_number_integer()) return text("{}", value.get<std::int64_t>());
  if (value.is_number()) return text("{}", value.get<double>());
  if (value.is_string()) return spell_string(value.get_ref<const std::string&>());
  if (depth >= 0) {
    constexpr std::size_t kWidth = 90;
    if (std::string line = spell(value); line.size() <= kWidth) return line;
  }
  const auto new_line = [&](std::size_t level) {
    return depth < 0 ? "" : '\n' + std::string(2 * level, ' ');
  };
  std::string out = value.is_array() ? "[" : "{";
  for (auto part = value.begin(); part != value.end(); ++part) {
    if (part != value.begin()) out += depth < 0 ? ", " : ",";
    out += new_line(depth + 1);
    if (value.is_object()) out += spell_string(part.key()) + ": ";
    out += spell(*part, depth < 0 ? depth : depth + 1);
  }
  return std::move(out) + new_line(depth) + (value.is_array() ? ']' : '}');
}

}  // namespace

std::shared_ptr<const Json> parse_json(std::string_view source) {
  check_file_size(std::ssize(source));
  std::string converted;
  if (const llvm::ArrayRef bytes(source.data(), source.size()); llvm::hasUTF16ByteOrderMark(bytes)) {
    if (!llvm::convertUTF16ToUTF8String(bytes, converted))
      throw ValueError("not valid JSON: the UTF-16 text is damaged or cut short");
    source = converted;
  }
  // The parser would take a zero byte for the end of the text, and ignore the rest.
  if (source.find('\0') != std::string_view::npos) throw ValueError("not valid JSON: it holds a zero byte");
  TreeBuilder builder;
  Json::sax_parse(source.begin(), source.end(), &builder);
  return std::make_shared<const Json>(builder.take());
}

std::string dump_json(const Json& root) { return spell(root, 0) + '\n'; }

void Field::refuse(std::string_view wanted) const {
  const std::string found = value_->is_array()    ? "a list"
                            : value_->is_object() ? "an object"
                            : value_->is_string() ? "the string " + in_quotes(string())
                                                  : spell(*value_);
  throw ValueError(text("expected {}{}, not {}", wanted, place(), found));
}

bool Field::boolean() const {
  if (!value_->is_boolean()) refuse("true or false");
  return value_->get<bool>();
}

std::int64_t Field::integer(std::int64_t low, std::int64_t high) const {
  constexpr double kExact = 0x1p53;
  if (!value_->is_number_integer() &&
      !(value_->is_number() && std::abs(number()) <= kExact && std::trunc(number()) == number()))
    refuse("an integer");
  const auto value = value_->get<std::int64_t>();
  if (value < low || value > high) refuse(text("an integer from {} to {}", low, high));
  return value;
}

double Field::number() const {
  if (!value_->is_number()) refuse("a number");
  return value_->get<double>();
}

const std::string& Field::string() const {
  if (!value_->is_string()) refuse("a string");
  return value_->get_ref<const std::string&>();
}

std::vector<Field> Field::items() const {
  if (!value_->is_array()) refuse("a list");
  std::vector<Field> fields;
  fields.reserve(value_->size());
  for (const Json& item : *value_) fields.emplace_back(item, key_);
  return fields;
}

std::vector<Field> Field::members() const {
  if (!value_->is_object()) refuse("an object");
  std::vector<Field> fields;
  for (const auto& [key, member] : value_->get_ref<const Json::object_t&>()) fields.emplace_back(member, key);
  return fields;
}

std::optional<Field> Field::find(std::string_view key) const {
  if (!value_->is_object()) refuse("an object");
  const auto found = value_->find(key);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return Field(*found, found.key());
}

Field Field::operator[](std::string_view key) const {
  if (const std::optional<Field> member = find(key)) return *member;
  throw ValueError(text("'{}' is missing{}", key, place()));
}

}  // namespace frit::formats
