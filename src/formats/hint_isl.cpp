// The parts of a hint that are in isl's notation.

#include <isl/id.h>
#include <isl/ilp.h>
#include <isl/stream.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>

#include "formats/hint_loops.h"
#include "support/format.h"

namespace frit::formats {
namespace {

using isl::Ref;
using schedule::HintLoop;

constexpr int kMaxVariables = 32;
constexpr int kMaxRows = 64;

/// isl's parser recurses, works with numbers of any size, and writes complaints to stderr. So it gets only
/// text that is short and flat.
const char* screened(const Field& value) {
  constexpr std::size_t kMaxLength = std::size_t{1} << 16;
  constexpr int kMaxDepth = 100;
  constexpr int kMaxDigits = 18;
  constexpr int kMaxOperators = 64;
  const std::string& source = value.string();
  if (source.size() > kMaxLength) throw ValueError(text("a string is longer than {} characters", kMaxLength));
  int depth = 0;
  int digits = 0;
  int operators = 0;
  for (const char c : source) {
    const auto is_among = [&](std::string_view set) { return set.find(c) != std::string_view::npos; };
    if (c == '^' || c > '~' || (c < ' ' && !is_among("\t\r\n")))
      throw ValueError(text("the character {} has no place in isl's notation", in_quotes({&c, 1})));
    depth += is_among("([{") ? 1 : is_among(")]}") ? -1 : 0;
    digits = c >= '0' && c <= '9' ? digits + 1 : 0;
    operators = is_among("[];") ? 0 : operators + (is_among("-*/%!?") ? 1 : 0);
    if (depth < 0) throw ValueError("a bracket closes that was not opened");
    if (depth > kMaxDepth) throw ValueError(text("brackets are nested more than {} deep", kMaxDepth));
    if (digits > kMaxDigits) throw ValueError(text("a number has more than {} digits", kMaxDigits));
    if (operators > kMaxOperators)
      throw ValueError(text("an expression has more than {} operators", kMaxOperators));
  }
  if (depth != 0) throw ValueError("a bracket is not closed");
  return source.c_str();
}

/// A single string stands for a list of one.
std::vector<Field> strings_in(const Field& value) {
  return value.json().is_array() ? value.items() : std::vector{value};
}

HintStatement& statement_for(const isl::Context& context, const Ref<isl_set>& set,
                             HintStatements& statements) {
  const int rank = context.count(FRIT_ISL(set_dim)(set.get(), isl_dim_set));
  if (rank > kMaxVariables) throw ValueError(text("a statement has more than {} variables", kMaxVariables));
  const auto [entry, is_new] = statements.try_emplace(isl::name_of(set), HintStatement{rank});
  if (entry->second.rank != rank)
    throw ValueError(text("the statement {} has both {} and {} variables", in_quotes(entry->first),
                          entry->second.rank, rank));
  return entry->second;
}

void add_extents(const isl::Context& context, const Ref<isl_union_set>& domain, HintStatements& statements) {
  for (const Ref<isl_set>& set : isl::parts_of(context, domain)) {
    HintStatement& statement = statement_for(context, set, statements);
    statement.extents.clear();
    for (int variable = 0; variable < statement.rank; ++variable) {
      try {
        const std::int64_t least = context.integer(FRIT_ISL(set_dim_min_val)(*set, variable));
        statement.extents.push_back(context.integer(FRIT_ISL(set_dim_max_val)(*set, variable)) - least + 1);
      } catch (const isl::Failure&) {
        throw Unusable(text("the domain of {} has no constant bounds", in_quotes(isl::name_of(set))));
      }
    }
  }
}

/// Finds the unit and the period of a function of one variable from where it first rises and first falls
/// back, and then has isl prove that those describe it.
HintLoop as_loop(const isl::Context& context, const Ref<isl_pw_aff>& function, int rank, int position,
                 int variable) {
  isl_map* map = FRIT_ISL(map_from_pw_aff)(*function);
  map = FRIT_ISL(map_project_out)(map, isl_dim_in, variable + 1, rank - variable - 1);
  map = FRIT_ISL(map_project_out)(map, isl_dim_in, 0, variable);
  const Ref all(FRIT_ISL(set_flatten)(FRIT_ISL(map_wrap)(FRIT_ISL(map_reset_tuple_id)(map, isl_dim_in))));
  const auto where = [&](const Ref<isl_set>& set, const std::string& condition) {
    const std::string source = text("{{ [v, index] : v >= 0 and {} }}", condition);
    return Ref(FRIT_ISL(set_intersect)(*set, FRIT_ISL(set_read_from_str)(context.get(), source.c_str())));
  };
  const auto first = [&](const std::string& condition) {
    const std::vector<std::int64_t> point = isl::least_point(context, *where(all, condition));
    return point.empty() ? 0 : point[0];
  };
  HintLoop loop{position, variable, first("index = 1")};
  if (loop.unit > 0) {
    loop.period = first(text("index = 0 and v > {}", loop.unit));
    const std::string dividend = loop.period == 0 ? "v" : text("(v mod {})", loop.period);
    const Ref wrong = where(all, text("index != floor({}/{})", dividend, loop.unit));
    if (context.holds(FRIT_ISL(set_is_empty)(wrong.get()))) return loop;
  }
  throw Unusable(text("loop {} is not a variable, its quotient or its remainder", position));
}

void add_row(const isl::Context& context, const Ref<isl_union_pw_aff>& row, HintLoop::Mapping mapping,
             HintStatements& statements) {
  for (const Ref<isl_pw_aff>& part : isl::parts_of(context, row)) {
    // In a hint, `/` rounds down.
    const Ref function(FRIT_ISL(pw_aff_drop_unused_params)(FRIT_ISL(pw_aff_floor)(*part)));
    HintStatement& statement =
        statement_for(context, Ref(context.made(FRIT_ISL(pw_aff_domain)(*function))), statements);
    const int position = statement.rows++;
    if (position == kMaxRows) throw ValueError(text("a statement has more than {} loops", kMaxRows));
    if (context.count(FRIT_ISL(pw_aff_dim)(function.get(), isl_dim_param)) > 0)
      throw Unusable(text("loop {} has a parameter", position));
    if (context.holds(FRIT_ISL(pw_aff_is_cst)(function.get()))) continue;
    std::vector<int> variables;
    for (int variable = 0; variable < statement.rank; ++variable) {
      if (context.holds(FRIT_ISL(pw_aff_involves_dims)(function.get(), isl_dim_in, variable, 1)))
        variables.push_back(variable);
    }
    if (variables.size() != 1) throw Unusable(text("loop {} mixes several variables", position));
    statement.loops.push_back(as_loop(context, function, statement.rank, position, variables[0]));
    statement.loops.back().mapping = mapping;
  }
}

/// A mark says how the band below it is mapped.
void add_bands(const isl::Context& context, const Ref<isl_schedule_node>& node, HintLoop::Mapping mapping,
               HintStatements& statements) {
  const isl_schedule_node_type type = FRIT_ISL(schedule_node_get_type)(node.get());
  if (type == isl_schedule_node_mark) {
    isl_id* const id = context.made(FRIT_ISL(schedule_node_mark_get_id)(node.get()));
    const char* const spelt = FRIT_ISL(id_get_name)(id);
    const std::string_view name = spelt == nullptr ? "" : spelt;
    if (name.starts_with("block_marker")) mapping = HintLoop::Mapping::Block;
    if (name.starts_with("thread_marker")) mapping = HintLoop::Mapping::Thread;
    if (name.starts_with("swizzle") || name.starts_with("vector")) mapping = HintLoop::Mapping::Vector;
    FRIT_ISL(id_free)(id);
  } else if (type == isl_schedule_node_band) {
    for (const Ref<isl_union_pw_aff>& row : isl::members_of(context, node))
      add_row(context, row, mapping, statements);
    mapping = HintLoop::Mapping::None;
  }
  for (const Ref<isl_schedule_node>& child : isl::children_of(context, node))
    add_bands(context, child, mapping, statements);
}

/// Where isl expects a key or a string in a tree, it takes a number for a pointer, and crashes.
void check_numbers(const isl::Context& context, const char* tree) {
  const std::unique_ptr<isl_stream, void (*)(isl_stream*)> stream(
      context.made(FRIT_ISL(stream_new_str)(context.get(), tree)), FRIT_ISL(stream_free));
  std::string word;
  std::vector<int> since_word;  // The types of the tokens after it, but for those within a list of flags.
  while (isl_token* const next = FRIT_ISL(stream_next_token)(stream.get())) {
    const std::unique_ptr<isl_token, void (*)(isl_token*)> token(next, FRIT_ISL(token_free));
    const int type = FRIT_ISL(token_get_type)(next);
    if (type == ISL_TOKEN_IDENT || type == ISL_TOKEN_STRING) {
      const std::unique_ptr<char, void (*)(void*)> spelt(
          context.made(FRIT_ISL(token_get_str)(context.get(), next)), std::free);
      word = spelt.get();
      since_word.clear();
      continue;
    }
    const bool is_in_list = word == "coincident" && since_word == std::vector<int>{':', '['};
    if (is_in_list && (type == ISL_TOKEN_VALUE || type == ',')) continue;
    if (type == ISL_TOKEN_VALUE && (word != "permutable" || since_word != std::vector<int>{':'}))
      throw ValueError(text("a number stands where a key or a string must, after {}", in_quotes(word)));
    since_word.push_back(type);
  }
}

Ref<isl_schedule> parse_tree(const isl::Context& context, const Field& tree, HintStatements& statements) {
  const char* const source = screened(tree);
  // The other style of YAML nests by indentation, which `screened` does not bound.
  if (tree.string().find_first_not_of(" \t\r\n") != tree.string().find('{'))
    throw ValueError("a schedule tree must be in braces");
  check_numbers(context, source);
  Ref parsed(context.made(FRIT_ISL(schedule_read_from_str)(context.get(), source)));
  add_extents(context, Ref(FRIT_ISL(schedule_get_domain)(parsed.get())), statements);
  return parsed;
}

}  // namespace

HintStatements read_schedule(const isl::Context& context, const Field& rows) {
  HintStatements statements;
  for (const Field& row : strings_in(rows)) {
    // One string may hold several loops.
    const Ref loops(context.made(FRIT_ISL(union_pw_multi_aff_read_from_str)(context.get(), screened(row))));
    const Ref all(context.made(FRIT_ISL(multi_union_pw_aff_from_union_pw_multi_aff)(*loops)));
    for (const Ref<isl_union_pw_aff>& loop : isl::members_of(context, all))
      add_row(context, loop, HintLoop::Mapping::None, statements);
  }
  return statements;
}

HintStatements read_tree(const isl::Context& context, const Field& tree) {
  HintStatements statements;
  const Ref root(context.made(FRIT_ISL(schedule_get_root)(parse_tree(context, tree, statements).get())));
  add_bands(context, root, HintLoop::Mapping::None, statements);
  return statements;
}

HintStatements read_domain(const isl::Context& context, const Field& domain) {
  HintStatements statements;
  for (const Field& set : strings_in(domain))
    add_extents(context, Ref(context.made(FRIT_ISL(union_set_read_from_str)(context.get(), screened(set)))),
                statements);
  return statements;
}

HintStatements read_pattern(const isl::Context& context, const Field& pattern) {
  HintStatements statements;
  (void)parse_tree(context, pattern, statements);
  return statements;
}

}  // namespace frit::formats
