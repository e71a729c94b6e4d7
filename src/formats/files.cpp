#include "formats/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "frit/error.h"
#include "support/format.h"

namespace frit::formats {

void check_file_size(std::int64_t bytes) {
  if (bytes > kMaxFileBytes)
    throw ValueError(text("it is larger than the limit of {} MiB", kMaxFileBytes >> 20));
}

std::string read_file(const std::string& path) {
  const auto failure = [] { return ValueError(text("cannot be read: {}", std::strerror(errno))); };
  if (path.find('\0') != std::string::npos) throw ValueError("the name holds a zero byte");
  // Opening a pipe would otherwise wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file.get() < 0) throw failure();
  struct stat status{};
  if (fstat(file.get(), &status) != 0) throw failure();
  if (!S_ISREG(status.st_mode)) throw ValueError("it is not a regular file");
  check_file_size(status.st_size);
  std::string contents(status.st_size, '\0');
  std::size_t filled = 0;
  while (filled < contents.size()) {
    const ssize_t count = read(file.get(), contents.data() + filled, contents.size() - filled);
    if (count < 0 && errno != EINTR) throw failure();
    if (count == 0) contents.resize(filled);
    filled += std::max<ssize_t>(count, 0);
  }
  return contents;
}

void write_file(const std::string& path, const std::string& contents) {
  if (path.find('\0') != std::string::npos) throw ValueError("the name holds a zero byte");
  // Through a link, the file that it names is replaced.
  const std::unique_ptr<char, void (*)(void*)> resolved(realpath(path.c_str(), nullptr), std::free);
  const std::string target = resolved ? resolved.get() : path;
  struct stat old{};
  const bool exists = stat(target.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) throw ValueError("it is not a regular file");

  const std::string draft = text("{}.{}.tmp", target, gettid());
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
                             exists ? old.st_mode : 0666));
  bool is_written = file.get() >= 0;
  for (std::string_view rest = contents; is_written && !rest.empty();) {
    const ssize_t count = write(file.get(), rest.data(), rest.size());
    is_written = count > 0 || errno == EINTR;
    rest.remove_prefix(std::max<ssize_t>(count, 0));
  }
  is_written = is_written && fsync(file.get()) == 0 && rename(draft.c_str(), target.c_str()) == 0;
  const int error = errno;
  if (is_written) return;
  unlink(draft.c_str());
  throw ValueError(text("cannot be written: {}", std::strerror(error)));
}

FolderLock::FolderLock(const std::string& path)
    : folder_(open_folder(path.substr(0, path.rfind('/') + 1) + '.')) {
  if (folder_.get() < 0) throw ValueError(text("cannot be written: {}", std::strerror(errno)));
  while (flock(folder_.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
}

// Closing is not enough, since a child that was forked meanwhile shares the descriptor.
FolderLock::~FolderLock() { flock(folder_.get(), LOCK_UN); }

}  // namespace frit::formats
