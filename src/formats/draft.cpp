#include "formats/draft.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <thread>

#include "formats/files.h"
#include "frit/error.h"
#include "support/format.h"
#include "support/interrupt.h"

namespace frit::formats {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kPatience{30};
constexpr std::chrono::milliseconds kPause{5};

void require(bool has_worked) {
  if (!has_worked) throw ValueError(std::strerror(errno));
}

/// Whether it is an entry of /proc/self/fd, by any route.
bool names_own_descriptor(const fs::path& path) {
  std::error_code error;
  return fs::is_symlink(path, error) && fs::equivalent(path.parent_path(), "/proc/self/fd", error);
}

/// The name at the end of a chain of links, which need not exist.
fs::path follow_links(fs::path path) {
  constexpr int kMaxLinks = 40;  // As in Linux.
  std::error_code error;
  for (int links = 0; fs::is_symlink(path, error) && !names_own_descriptor(path); ++links) {
    if (links == kMaxLinks) throw ValueError(std::strerror(ELOOP));
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

bool is_named(const Descriptor& file, const std::string& name) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 && lstat(name.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

/// Whether nobody else holds the draft, and it still has its name. Some file systems have no locks.
bool lock_draft(const Descriptor& file, const std::string& name) {
  return (flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) && is_named(file, name);
}

void remove_if_abandoned(const std::string& name) {
  constexpr int kFlags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  const int writable = open(name.c_str(), O_WRONLY | kFlags);  // NFS locks nothing else.
  const Descriptor file(writable >= 0 ? writable : open(name.c_str(), O_RDONLY | kFlags));
  if (file.get() >= 0 && lock_draft(file, name)) unlink(name.c_str());
}

void copy_permissions(const std::string& from, int to) {
  struct stat old{};
  if (stat(from.c_str(), &old) != 0) return;
  const bool keeps_group = fchown(to, old.st_uid, old.st_gid) == 0 || fchown(to, -1, old.st_gid) == 0;
  constexpr const char* kAccessList = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = getxattr(from.c_str(), kAccessList, list.data(), list.size());
  if (size <= 0 || fsetxattr(to, kAccessList, list.data(), size, 0) != 0) fremovexattr(to, kAccessList);
  // Another group gets no more than everyone has.
  const mode_t group = keeps_group ? S_IRWXG : (old.st_mode & S_IRWXO) << 3;
  fchmod(to, old.st_mode & (S_IRWXU | group | S_IRWXO));
}

}  // namespace

Draft::Draft(const std::string& path) {
  const std::string given = file_name(path);
  const fs::path target = follow_links(given);
  target_ = target;
  struct stat old{};
  const bool exists = stat(given.c_str(), &old) == 0;
  // Opening a descriptor by its name would lose its position in the file.
  if (names_own_descriptor(target)) {
    file_.emplace(fcntl(std::stoi(target.filename()), F_DUPFD_CLOEXEC, 0));
  } else if (exists && !S_ISREG(old.st_mode)) {
    file_.emplace(open(given.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
  }
  if (file_) {
    require(file_->get() >= 0);
    return;
  }

  require(!exists || faccessat(AT_FDCWD, given.c_str(), W_OK, AT_EACCESS) == 0);
  constexpr std::size_t kLongestStem = NAME_MAX - 16;
  name_ = target.parent_path() / text(".{}.frit.tmp", target.filename().string().substr(0, kLongestStem));
  // Pauses are counted, so that a process that was suspended does not give up when it resumes.
  for (auto pauses = kPatience / kPause; !try_to_claim(exists ? 0600 : 0666); --pauses) {
    if (pauses == 0)
      throw ValueError(text("another writer has held the lock {} for {} s", name_, kPatience.count()));
    check_interrupt();
    std::this_thread::sleep_for(kPause);
  }
  copy_permissions(target_, descriptor());
}

bool Draft::try_to_claim(unsigned mode) {
  remove_if_abandoned(name_);
  file_.emplace(open(name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (descriptor() < 0 && errno == EACCES) throw ValueError("there is no permission to write in its folder");
  require(descriptor() >= 0 || errno == EEXIST);
  return descriptor() >= 0 && lock_draft(*file_, name_);
}

Draft::~Draft() {
  if (!name_.empty() && is_named(*file_, name_)) unlink(name_.c_str());
}

void Draft::write(std::string_view contents) const {
  while (!contents.empty()) {
    const ssize_t count = ::write(descriptor(), contents.data(), contents.size());
    require(count >= 0 || errno == EINTR);
    contents.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

void Draft::commit() {
  if (name_.empty()) return;
  require(fsync(descriptor()) == 0);
  if (!is_named(*file_, name_)) throw ValueError(text("its draft {} was removed", name_));
  require(rename(name_.c_str(), target_.c_str()) == 0);
  name_.clear();
  // Closing is not enough, since a child that was forked meanwhile shares the descriptor.
  flock(descriptor(), LOCK_UN);
}

}  // namespace frit::formats
