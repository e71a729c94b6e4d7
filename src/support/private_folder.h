#pragma once

// Files that nobody but this user can have written. Every check is made on a file that is already open, so
// nothing can be swapped in after it. No failure of the file system throws.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace frit {

/// A file descriptor that closes itself. Negative if there is no file.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

/// Makes the folder and its parents if need be, for this user alone. A failure sets `errno`.
[[nodiscard]] Descriptor open_folder(const std::string& path);

class PrivateFolder {
 public:
  struct File {
    std::string name;
    std::int64_t bytes;
    double last_used;  ///< In seconds.
  };

  /// Creates the folder if need be. Nothing if it is not this user's, or if others may write to it.
  [[nodiscard]] static std::optional<PrivateFolder> open(const std::string& path);

  /// Also updates `last_used`. Nothing unless it is a regular file, equally private, and within `max_bytes`.
  [[nodiscard]] std::optional<std::string> read(const std::string& name, std::int64_t max_bytes) const;
  [[nodiscard]] std::optional<std::int64_t> size_of(const std::string& name) const;
  [[nodiscard]] std::vector<File> list() const;

  /// Writes atomically, by renaming a temporary file whose name ends in `name`. Returns whether it worked.
  [[nodiscard]] bool publish(const std::string& name, std::string_view contents) const;
  /// Concurrent appends from several processes are all kept. Returns whether it worked.
  [[nodiscard]] bool append(const std::string& name, std::string_view contents) const;
  void remove(const std::string& name) const;

 private:
  explicit PrivateFolder(Descriptor folder) : folder_(std::move(folder)) {}

  [[nodiscard]] Descriptor open_file(const std::string& name, int flags) const;

  Descriptor folder_;
};

}  // namespace frit
