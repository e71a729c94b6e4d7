#pragma once

// Reads and writes the files whose paths users give. Each failure is a `ValueError`, to which the caller adds
// the path.

#include <cstdint>
#include <string>
#include <string_view>

namespace frit::formats {

inline constexpr std::int64_t kMaxFileBytes = std::int64_t{64} << 20;

/// Throws beyond `kMaxFileBytes`.
void check_file_size(std::int64_t bytes);

/// The name that the system is given for a path: a leading `~` or `~user` becomes that home folder.
[[nodiscard]] std::string file_name(const std::string& path);

/// Refuses anything but a regular file, since a pipe or a device may block or never end.
[[nodiscard]] std::string read_file(const std::string& path);

/// Replaces a file through a `Draft`.
void write_file(const std::string& path, std::string_view contents);

/// Makes the folders that lead to `path`, for this user alone. A failure is left for the write to report.
void make_folder_of(const std::string& path);

}  // namespace frit::formats
