#include "formats/schedule_file.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <initializer_list>
#include <nlohmann/json.hpp>

#include "support/format.h"

namespace frit::formats {
namespace {

using kernel::axis_name;
using kernel::AxisId;
using schedule::Block;
using schedule::Loop;
using schedule::Step;

constexpr const char* kScheduleFormat = "frit-schedule";
constexpr int kVersion = 1;
constexpr std::int64_t kMaxPadding = 1 << 16;
constexpr std::size_t kMaxRegroupings = 64;

/// A misspelt key must not pass for a missing one.
void check_keys(const Field& object, std::initializer_list<std::string_view> known) {
  for (const Field& member : object.members()) {
    if (std::find(known.begin(), known.end(), member.key()) == known.end()) {
      throw ValueError(
          text("{} is not among the keys {}", in_quotes(member.key()), join(known, ", ", std::identity())));
    }
  }
}

std::vector<Field> list_at(const Field& object, std::string_view key) {
  return object.find(key) ? object[key].items() : std::vector<Field>();
}

bool flag_at(const Field& object, std::string_view key) { return object.find(key) && object[key].boolean(); }

std::int64_t count_at(const Field& object, std::string_view key, std::int64_t least, std::int64_t most) {
  return object.find(key) ? object[key].integer(least, most) : least;
}

int read_name(const Field& name, std::string_view prefix, std::int64_t end) {
  const std::optional<std::int64_t> number = number_after(prefix, name.string());
  if (number && *number < end) return static_cast<int>(*number);
  throw ValueError(text("expected a name such as '{}0' in {}, not {}", prefix, in_quotes(name.key()),
                        in_quotes(name.string())));
}

AxisId read_axis(const Field& name) { return read_name(name, "i", kernel::kMaxAxes); }
kernel::ExprId read_value(const Field& name) { return read_name(name, "%", INT32_MAX); }

Json write_loop(const Loop& loop) {
  Json json = Json::object();
  json["role"] = schedule::kRoleNames[static_cast<int>(loop.role)];
  json["axis"] = axis_name(loop.axis);
  json["by"] = std::int64_t{loop.by};
  if (loop.continues_sum) json["continues_sum"] = true;
  if (loop.threads > 1) {
    json["threads"] = loop.threads;
    json["thread_stride"] = loop.thread_stride;
  }
  if (loop.groups > 1) {
    json["groups"] = loop.groups;
    json["group_stride"] = loop.group_stride;
  }
  if (loop.ahead > 0) json["ahead"] = loop.ahead;
  if (loop.aligned_to != kernel::kNoExpr) json["aligned_to"] = text("%{}", loop.aligned_to);
  return json;
}

Loop read_loop(const Field& json) {
  check_keys(json, {"role", "axis", "by", "continues_sum", "threads", "thread_stride", "groups",
                    "group_stride", "ahead", "aligned_to"});
  const auto& names = schedule::kRoleNames;
  const auto* const role = std::find(names.begin(), names.end(), json["role"].string());
  if (role == names.end())
    throw ValueError(
        text("a loop is grid, serial, matrix, unrolled or vector, not {}", in_quotes(json["role"].string())));
  return {.axis = read_axis(json["axis"]),
          .by = json["by"].integer(1, kMaxLength),
          .role = static_cast<schedule::Role>(role - names.begin()),
          .continues_sum = flag_at(json, "continues_sum"),
          .threads = static_cast<int>(count_at(json, "threads", 1, schedule::kMaxTeamSize)),
          .thread_stride = static_cast<int>(count_at(json, "thread_stride", 1, schedule::kMaxTeamSize)),
          .groups = static_cast<int>(count_at(json, "groups", 1, schedule::kMaxTeamSize)),
          .group_stride = static_cast<int>(count_at(json, "group_stride", 1, schedule::kMaxTeamSize)),
          .ahead = static_cast<int>(count_at(json, "ahead", 0, schedule::kMaxAhead)),
          .aligned_to = json.find("aligned_to") ? read_value(json["aligned_to"]) : kernel::kNoExpr};
}

Json write_step(const Step& step) {
  Json json = Json::object();
  json["value"] = text("%{}", step.expr);
  if (step.combines) json["combines"] = true;
  if (step.outlives_nest) json["outlives_nest"] = true;
  if (step.streams) json["streams"] = true;
  for (const AxisId axis : step.layout) json["layout"].push_back(axis_name(axis));
  if (step.panel != 0) json["panel"] = step.panel;
  if (step.padding != 0) json["padding"] = step.padding;
  if (step.is_transposed) json["transposed"] = true;
  if (step.sorts) json["sorts"] = true;
  if (step.is_local) json["local"] = true;
  if (step.runs) json["runs"] = true;
  return json;
}

Step read_step(const Field& json) {
  check_keys(json, {"value", "combines", "outlives_nest", "streams", "layout", "panel", "padding",
                    "transposed", "sorts", "local", "runs"});
  Step step{.expr = read_value(json["value"]),
            .combines = flag_at(json, "combines"),
            .outlives_nest = flag_at(json, "outlives_nest"),
            .streams = flag_at(json, "streams"),
            .panel = count_at(json, "panel", 0, kMaxPadding),
            .padding = count_at(json, "padding", 0, kMaxPadding),
            .is_transposed = flag_at(json, "transposed"),
            .sorts = flag_at(json, "sorts"),
            .is_local = flag_at(json, "local"),
            .runs = flag_at(json, "runs")};
  for (const Field& axis : list_at(json, "layout")) step.layout.push_back(read_axis(axis));
  return step;
}

Json write_block(const Block& block) {
  Json json = Json::object();
  for (const Loop& loop : block.loops) json["loops"].push_back(write_loop(loop));
  for (const Block& child : block.children) json["blocks"].push_back(write_block(child));
  for (const Step& step : block.steps) json["steps"].push_back(write_step(step));
  for (const schedule::Prefetch& prefetch : block.prefetches) {
    json["prefetches"].push_back(
        {{"value", text("%{}", prefetch.expr)}, {"distance", std::int64_t{prefetch.distance}}});
    if (prefetch.pace != 0) json["prefetches"].back()["pace"] = std::int64_t{prefetch.pace};
  }
  return json;
}

Block read_block(const Field& json) {
  check_keys(json, {"loops", "blocks", "steps", "prefetches"});
  Block block;
  for (const Field& loop : list_at(json, "loops")) block.loops.push_back(read_loop(loop));
  for (const Field& child : list_at(json, "blocks")) block.children.push_back(read_block(child));
  for (const Field& step : list_at(json, "steps")) block.steps.push_back(read_step(step));
  for (const Field& prefetch : list_at(json, "prefetches")) {
    check_keys(prefetch, {"value", "distance", "pace"});
    block.prefetches.push_back({.expr = read_value(prefetch["value"]),
                                .distance = prefetch["distance"].integer(-kMaxLength, kMaxLength),
                                .pace = count_at(prefetch, "pace", 0, schedule::kMaxPace)});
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
  if (change.inner == kernel::kNoAxis) return {{"axis", axis_name(change.axis)}, {"sheds", change.length}};
  return {{"axis", axis_name(change.axis)}, {"absorbs", axis_name(change.inner)}};
}

schedule::Regrouping read_regrouping(const Field& json) {
  const bool fuses = json.find("absorbs").has_value();
  check_keys(json, {"axis", fuses ? "absorbs" : "sheds"});
  if (fuses) return {.axis = read_axis(json["axis"]), .inner = read_axis(json["absorbs"])};
  return {.axis = read_axis(json["axis"]), .length = json["sheds"].integer(2, kMaxLength)};
}

}  // namespace

std::string dump_schedule(const SharedParts& parts) {
  Json kernels = Json::array();
  for (const auto& part : parts) kernels.push_back(write_part(*part));
  return dump_json(make_document(kScheduleFormat, std::move(kernels)));
}

SharedParts parse_schedule(std::string_view json) {
  const std::shared_ptr<const Json> root = parse_json(json);
  SharedParts parts;
  const std::vector<Field> entries = kernels_in(Field(*root), kScheduleFormat);
  check_keys(Field(*root), {"format", "version", "kernels"});
  for (const Field& entry : entries) {
    in_context(text("kernel {}", parts.size()),
               [&] { parts.push_back(std::make_shared<const schedule::Part>(read_part(entry))); });
  }
  return parts;
}

Json make_document(const char* format, Json kernels) {
  return {{"format", format}, {"version", kVersion}, {"kernels", std::move(kernels)}};
}

std::vector<Field> kernels_in(const Field& root, const char* format) {
  if (!root.find("format") || root["format"].string() != format)
    throw ValueError(text("its 'format' is not '{}'", format));
  if (const std::int64_t version = root["version"].integer(1); version > kVersion)
    throw ValueError(
        text("it has version {}, and this release reads up to {}; upgrade frit", version, kVersion));
  return root["kernels"].items();
}

Json write_part(const schedule::Part& part) {
  Json json = Json::object();
  json["id"] = part.kernel;
  json["device"] = part.device;
  for (const std::int64_t extent : part.extents) json["extents"].push_back(extent);
  for (const schedule::Regrouping& change : part.regroupings)
    json["regroup"].push_back(write_regrouping(change));
  for (const std::string& line : part.section ? lines_of(to_string(*part.section)) : part.stages)
    json["stages"].push_back(line);
  for (const Block& nest : part.schedule.nests) json["nests"].push_back(write_block(nest));
  return json;
}

schedule::Part read_part(const Field& json) {
  check_keys(json, {"id", "device", "extents", "regroup", "stages", "nests"});
  const std::string device = json["device"].string();
  if (device != "cpu" && device != "cuda" && device != "ascend")
    throw ValueError(text("'device' is cpu, cuda or ascend, not {}", in_quotes(device)));
  schedule::Part part{.kernel = json["id"].string(), .device = device};
  for (const Field& extent : list_at(json, "extents")) part.extents.push_back(extent.integer(1));
  if (list_at(json, "regroup").size() > kMaxRegroupings)
    throw ValueError(text("'regroup' has more than {} entries", kMaxRegroupings));
  for (const Field& change : list_at(json, "regroup")) part.regroupings.push_back(read_regrouping(change));
  for (const Field& line : list_at(json, "stages")) part.stages.push_back(line.string());
  for (const Field& nest : json["nests"].items()) part.schedule.nests.push_back(read_block(nest));
  return part;
}

std::optional<std::int64_t> number_after(std::string_view prefix, std::string_view name) {
  if (!name.starts_with(prefix)) return std::nullopt;
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(name.begin() + prefix.size(), name.end(), number);
  return error == std::errc() && end == name.end() && number >= 0 ? std::optional(number) : std::nullopt;
}

}  // namespace frit::formats
