#include "formats/tuning_file.h"

#include <unistd.h>

#include <cerrno>
#include <nlohmann/json.hpp>

#include "formats/draft.h"
#include "formats/files.h"
#include "formats/schedule_file.h"
#include "support/format.h"

namespace frit::formats {
namespace {

constexpr const char* kTuningFormat = "frit-tuning";

/// The keys that identify a section's entry. They include the thread count, on which the best grid depends.
Json label(const kernel::Section& section, const Target& target) {
  return {{"kernel", schedule::kernel_id(section) + '-' + schedule::numbers_id(section)},
          {"target", target.name},
          {"threads", target.threads}};
}

std::string key_of(const Field& entry) {
  return text("{} {} {}", entry["kernel"].string(), entry["target"].string(), entry["threads"].integer());
}

Tuned read_outcome(const Field& entry) {
  const std::optional<Field> winner = entry.find("schedule");
  const std::optional<Field> budget = entry.find("budget");
  return {winner ? std::optional(read_part(*winner)) : std::nullopt, entry["seconds"].number(),
          entry["automatic_seconds"].number(), entry["candidates"].integer(), budget ? budget->number() : 0};
}

}  // namespace

TuningFile::TuningFile(std::string path) : path_(std::move(path)) {
  in_context(path_, [&] { read(); });
}

void TuningFile::read() {
  const bool is_absent = access(file_name(path_).c_str(), F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
  std::string contents = is_absent ? "" : read_file(path_);
  if (root_ && contents == contents_) return;
  const std::shared_ptr<const Json> root =
      is_blank(contents) ? std::make_shared<const Json>(make_document(kTuningFormat, Json::array()))
                         : parse_json(contents);
  for (const Field& entry : kernels_in(Field(*root), kTuningFormat)) {
    (void)read_outcome(entry);
    entries_.insert_or_assign(key_of(entry), std::shared_ptr<const Json>(root, &entry.json()));
  }
  root_ = root;
  contents_ = std::move(contents);
}

std::optional<Tuned> TuningFile::find(const kernel::Section& section, const Target& target) const {
  const auto found = entries_.find(key_of(Field(label(section, target))));
  return found == entries_.end() ? std::nullopt : std::optional(read_outcome(Field(*found->second)));
}

void TuningFile::check_writable() const {
  in_context(path_ + ": cannot be written", [&] {
    make_folder_of(path_);
    const Draft trial(path_);
  });
}

void TuningFile::add(const kernel::Section& section, const Target& target, const Tuned& tuned) {
  Json entry = label(section, target);
  entry["seconds"] = tuned.seconds;
  entry["automatic_seconds"] = tuned.automatic_seconds;
  entry["candidates"] = tuned.candidates;
  entry["budget"] = tuned.budget;
  entry["schedule"] = tuned.winner ? write_part(*tuned.winner) : Json();
  const std::string key = key_of(Field(entry));
  added_.insert_or_assign(key, std::make_shared<const Json>(std::move(entry)));
}

void TuningFile::save() {
  if (added_.empty()) return;
  in_context(path_ + ": cannot be written", [&] {
    make_folder_of(path_);
    Draft draft(path_);
    read();
    Json document = Json::object();
    for (const Field& member : Field(*root_).members())
      document[member.key()] = member.key() == "kernels" ? Json::array() : member.json();
    for (const auto& [key, entry] : added_) {
      std::shared_ptr<const Json>& kept = entries_[key];
      if (!kept || read_outcome(Field(*kept)).is_untried() || !read_outcome(Field(*entry)).is_untried())
        kept = entry;
    }
    Json& kernels = document["kernels"];
    for (const auto& [key, kept] : entries_) kernels.push_back(*kept);
    std::string contents = dump_json(document);
    if (std::ssize(contents) > kMaxFileBytes) throw ValueError("it is full; name another tuning file");
    draft.write(contents);
    draft.commit();
    contents_ = std::move(contents);
  });
  added_.clear();
}

}  // namespace frit::formats
