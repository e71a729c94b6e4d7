#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "formats/json.h"
#include "schedule/manual/part.h"

namespace frit::formats {

/// What the tuner found for one section.
struct Tuned {
  /// Absent if nothing beat the automatic schedule.
  std::optional<schedule::Part> winner;
  double seconds = 0;
  double automatic_seconds = 0;
  std::int64_t candidates = 0;
  /// The seconds that the search was given.
  double budget = 0;

  /// Whether nothing was learned, so that a larger budget should search again.
  [[nodiscard]] bool is_untried() const { return candidates == 0 && !winner; }
};

/// The file in which the tuner keeps the best schedule of each section, for each target and thread count.
///
/// Its methods throw `ValueError`, with the file's name. A file that cannot be read is never replaced.
class TuningFile {
 public:
  /// The file need not exist.
  explicit TuningFile(std::string path);

  [[nodiscard]] std::optional<Tuned> find(const kernel::Section& section, const Target& target) const;
  /// Makes the folder if need be, so that a search does not end with nowhere to put its result.
  void check_writable() const;
  /// Keeps an outcome for `save`.
  void add(const kernel::Section& section, const Target& target, const Tuned& tuned);
  /// Writes what has been added. It reads the file again under a lock, to keep what other processes wrote.
  void save();

 private:
  /// By section, target and threads. They stay JSON, so that keys unknown to this release are written back.
  using Entries = std::map<std::string, std::shared_ptr<const Json>>;

  /// Parses the file, unless it still holds `contents_`.
  void read();

  std::string path_;
  std::string contents_;
  std::shared_ptr<const Json> root_;
  Entries entries_;
  Entries added_;
};

}  // namespace frit::formats
