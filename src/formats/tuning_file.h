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
};

/// The file in which the tuner keeps the best schedule of each section, for each target and thread count.
///
/// Its methods throw `ValueError`, with the file's name. A file that cannot be read is never replaced.
class TuningFile {
 public:
  /// The file need not exist.
  explicit TuningFile(std::string path);

  [[nodiscard]] std::optional<Tuned> find(const kernel::Section& section, const Target& target) const;
  /// Makes the file if need be, so that a search does not end with nowhere to put its result.
  void check_writable();
  /// Reads the file again under a lock, so that entries which other processes have added are kept.
  void store(const kernel::Section& section, const Target& target, const Tuned& tuned);

 private:
  void read();
  /// Writes the file, with `entry` added unless that is null.
  void update(const std::shared_ptr<const Json>& entry);

  std::string path_;
  /// By section, target and threads. They stay JSON, so that keys unknown to this release are written back.
  std::map<std::string, std::shared_ptr<const Json>> entries_;
};

}  // namespace frit::formats
