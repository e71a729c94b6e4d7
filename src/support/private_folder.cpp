#include "support/private_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <memory>

#include "support/format.h"

namespace frit {
namespace {

/// The size, if the file is of that type and only this user may change it. An access list that lets others
/// write shows in the group's bits.
std::optional<std::int64_t> private_size(const Descriptor& file, mode_t type) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || (status.st_mode & S_IFMT) != type) return std::nullopt;
  if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) return std::nullopt;
  return status.st_size;
}

bool write_to_end(const Descriptor& file, std::string_view contents) {
  // Passing this limit would raise a signal that ends the process.
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const std::optional<std::int64_t> size = private_size(file, S_IFREG);
  return size && *size + contents.size() <= limit.rlim_cur &&
         write(file.get(), contents.data(), contents.size()) == std::ssize(contents);
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor open_folder(const std::string& path) {
  const auto attempt = [&] { return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); };
  if (const int found = attempt(); found >= 0) return Descriptor(found);
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), S_IRWXU);
  }
  return Descriptor(attempt());
}

std::optional<PrivateFolder> PrivateFolder::open(const std::string& path) {
  Descriptor folder = open_folder(path);
  if (!private_size(folder, S_IFDIR)) return std::nullopt;
  return PrivateFolder(std::move(folder));
}

Descriptor PrivateFolder::open_file(const std::string& name, int flags) const {
  // Opening a pipe would wait for its other end.
  return Descriptor(
      openat(folder_.get(), name.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR));
}

std::optional<std::string> PrivateFolder::read(const std::string& name, std::int64_t max_bytes) const {
  const Descriptor file = open_file(name, O_RDONLY);
  const std::optional<std::int64_t> size = private_size(file, S_IFREG);
  if (!size || *size > max_bytes) return std::nullopt;
  std::string contents(*size, '\0');
  if (::read(file.get(), contents.data(), contents.size()) != *size) return std::nullopt;
  futimens(file.get(), nullptr);
  return contents;
}

std::optional<std::int64_t> PrivateFolder::size_of(const std::string& name) const {
  return private_size(open_file(name, O_RDONLY), S_IFREG);
}

std::vector<PrivateFolder::File> PrivateFolder::list() const {
  // A listing has a position, so it cannot share the folder's descriptor with other threads.
  const int own = openat(folder_.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const auto end_listing = [](DIR* listing) { closedir(listing); };
  const std::unique_ptr<DIR, decltype(end_listing)> listing(fdopendir(own));
  if (!listing) {
    const Descriptor unused(own);
    return {};
  }
  std::vector<File> files;
  while (const dirent* entry = readdir(listing.get())) {  // NOLINT(concurrency-mt-unsafe)
    struct stat status{};
    if (fstatat(own, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode)) continue;
    // In floating point, since a file's date may be any number.
    const double seconds =
        static_cast<double>(status.st_mtim.tv_sec) + 1e-9 * static_cast<double>(status.st_mtim.tv_nsec);
    files.push_back({entry->d_name, status.st_size, seconds});
  }
  return files;
}

bool PrivateFolder::publish(const std::string& name, std::string_view contents) const {
  // Threads in two containers may have one number.
  const std::string draft =
      text("draft-{}-{}-{}", gettid(), std::chrono::system_clock::now().time_since_epoch().count(), name);
  if (write_to_end(open_file(draft, O_WRONLY | O_CREAT | O_EXCL), contents) &&
      renameat(folder_.get(), draft.c_str(), folder_.get(), name.c_str()) == 0) {
    return true;
  }
  remove(draft);
  return false;
}

bool PrivateFolder::append(const std::string& name, std::string_view contents) const {
  return write_to_end(open_file(name, O_WRONLY | O_CREAT | O_APPEND), contents);
}

void PrivateFolder::remove(const std::string& name) const { unlinkat(folder_.get(), name.c_str(), 0); }

}  // namespace frit
