#pragma once

// The files that users name. Each failure is a `ValueError`, to which the caller adds the path.

#include <cstdint>
#include <string>

#include "support/private_folder.h"

namespace frit::formats {

inline constexpr std::int64_t kMaxFileBytes = std::int64_t{64} << 20;

/// Throws beyond `kMaxFileBytes`.
void check_file_size(std::int64_t bytes);

/// Only a regular file is read.
[[nodiscard]] std::string read_file(const std::string& path);

/// Replaces a file in one step, so that a reader or a crash finds the old contents or the new.
void write_file(const std::string& path, const std::string& contents);

/// Holds a lock on the folder of a file, and makes the folder if need be.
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
