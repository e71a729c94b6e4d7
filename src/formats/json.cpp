#include "formats/json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "formats/files.h"
#include "support/format.h"

namespace frit::formats {
namespace {

std::string printable(std::string_view raw, std::size_t limit) {
  std::string shown;
  for (const char c : raw.substr(0, limit))
    shown += c >= ' ' && c <= '~' ? std::string(1, c) : text("\\x{:02x}", static_cast<unsigned char>(c));
  return raw.size() > limit ? shown + "..." : shown;
}

/// Receives the library's events.
class TreeBuilder {
 public:
  Json take() { return std::move(root_); }

  bool null() { return put({}); }
  bool boolean(bool value) { return put(value); }
  bool number_integer(std::int64_t value) { return put(value); }
  bool number_unsigned(std::uint64_t value) {
    return value > INT64_MAX ? put(static_cast<double>(value)) : put(static_cast<std::int64_t>(value));
  }
  bool number_float(double value, const std::string& /*spelling*/) { return put(value); }
  bool string(std::string& value) { return put(std::move(value)); }
  static bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) { return open(Json::list()); }
  bool key(std::string& name) {
    key_ = std::move(name);
    return true;
  }
  bool end_array() {
    open_.pop_back();
    return true;
  }
  bool end_object() {
    std::vector<std::string_view> keys;
    for (const Json& member : open_.back()->members()) keys.emplace_back(member.key());
    std::sort(keys.begin(), keys.end());
    if (const auto twice = std::adjacent_find(keys.begin(), keys.end()); twice != keys.end())
      throw ValueError(text("the key {} appears twice in one object", in_quotes(*twice)));
    return end_array();
  }
  static bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                          const std::exception& error) {
    const std::string_view message = error.what();
    constexpr std::size_t kShown = 200;
    throw ValueError(text("not valid JSON: {}", printable(message.substr(message.find("] ") + 2), kShown)));
  }

 private:
  Json& place(Json value) {
    // A value takes far more memory in the tree than in the text.
    constexpr std::int64_t kMaxValues = 8'000'000;
    if (++count_ > kMaxValues) throw ValueError(text("the JSON has more than {} values", kMaxValues));
    if (open_.empty()) return root_ = std::move(value);
    Json& parent = *open_.back();
    return parent.is_list() ? parent.push(std::move(value)) : parent.add(std::move(key_), std::move(value));
  }
  bool put(Json value) {
    place(std::move(value));
    return true;
  }
  bool open(Json value) {
    if (std::ssize(open_) == kMaxJsonDepth)
      throw ValueError(text("the JSON is nested more than {} deep", kMaxJsonDepth));
    open_.push_back(&place(std::move(value)));
    return true;
  }

  Json root_;
  std::vector<Json*> open_;
  std::string key_;
  std::int64_t count_ = 0;
};

/// What is not ASCII can only stand in a string, where JSON's escapes are UTF-16 already.
std::string from_utf16(std::string_view source) {
  if (source.size() % 2 != 0) throw ValueError("not valid JSON: the UTF-16 text is cut short");
  const int low = source[0] == '\xff' ? 0 : 1;
  std::string result;
  for (std::size_t at = 2; at < source.size(); at += 2) {
    const int unit =
        static_cast<unsigned char>(source[at + low]) | static_cast<unsigned char>(source[at + 1 - low]) << 8;
    result += unit < 0x80 ? std::string(1, static_cast<char>(unit)) : text("\\u{:04x}", unit);
  }
  return result;
}

void write_string(std::string& out, std::string_view value) {
  out += '"';
  for (const char c : value) {
    if (c == '"' || c == '\\') out += '\\';
    out += static_cast<unsigned char>(c) < ' ' ? text("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
  }
  out += '"';
}

}  // namespace

Json Json::list() {
  Json made;
  made.value_ = List();
  return made;
}

Json Json::object() {
  Json made;
  made.value_ = Object();
  return made;
}

Json Json::parse(std::string_view source) {
  check_file_size(std::ssize(source));
  if (source.starts_with("\xff\xfe") || source.starts_with("\xfe\xff")) return parse(from_utf16(source));
  // The library would take it for the end of the text.
  if (source.find('\0') != std::string_view::npos) throw ValueError("not valid JSON: it holds a zero byte");
  TreeBuilder builder;
  nlohmann::json::sax_parse(source.begin(), source.end(), &builder);
  return builder.take();
}

std::string Json::dump() const {
  std::string out;
  write(out, 0);
  return out + '\n';
}

/// A negative `depth` writes one line.
void Json::write(std::string& out, int depth) const {
  if (is_string()) return write_string(out, string());
  if (!is_list() && !is_object()) {
    if (is_number()) {
      out += is_integer() ? text("{}", integer()) : text("{}", number());
    } else {
      out += is_null() ? "null" : text("{}", boolean());
    }
    return;
  }
  if (depth >= 0) {
    constexpr std::size_t kWidth = 90;
    std::string line;
    write(line, -1);
    if (line.size() <= kWidth) return void(out += line);
  }
  const auto new_line = [&](std::size_t level) { return '\n' + std::string(2 * level, ' '); };
  const std::vector<Json>& parts = is_list() ? items() : members();
  out += is_list() ? '[' : '{';
  for (const Json& part : parts) {
    if (&part != parts.data()) out += depth < 0 ? ", " : ",";
    if (depth >= 0) out += new_line(depth + 1);
    if (is_object()) {
      write_string(out, part.key());
      out += ": ";
    }
    part.write(out, depth < 0 ? depth : depth + 1);
  }
  if (depth >= 0) out += new_line(depth);
  out += is_list() ? ']' : '}';
}

void Json::refuse(std::string_view wanted) const {
  std::string found = is_list() ? "a list" : "an object";
  if (is_string()) {
    found = "the string " + in_quotes(string());
  } else if (!is_list() && !is_object()) {
    write(found = "", -1);
  }
  throw ValueError(
      text("expected {}{}, not {}", wanted, key_.empty() ? "" : " in " + in_quotes(key_), found));
}

bool Json::boolean() const {
  if (!is_bool()) refuse("true or false");
  return std::get<bool>(value_);
}

std::int64_t Json::integer(std::int64_t low, std::int64_t high) const {
  constexpr double kExact = 0x1p53;
  if (!is_integer() && !(is_number() && std::abs(number()) <= kExact && std::trunc(number()) == number()))
    refuse("an integer");
  const std::int64_t value = is_integer() ? std::get<std::int64_t>(value_) : std::llround(number());
  if (value < low || value > high) refuse(text("an integer from {} to {}", low, high));
  return value;
}

double Json::number() const {
  if (!is_number()) refuse("a number");
  return is_integer() ? static_cast<double>(std::get<std::int64_t>(value_)) : std::get<double>(value_);
}

const std::string& Json::string() const {
  if (!is_string()) refuse("a string");
  return std::get<std::string>(value_);
}

const std::vector<Json>& Json::items() const {
  if (!is_list()) refuse("a list");
  return std::get<List>(value_).items;
}

const std::vector<Json>& Json::members() const {
  if (!is_object()) refuse("an object");
  return std::get<Object>(value_).members;
}

const Json* Json::find(std::string_view key) const {
  for (const Json& member : members()) {
    if (member.key_ == key) return member.is_null() ? nullptr : &member;
  }
  return nullptr;
}

const Json& Json::operator[](std::string_view key) const {
  if (const Json* member = find(key)) return *member;
  throw ValueError(text("'{}' is missing{}", key, key_.empty() ? "" : " in " + in_quotes(key_)));
}

Json& Json::push(Json item) {
  constexpr std::size_t kShortKey = 15;  // Held without an allocation, however long the list.
  item.key_ = key_.size() > kShortKey ? key_.substr(0, kShortKey - 3) + "..." : key_;
  return std::get<List>(value_).items.emplace_back(std::move(item));
}

Json& Json::add(std::string key, Json value) {
  value.key_ = std::move(key);
  return std::get<Object>(value_).members.emplace_back(std::move(value));
}

std::string in_quotes(std::string_view name) {
  constexpr std::size_t kShown = 120;
  return "'" + printable(name, kShown) + "'";
}

}  // namespace frit::formats
