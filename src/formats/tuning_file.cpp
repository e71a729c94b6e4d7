#include "formats/tuning_file.h"

#include <unistd.h>

#include <cerrno>
#include <nlohmann/json.hpp>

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
  return {winner ? std::optional(read_part(*winner)) : std::nullopt, entry["seconds"].number(),
          entry["automatic_seconds"].number(), entry["candidates"].integer()};
}

}  // namespace

TuningFile::TuningFile(std::string path) : path_(std::move(path)) {
  in_context(path_, [&] { read(); });
}

void TuningFile::read() {
  if (access(path_.c_str(), F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR)) return;
  const std::string contents = read_file(path_);
  if (contents.empty()) return;
  const std::shared_ptr<const Json> root = parse_json(contents);
  for (const Field& entry : kernels_in(Field(*root), kTuningFormat)) {
    (void)read_outcome(entry);
    entries_.insert_or_assign(key_of(entry), std::shared_ptr<const Json>(root, &entry.json()));
  }
}

std::optional<Tuned> TuningFile::find(const kernel::Section& section, const Target& target) const {
  const auto found = entries_.find(key_of(Field(label(section, target))));
  return found == entries_.end() ? std::nullopt : std::optional(read_outcome(Field(*found->second)));
}

void TuningFile::update(const std::shared_ptr<const Json>& entry) {
  in_context(path_, [&] {
    const FolderLock lock(path_);
    read();
    if (entry != nullptr) entries_.insert_or_assign(key_of(Field(*entry)), entry);
    Json kernels = Json::array();
    for (const auto& [key, kept] : entries_) kernels.push_back(*kept);
    const std::string contents = dump_document(kTuningFormat, std::move(kernels));
    if (std::ssize(contents) > kMaxFileBytes) throw ValueError("it is full; name another tuning file");
    write_file(path_, contents);
  });
}

void TuningFile::check_writable() { update(nullptr); }

void TuningFile::store(const kernel::Section& section, const Target& target, const Tuned& tuned) {
  Json entry = label(section, target);
  entry["seconds"] = tuned.seconds;
  entry["automatic_seconds"] = tuned.automatic_seconds;
  entry["candidates"] = tuned.candidates;
  entry["schedule"] = tuned.winner ? write_part(*tuned.winner) : Json();
  update(std::make_shared<const Json>(std::move(entry)));
}

}  // namespace frit::formats
