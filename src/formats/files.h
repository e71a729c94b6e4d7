#pragma once

// Reads and writes the files whose paths users give. Each failure is a `ValueError`, to which the caller adds
// the path.

#include <cstdint>
#include <string>

#include "support/private_folder.h"

namespace frit::formats {

inline constexpr std::int64_t kMaxFileBytes = std::int64_t{64} << 20;

/// Throws beyond `kMaxFileBytes`.
void check_file_size(std::int64_t bytes);

/// Refuses anything but a regular file, since a pipe or a device may block or never end.
[[nodiscard]] std::string read_file(const std::string& path);

/// Replaces a file in one step, so that a reader or a crash finds the old contents or the new.
void write_file(const std::string& path, const std::string& contents);

/// Locks the folder of `path` against other writers, and makes it if need be. A lock on the file itself would
/// be lost when `write_file` replaces it.
class FolderLock {
 public:
  explicit FolderLock(const std::string& path);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  Descriptor folder_;
};

}  // namespace frit::formats
