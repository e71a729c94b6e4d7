#include "formats/schedule_file.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "support/format.h"

namespace frit::formats {
namespace {

using kernel::axis_name;
using kernel::AxisId;
using schedule::Block;
using schedule::Loop;
using schedule::Step;

constexpr int kVersion = 1;
constexpr std::int64_t kMaxStep = std::int64_t{1} << 48;
constexpr std::int64_t kMaxPadding = 1 << 16;
constexpr std::size_t kMaxRegroupings = 64;

/// A misspelt key must not pass for a missing one.
void check_keys(const Json& object, std::initializer_list<std::string_view> known) {
  for (const Json& member : object.members()) {
    if (std::find(known.begin(), known.end(), member.key()) == known.end()) {
      throw ValueError(text("{} is not among the keys {}", in_quotes(member.key()),
                            join(known, ", ", [](std::string_view key) { return std::string(key); })));
    }
  }
}

const std::vector<Json>& list_at(const Json& object, std::string_view key) {
  static const std::vector<Json> none;
  return object.find(key) == nullptr ? none : object[key].items();
}

bool flag_at(const Json& object, std::string_view key) {
  return object.find(key) != nullptr && object[key].boolean();
}

std::int64_t count_at(const Json& object, std::string_view key, std::int64_t least, std::int64_t most) {
  return object.find(key) == nullptr ? least : object[key].integer(least, most);
}

int read_name(const Json& name, std::string_view prefix, std::int64_t end) {
  const std::optional<std::int64_t> number = number_after(prefix, name.string());
  if (number && *number < end) return static_cast<int>(*number);
  throw ValueError(text("expected a name such as '{}0' in {}, not {}", prefix, in_quotes(name.key()),
                        in_quotes(name.string())));
}

AxisId read_axis(const Json& name) { return read_name(name, "i", kernel::kMaxAxes); }
kernel::ExprId read_value(const Json& name) { return read_name(name, "%", INT32_MAX); }

Json write_loop(const Loop& loop) {
  Json json = Json::object();
  json.add("role", schedule::kRoleNames[static_cast<int>(loop.role)]);
  json.add("axis", axis_name(loop.axis));
  json.add("by", loop.step);
  if (loop.continues_sum) json.add("continues_sum", true);
  if (loop.threads > 1) {
    json.add("threads", loop.threads);
    json.add("thread_stride", loop.thread_stride);
  }
  return json;
}

Loop read_loop(const Json& json) {
  check_keys(json, {"role", "axis", "by", "continues_sum", "threads", "thread_stride"});
  const auto& names = schedule::kRoleNames;
  const auto* const role = std::find(names.begin(), names.end(), json["role"].string());
  if (role == names.end())
    throw ValueError(
        text("a loop is grid, serial, unrolled or vector, not {}", in_quotes(json["role"].string())));
  return {.axis = read_axis(json["axis"]),
          .step = json["by"].integer(1, kMaxStep),
          .role = static_cast<schedule::Role>(role - names.begin()),
          .continues_sum = flag_at(json, "continues_sum"),
          .threads = static_cast<int>(count_at(json, "threads", 1, schedule::kMaxTeamSize)),
          .thread_stride = static_cast<int>(count_at(json, "thread_stride", 1, schedule::kMaxTeamSize))};
}

Json write_step(const Step& step) {
  Json json = Json::object();
  json.add("value", text("%{}", step.expr));
  if (step.combines) json.add("combines", true);
  if (step.outlives_nest) json.add("outlives_nest", true);
  if (step.streams) json.add("streams", true);
  if (!step.layout.empty()) {
    Json& layout = json.add("layout", Json::list());
    for (const AxisId axis : step.layout) layout.push(axis_name(axis));
  }
  if (step.panel != 0) json.add("panel", step.panel);
  if (step.padding != 0) json.add("padding", step.padding);
  if (step.is_transposed) json.add("transposed", true);
  return json;
}

Step read_step(const Json& json) {
  check_keys(json,
             {"value", "combines", "outlives_nest", "streams", "layout", "panel", "padding", "transposed"});
  Step step{.expr = read_value(json["value"]),
            .combines = flag_at(json, "combines"),
            .outlives_nest = flag_at(json, "outlives_nest"),
            .streams = flag_at(json, "streams"),
            .panel = count_at(json, "panel", 0, kMaxPadding),
            .padding = count_at(json, "padding", 0, kMaxPadding),
            .is_transposed = flag_at(json, "transposed")};
  for (const Json& axis : list_at(json, "layout")) step.layout.push_back(read_axis(axis));
  return step;
}

template <typename Items, typename Write>
void add_list(Json& object, const char* key, const Items& items, Write write) {
  if (items.empty()) return;
  Json& list = object.add(key, Json::list());
  for (const auto& item : items) list.push(write(item));
}

Json write_block(const Block& block) {
  Json json = Json::object();
  add_list(json, "loops", block.loops, write_loop);
  add_list(json, "blocks", block.children, write_block);
  add_list(json, "steps", block.steps, write_step);
  add_list(json, "prefetches", block.prefetches, [](const schedule::Prefetch& wanted) {
    Json prefetch = Json::object();
    prefetch.add("value", text("%{}", wanted.expr));
    prefetch.add("distance", wanted.distance);
    return prefetch;
  });
  return json;
}

Block read_block(const Json& json) {
  check_keys(json, {"loops", "blocks", "steps", "prefetches"});
  Block block;
  for (const Json& loop : list_at(json, "loops")) block.loops.push_back(read_loop(loop));
  for (const Json& child : list_at(json, "blocks")) block.children.push_back(read_block(child));
  for (const Json& step : list_at(json, "steps")) block.steps.push_back(read_step(step));
  for (const Json& prefetch : list_at(json, "prefetches")) {
    check_keys(prefetch, {"value", "distance"});
    block.prefetches.push_back(
        {read_value(prefetch["value"]), prefetch["distance"].integer(-kMaxStep, kMaxStep)});
  }
  return block;
}

std::vector<std::string> lines_of(const std::string& listing) {
  std::vector<std::string> lines;
  for (std::size_t start = 0; start < listing.size(); start += lines.back().size() + 1)
    lines.push_back(listing.substr(start, listing.find('\n', start) - start));
  return lines;
}

Json write_regrouping(const schedule::Regrouping& change) {
  Json json = Json::object();
  json.add("axis", axis_name(change.axis));
  if (change.inner == kernel::kNoAxis) {
    json.add("sheds", change.length);
  } else {
    json.add("absorbs", axis_name(change.inner));
  }
  return json;
}

schedule::Regrouping read_regrouping(const Json& json) {
  const bool fuses = json.find("absorbs") != nullptr;
  check_keys(json, {"axis", fuses ? "absorbs" : "sheds"});
  if (fuses) return {.axis = read_axis(json["axis"]), .inner = read_axis(json["absorbs"])};
  return {.axis = read_axis(json["axis"]), .length = json["sheds"].integer(2, kMaxStep)};
}

}  // namespace

Json new_document(const char* format) {
  Json root = Json::object();
  root.add("format", format);
  root.add("version", kVersion);
  return root;
}

void check_document(const Json& root, const char* format) {
  const Json* const found = root.find("format");
  if (found == nullptr || found->string() != format)
    throw ValueError(text("its 'format' is not '{}'", format));
  if (const std::int64_t version = root["version"].integer(1); version > kVersion)
    throw ValueError(
        text("it has version {}, and this release reads up to {}; upgrade frit", version, kVersion));
}

Json write_part(const schedule::Part& part) {
  Json json = Json::object();
  json.add("id", part.kernel);
  json.add("device", part.device);
  add_list(json, "extents", part.extents, [](std::int64_t extent) { return Json(extent); });
  add_list(json, "regroup", part.regroupings, write_regrouping);
  add_list(json, "stages", part.section ? lines_of(to_string(*part.section)) : part.stages,
           [](const std::string& line) { return Json(line); });
  add_list(json, "nests", part.schedule.nests, write_block);
  return json;
}

schedule::Part read_part(const Json& json) {
  check_keys(json, {"id", "device", "extents", "regroup", "stages", "nests"});
  const std::string& device = json["device"].string();
  if (device != "cpu" && device != "cuda")
    throw ValueError(text("'device' is cpu or cuda, not {}", in_quotes(device)));
  schedule::Part part{.kernel = json["id"].string(), .device = device};
  for (const Json& extent : list_at(json, "extents")) part.extents.push_back(extent.integer(1));
  if (list_at(json, "regroup").size() > kMaxRegroupings)
    throw ValueError(text("'regroup' has more than {} entries", kMaxRegroupings));
  for (const Json& change : list_at(json, "regroup")) part.regroupings.push_back(read_regrouping(change));
  for (const Json& line : list_at(json, "stages")) part.stages.push_back(line.string());
  for (const Json& nest : json["nests"].items()) part.schedule.nests.push_back(read_block(nest));
  return part;
}

std::optional<std::int64_t> number_after(std::string_view prefix, std::string_view name) {
  if (!name.starts_with(prefix)) return std::nullopt;
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(name.begin() + prefix.size(), name.end(), number);
  return error == std::errc() && end == name.end() && number >= 0 ? std::optional(number) : std::nullopt;
}

}  // namespace frit::formats
