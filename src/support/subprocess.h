#pragma once

// Runs another program, with no shell, in a folder of its own.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace frit {

/// A new folder under `TMPDIR` that only this user can enter. It is removed with all that it holds.
class TemporaryFolder {
 public:
  /// This and `write` throw `std::system_error`.
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  void write(const std::string& name, std::string_view contents) const;
  [[nodiscard]] std::optional<std::string> read(const std::string& name) const;

 private:
  std::string path_;
};

struct Finished {
  /// How it failed, such as "exit status 1". Empty if it succeeded, or if the host ignores `SIGCHLD` and so
  /// nobody can know.
  std::string failure;
  std::string output;  ///< Both of its streams.
};

/// Runs `command`, whose first word is an absolute path, with `folder` as its working folder and its
/// `TMPDIR`, and with `path` as its `PATH`. An interrupt kills it and its children. Throws
/// `std::system_error` if it cannot start.
[[nodiscard]] Finished run_program(std::vector<std::string> command, const TemporaryFolder& folder,
                                   const std::string& path);

}  // namespace frit
