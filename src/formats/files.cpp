#include "formats/files.h"

#include <fcntl.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "formats/draft.h"
#include "formats/messages.h"
#include "frit/error.h"
#include "support/format.h"
#include "support/private_folder.h"

namespace frit::formats {

void check_file_size(std::int64_t bytes) {
  if (bytes > kMaxFileBytes)
    throw ValueError(text("it is larger than the limit of {} MiB", kMaxFileBytes >> 20));
}

std::string file_name(const std::string& path) {
  if (path.find('\0') != std::string::npos) throw ValueError("the name holds a zero byte");
  llvm::SmallString<0> expanded;
  llvm::sys::fs::expand_tilde(path, expanded);
  return std::string(expanded);
}

std::string read_file(const std::string& path) {
  const auto failure = [] { return ValueError(text("cannot be read: {}", std::strerror(errno))); };
  // Opening a pipe would otherwise wait for a writer.
  const Descriptor file(open(file_name(path).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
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

void write_file(const std::string& path, std::string_view contents) {
  in_context("cannot be written", [&] {
    Draft draft(path);
    draft.write(contents);
    draft.commit();
  });
}

void make_folder_of(const std::string& path) {
  const std::string name = file_name(path);
  (void)open_folder(name.substr(0, name.rfind('/') + 1) + '.');
}

}  // namespace frit::formats
