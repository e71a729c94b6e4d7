#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/private_folder.h"

namespace frit::formats {

/// The new contents of a file, which replace the old in one step, so that a reader, a crash or a full disk
/// finds one or the other. Each failure is a `ValueError` with only the reason.
///
/// A file has one draft at a time, `.NAME.frit.tmp` beside it, and other writers wait for it. So a draft is
/// also the lock under which the file is read and updated. One whose writer died is removed by the next.
///
/// A link is followed. A pipe, a device and a name such as /dev/stdout are written to directly.
class Draft {
 public:
  explicit Draft(const std::string& path);
  /// Without `commit`, the file stays as it was.
  ~Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  [[nodiscard]] int descriptor() const { return file_->get(); }
  void write(std::string_view contents) const;
  /// The new file has the permissions of the old, and its owner and group as far as this user may give them.
  void commit();

 private:
  [[nodiscard]] bool try_to_claim(unsigned mode);

  std::string target_;
  /// Empty if the target is written to directly, or has been replaced.
  std::string name_;
  std::optional<Descriptor> file_;
};

}  // namespace frit::formats
