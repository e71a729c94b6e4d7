#pragma once

#include <map>
#include <optional>
#include <string>

#include "formats/json.h"
#include "schedule/manual/part.h"

namespace frit::formats {

/// The outcome of a search.
struct Tuned {
  /// Absent if nothing beat the automatic schedule.
  std::optional<schedule::Part> winner;
  double seconds = 0;
  double automatic_seconds = 0;
  std::int64_t candidates = 0;
};

/// Its methods throw `ValueError`, with the file's name. A file that cannot be read is never replaced.
class TuningFile {
 public:
  /// The file need not exist.
  explicit TuningFile(std::string path);

  [[nodiscard]] std::optional<Tuned> find(const kernel::Section& section, const Target& target) const;
  /// Makes the file if need be, so that a search does not end with nowhere to put its result.
  void check_writable();
  /// Keeps what other processes have added meanwhile.
  void store(const kernel::Section& section, const Target& target, const Tuned& tuned);

 private:
  void read();
  void update(const Json* entry);

  std::string path_;
  std::map<std::string, Json> entries_;
};

}  // namespace frit::formats
