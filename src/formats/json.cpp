#include "formats/json.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/ConvertUTF.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "formats/files.h"
#include "support/format.h"

namespace frit::formats {
namespace {

constexpr std::size_t kMaxJsonDepth = 64;
/// A value takes far more memory in the tree than in the text.
constexpr std::int64_t kMaxJsonValues = 8'000'000;

/// A double holds every integer up to this.
constexpr double kExact = 0x1p53;

/// The integer in a spelling such as "12.00", if it is one.
template <typename Integer>
std::optional<Integer> spelled_integer(std::string_view spelling) {
  Integer value = 0;
  const auto [point, error] = std::from_chars(spelling.begin(), spelling.end(), value);
  const bool is_whole =
      error == std::errc() &&
      spelling.find_first_not_of('0', point - spelling.begin() + 1) == std::string_view::npos;
  return is_whole ? std::optional(value) : std::nullopt;
}

/// Builds the tree from the parser's events. The library's own builders have no limits, keep the last of two
/// equal keys, and take quadratic time on an ordered object with many keys.
class TreeBuilder {
 public:
  Json take() { return std::move(open_[0].values[0]); }

  bool null() { return put(nullptr); }
  bool boolean(bool value) { return put(value); }
  bool number_integer(std::int64_t value) { return put(value); }
  bool number_unsigned(std::uint64_t value) {
    return value > INT64_MAX ? put(value) : put(static_cast<std::int64_t>(value));
  }
  bool number_float(double value, const std::string& spelling) {
    if (std::abs(value) < kExact) return put(value);
    if (const auto whole = spelled_integer<std::int64_t>(spelling)) return number_integer(*whole);
    if (const auto whole = spelled_integer<std::uint64_t>(spelling)) return number_unsigned(*whole);
    return put(value);
  }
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
    if (static_cast<unsigned char>(c) < ' ') {
      out += text("\\u{:04x}", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  return out + '"';
}

std::string spell_leaf(const Json& value) {
  if (value.is_null()) return "null";
  if (value.is_boolean()) return text("{}", value.get<bool>());
  if (value.is_number_unsigned()) return text("{}", value.get<std::uint64_t>());
  if (value.is_number_integer()) return text("{}", value.get<std::int64_t>());
  if (value.is_number()) return text("{}", value.get<double>());
  return spell_string(value.get_ref<const std::string&>());
}

/// The library's `dump` writes either one line or a line for each value, and a schedule is hard to edit in
/// both. A negative `depth` writes one line, and gives up once `out` is longer than `limit`.
void spell(std::string& out, const Json& value, int depth, std::size_t limit = SIZE_MAX) {
  if (!value.is_structured()) {
    out += spell_leaf(value);
    return;
  }
  if (depth >= 0) {
    constexpr std::size_t kWidth = 90;
    const std::size_t start = out.size();
    spell(out, value, -1, start + kWidth);
    if (out.size() <= start + kWidth) return;
    out.resize(start);
  }
  const auto new_line = [&](std::size_t level) {
    if (depth >= 0) out.append("\n").append(2 * level, ' ');
  };
  out += value.is_array() ? '[' : '{';
  for (auto part = value.begin(); part != value.end() && out.size() <= limit; ++part) {
    if (part != value.begin()) out += depth < 0 ? ", " : ",";
    new_line(depth + 1);
    if (value.is_object()) out += spell_string(part.key()) + ": ";
    spell(out, *part, depth < 0 ? depth : depth + 1, limit);
  }
  new_line(depth);
  out += value.is_array() ? ']' : '}';
}

/// The text without a byte-order mark.
std::string as_utf8(std::string_view source) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  const llvm::ArrayRef bytes(source.data(), source.size());
  if (!llvm::hasUTF16ByteOrderMark(bytes))
    return std::string(source.substr(source.starts_with(kMark) ? kMark.size() : 0));
  std::string converted;
  if (!llvm::convertUTF16ToUTF8String(bytes, converted))
    throw ValueError("not valid JSON: the UTF-16 text is damaged or cut short");
  return converted;
}

bool is_space(std::string_view utf8) { return utf8.find_first_not_of(" \t\r\n") == std::string_view::npos; }

/// The library's parser has no option for these words.
std::string quote_non_finite(std::string_view rest) {
  constexpr std::array<std::string_view, 3> kWords{"Infinity", "-Infinity", "NaN"};
  std::string quoted;
  for (bool is_in_string = false; !rest.empty();) {
    const auto* const word =
        std::ranges::find_if(kWords, [&](std::string_view w) { return rest.starts_with(w); });
    const bool is_word = !is_in_string && word != kWords.end();
    const std::string_view piece = is_word ? *word : rest.substr(0, rest[0] == '\\' ? 2 : 1);
    if (piece == "\"") is_in_string = !is_in_string;
    quoted += is_word ? spell_string(piece) : piece;
    rest.remove_prefix(piece.size());
  }
  return quoted;
}

}  // namespace

bool is_blank(std::string_view source) { return is_space(as_utf8(source)); }

std::shared_ptr<const Json> parse_json(std::string_view source, NonFinite non_finite) {
  check_file_size(std::ssize(source));
  std::string utf8 = as_utf8(source);
  if (is_space(utf8)) throw ValueError("not valid JSON: it is empty");
  if (non_finite == NonFinite::AsStrings) utf8 = quote_non_finite(utf8);
  // The parser would take a zero byte for the end of the text, and ignore the rest.
  if (utf8.find('\0') != std::string::npos) throw ValueError("not valid JSON: it holds a zero byte");
  TreeBuilder builder;
  Json::sax_parse(utf8, &builder);
  return std::make_shared<const Json>(builder.take());
}

std::string dump_json(const Json& root) {
  std::string out;
  spell(out, root, 0);
  return std::move(out) + '\n';
}

void Field::refuse(std::string_view wanted) const {
  const std::string found = value_->is_array()    ? "a list"
                            : value_->is_object() ? "an object"
                            : value_->is_string() ? "the string " + in_quotes(string())
                                                  : spell_leaf(*value_);
  throw ValueError(text("expected {}{}, not {}", wanted, place(), found));
}

bool Field::boolean() const {
  if (!value_->is_boolean()) refuse("true or false");
  return value_->get<bool>();
}

std::int64_t Field::integer(std::int64_t low, std::int64_t high) const {
  const bool is_too_large = value_->is_number_unsigned() && value_->get<std::uint64_t>() > INT64_MAX;
  if ((!value_->is_number_integer() || is_too_large) &&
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
