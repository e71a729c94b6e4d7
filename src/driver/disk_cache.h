#pragma once

// The cache of machine code on disk. Any number of threads and processes may share its folder with no lock,
// and any failure counts as a cache miss.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/private_folder.h"

namespace frit::driver {

class DiskCache {
 public:
  /// The cache that the environment names now, unless it is turned off or cannot be trusted. Throws
  /// `ValueError` for a malformed FRIT_CACHE_BYTES.
  [[nodiscard]] static std::optional<DiskCache> open();

  /// What this build of frit has stored under the key.
  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  /// If the cache is full, evicts the least recently used entries.
  void store(std::string_view key, std::string_view code) const;

  [[nodiscard]] const std::string& path() const { return path_; }
  /// The cache's size, with each entry rounded up to whole disk blocks.
  [[nodiscard]] std::int64_t bytes() const;

 private:
  DiskCache(std::string path, PrivateFolder folder, std::int64_t capacity);

  void trim() const;

  std::string path_;
  PrivateFolder folder_;
  std::int64_t capacity_;
};

}  // namespace frit::driver
