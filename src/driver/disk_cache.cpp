// An entry is one file: its label, the code, and a checksum of both. The label holds the whole key, so a
// file's name, which is only a hash, never decides what runs. Nothing is flushed to the disk, since the
// checksum also catches what a power cut leaves.

#include "driver/disk_cache.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "driver/cache_root.h"
#include "frit/error.h"
#include "support/arith.h"
#include "support/build_id.h"
#include "support/format.h"

namespace frit::driver {
namespace {

/// Some tens of thousands of kernels.
constexpr std::int64_t kDefaultCapacity = std::int64_t{512} << 20U;
constexpr std::int64_t kBlockBytes = 4096;
/// No file with another ending is ever removed: the folder may be one that the user had already.
constexpr std::string_view kEnding = ".frit-kernel";
/// A file with one byte for each block that the entries take, which spares a writer from listing the folder.
constexpr const char* kTally = ".frit-tally";
constexpr std::size_t kDigestLength = 16;

/// A checksum. Each step is one-to-one, so a change within any one word always shows.
std::string digest(std::string_view bytes) {
  std::size_t hash = hash_mix(0, bytes.size());
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min(sizeof word, bytes.size() - at));
    hash = hash_mix(hash, word);
  }
  return text("{:016x}", hash);
}

std::string label_of(std::string_view key) { return text("{} {} {}", build_id(), key.size(), key); }

std::string name_of(std::string_view label) { return digest(label).append(kEnding); }

std::int64_t blocks_of(std::int64_t bytes) { return std::max<std::int64_t>(ceil_div(bytes, kBlockBytes), 1); }

std::int64_t chosen_capacity() {
  const char* variable = std::getenv("FRIT_CACHE_BYTES");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view setting = variable != nullptr ? variable : "";
  if (setting.empty()) return kDefaultCapacity;
  std::int64_t bytes = -1;
  const char* end = setting.data() + setting.size();
  if (std::from_chars(setting.data(), end, bytes).ptr != end || bytes < 0)
    throw ValueError(
        text("FRIT_CACHE_BYTES is \"{}\"; set it to a whole number of bytes, or unset it", setting));
  return bytes;
}

}  // namespace

DiskCache::DiskCache(std::string path, PrivateFolder folder, std::int64_t capacity)
    : path_(std::move(path)), folder_(std::move(folder)), capacity_(capacity) {}

std::optional<DiskCache> DiskCache::open() {
  const std::string root = cache_root();
  const std::int64_t capacity = chosen_capacity();
  if (root.empty() || capacity == 0 || build_id().empty() || !PrivateFolder::open(root)) return std::nullopt;
  std::string path = root + (root.ends_with('/') ? "kernels" : "/kernels");
  std::optional<PrivateFolder> folder = PrivateFolder::open(path);
  if (!folder) return std::nullopt;
  return DiskCache(std::move(path), std::move(*folder), capacity);
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  const std::string label = label_of(key);
  const std::optional<std::string> entry = folder_.read(name_of(label), capacity_);
  if (!entry || entry->size() < label.size() + kDigestLength || !entry->starts_with(label))
    return std::nullopt;
  const std::string_view checked(entry->data(), entry->size() - kDigestLength);
  if (!entry->ends_with(digest(checked))) return std::nullopt;
  return std::string(checked.substr(label.size()));
}

void DiskCache::store(std::string_view key, std::string_view code) const {
  std::string entry = label_of(key);
  const std::string name = name_of(entry);
  entry += code;
  entry += digest(entry);
  const std::int64_t blocks = blocks_of(std::ssize(entry));
  if (blocks > capacity_ / kBlockBytes) return;

  const bool is_tallied = bytes() > 0;
  const bool replaces = folder_.size_of(name).has_value();
  if (!folder_.publish(name, entry)) return;
  const bool is_counted = is_tallied && (replaces || folder_.append(kTally, std::string(blocks, '.')));
  if (!is_counted || bytes() > capacity_) trim();
}

std::int64_t DiskCache::bytes() const {
  return std::min(folder_.size_of(kTally).value_or(0), INT64_MAX / kBlockBytes) * kBlockBytes;
}

/// Counts the entries afresh. If they are too many it frees a quarter of the room, so that this is rare.
void DiskCache::trim() const {
  std::vector<PrivateFolder::File> entries = folder_.list();
  std::erase_if(entries, [](const PrivateFolder::File& file) { return !file.name.ends_with(kEnding); });
  std::ranges::sort(entries, {}, &PrivateFolder::File::last_used);
  std::int64_t blocks = 0;
  for (const PrivateFolder::File& entry : entries) blocks += blocks_of(entry.bytes);

  const std::int64_t room = capacity_ / kBlockBytes;
  const std::int64_t allowed = blocks > room || bytes() > capacity_ ? room - room / 4 : room;
  for (auto oldest = entries.begin(); blocks > allowed; ++oldest) {
    folder_.remove(oldest->name);
    blocks -= blocks_of(oldest->bytes);
  }
  if (!folder_.publish(kTally, std::string(blocks, '.'))) folder_.remove(kTally);
}

}  // namespace frit::driver
