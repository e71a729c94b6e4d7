#include "formats/tuning_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "formats/files.h"
#include "formats/schedule_file.h"
#include "frit/schedule.h"
#include "support/cache_root.h"
#include "support/format.h"

namespace frit {
namespace formats {
namespace {

constexpr const char* kFormat = "frit-tuning";

/// The entry for a section, without its outcome. The best grid depends on the number of threads.
Json label(const kernel::Section& section, const Target& target) {
  Json entry = Json::object();
  entry.add("kernel", schedule::kernel_id(section) + '-' + schedule::numbers_id(section));
  entry.add("target", target.name);
  entry.add("threads", target.threads);
  return entry;
}

std::string key_of(const Json& entry) {
  return text("{} {} {}", entry["kernel"].string(), entry["target"].string(), entry["threads"].integer());
}

Tuned read_outcome(const Json& entry) {
  const Json* const winner = entry.find("schedule");
  return {winner == nullptr ? std::nullopt : std::optional(read_part(*winner)), entry["seconds"].number(),
          entry["automatic_seconds"].number(), entry["candidates"].integer()};
}

}  // namespace

TuningFile::TuningFile(std::string path) : path_(path.empty() ? default_tuning_file() : std::move(path)) {
  in_context(path_, [&] { read(); });
}

void TuningFile::read() {
  if (access(path_.c_str(), F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR)) return;
  const std::string contents = read_file(path_);
  if (contents.empty()) return;
  const Json root = Json::parse(contents);
  check_document(root, kFormat);
  for (const Json& entry : root["kernels"].items()) {
    (void)read_outcome(entry);
    entries_.insert_or_assign(key_of(entry), entry);
  }
}

std::optional<Tuned> TuningFile::find(const kernel::Section& section, const Target& target) const {
  const auto found = entries_.find(key_of(label(section, target)));
  return found == entries_.end() ? std::nullopt : std::optional(read_outcome(found->second));
}

void TuningFile::update(const Json* entry) {
  in_context(path_, [&] {
    const FolderLock lock(path_);
    read();
    if (entry != nullptr) entries_.insert_or_assign(key_of(*entry), *entry);
    Json root = new_document(kFormat);
    Json& kernels = root.add("kernels", Json::list());
    for (const auto& [key, kept] : entries_) kernels.push(kept);
    const std::string contents = root.dump();
    if (std::ssize(contents) > kMaxFileBytes) throw ValueError("it is full; name another tuning file");
    write_file(path_, contents);
  });
}

void TuningFile::check_writable() { update(nullptr); }

void TuningFile::store(const kernel::Section& section, const Target& target, const Tuned& tuned) {
  Json entry = label(section, target);
  entry.add("seconds", tuned.seconds);
  entry.add("automatic_seconds", tuned.automatic_seconds);
  entry.add("candidates", tuned.candidates);
  entry.add("schedule", tuned.winner ? write_part(*tuned.winner) : Json());
  update(&entry);
}

}  // namespace formats

std::string default_tuning_file() {
  if (const char* const named = std::getenv("FRIT_TUNING_FILE"); named != nullptr && *named != '\0')
    return named;
  if (const std::string root = cache_root(); !root.empty()) return root + "/tuning.json";
  throw ValueError("frit has no cache folder to keep tuned schedules in; set FRIT_TUNING_FILE");
}

}  // namespace frit
