#include "listing.h"

#include <charconv>
#include <map>

#include "demand.h"

namespace frit::sim::npu::final_ir {
namespace {

using Text = std::string_view;

/// What follows the first `mark`, or nothing if there is none.
Text after(Text text, Text mark) {
  const std::size_t at = text.find(mark);
  return at == Text::npos ? Text() : text.substr(at + mark.size());
}

/// What precedes the first of the characters `marks`.
Text until(Text text, Text marks) { return text.substr(0, text.find_first_of(marks)); }

std::int64_t number(Text text) {
  std::int64_t value = 0;
  demand(std::from_chars(text.begin(), text.end(), value).ec == std::errc(), "expected a number at '{}'",
         text);
  return value;
}

/// Each name in `text` that starts with `sigil`, without the sigil.
std::vector<std::string> names(Text text, Text sigil) {
  std::vector<std::string> result;
  while (!(text = after(text, sigil)).empty()) result.emplace_back(until(text, ",:() "));
  return result;
}

Text result_type(Text line) { return line.substr(line.rfind("-> ") + 3); }

/// Takes the sizes off the front of a type such as "8x?xf32".
Extents take_shape(Text& type) {
  Extents sizes;
  for (; type.find_first_of("?0123456789") == 0; type = after(type, "x")) {
    sizes.push_back(type[0] == '?' ? kDynamic : number(type));
  }
  return sizes;
}

Type element_type(Text type) {
  if (type.starts_with("memref<")) take_shape(type = after(type, "<"));
  return type_named(until(type, ",>"));
}

Function read_function(const std::vector<Text>& lines) {
  Function function;
  std::map<std::string, int> values, labels;
  const auto value = [&](const std::string& name) {
    return values.emplace(name, values.size()).first->second;
  };
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].starts_with(kLabel)) labels.emplace(names(lines[i], kLabel).at(0), i);
  }
  for (const Text line : lines) {
    Op& op = function.ops.emplace_back();
    op.line = line;
    op.name = line.starts_with(kLabel) ? kLabel : until(after(line, "\""), "\"");
    const Text head = until(line, "\"");
    const int count = op.name == kLabel || after(head, ":").empty() ? 0 : number(after(head, ":"));
    for (const std::string& name : names(head, "%")) {
      if (count == 0) op.results.push_back(value(name));
      for (int i = 0; i < count; ++i) op.results.push_back(value(text("{}#{}", name, i)));
    }
    const Text tail = after(line, "\"(");
    for (const std::string& name : names(until(tail, ")"), "%")) op.operands.push_back(value(name));
    for (const std::string& name : names(until(tail, "]"), kLabel)) op.successors.push_back(labels.at(name));
  }
  for (Text rest = lines.at(0); !(rest = after(rest, ": ")).empty();) {
    if (rest.starts_with("memref<")) function.array_types.push_back(element_type(rest));
  }
  function.values = values.size();
  return function;
}

}  // namespace

Text Op::attribute(Text key) const { return until(after(line, std::string(key) + " = "), " ,}"); }

Extents Op::array(Text key) const {
  Extents numbers;
  for (Text rest = until(after(line, key), ">");
       !(rest = after(rest, numbers.empty() ? ": " : ", ")).empty();) {
    numbers.push_back(number(rest));
  }
  return numbers;
}

Type Op::type() const { return element_type(result_type(line)); }

Extents Op::shape() const {
  Text type = after(result_type(line), "<");
  return take_shape(type);
}

Text Op::space() const { return until(after(result_type(line), "address_space<"), ">"); }

std::vector<Function> read_entry_functions(Text module) {
  std::vector<Function> functions;
  std::vector<Text> body;
  for (; !module.empty(); module = after(module, "\n")) {
    Text line = until(module, "\n");
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
    if (line.starts_with("\"func.func\"")) {
      body.clear();
    } else if (line.starts_with("})") && line.find("hacc.entry") != Text::npos) {
      functions.push_back(read_function(body));
      functions.back().on_cube = line.find("func_core_type<AIC>") != Text::npos;
    } else {
      body.push_back(line);
    }
  }
  demand(!functions.empty(), "the module has no entry function");
  return functions;
}

}  // namespace frit::sim::npu::final_ir
