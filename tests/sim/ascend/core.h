#pragma once

// What a kernel's code calls as it runs: its on-chip buffers, its copies, and the checks that checks.h adds.

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "memory.h"

namespace frit::sim::npu {

/// Runs the blocks of one launch, in turn. Only one exists at a time. Each `line` is one of the MLIR's.
class Core {
 public:
  Core(std::span<const Place> arrays, std::uint32_t blocks);
  ~Core();
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  void start_block(std::uint32_t block);

  /// The functions below, and the conversions of 16-bit floats, under the names that compiled code calls.
  [[nodiscard]] static std::map<std::string_view, void*> symbols();

 private:
  struct Buffer {
    std::byte* data;
    std::int64_t bytes;
    bool is_kept = false;
  };

  /// Strides are in bytes.
  struct Axis {
    std::int64_t extent;
    std::int64_t stride;
  };

  struct View {
    std::byte* base = nullptr;
    std::int64_t offset = 0;
    std::int64_t element = 0;
    std::vector<Axis> axes{};
  };

  /// For each byte of an allocation, 1 more than the number of the block that used it, or 0.
  struct Users {
    std::vector<std::uint16_t> writer;
    std::vector<std::uint16_t> reader;
    std::vector<bool> has_many_readers;
  };

  /// A buffer of poison. `mark` counts the buffers, and `sweep` frees the later ones that were not kept
  /// since.
  void* allocate(std::int64_t bytes);
  std::int64_t mark();
  void keep(std::byte* data);
  void sweep(std::int64_t count);

  /// These describe the views that the next `access` or `copy` takes. Offsets and strides count elements.
  void view(std::byte* base, std::int64_t offset, std::int64_t element);
  void axis(std::int64_t extent, std::int64_t stride);
  void access(std::int64_t line);
  /// From the first view to the second.
  void copy(std::int64_t line);
  void slice(std::int64_t first, std::int64_t count, std::int64_t step, std::int64_t extent,
             std::int64_t line);

  /// The array that the view lies in, or null if it is on chip. Fails if it passes the end of either.
  const Place* check_bounds(const View& view, const char* verb, std::int64_t line) const;
  Users* users_of(const Place* array);
  void note_read(Users& users, std::int64_t at, std::int64_t bytes, std::int64_t line) const;
  void note_write(Users& users, const Place& array, std::int64_t at, std::span<const std::byte> bytes,
                  std::int64_t line) const;

  template <auto Method>
  struct Hook;

  std::span<const Place> arrays_;
  bool finds_races_;
  std::uint16_t user_ = 0;
  std::vector<Buffer> buffers_;
  std::map<std::int64_t, std::vector<std::byte*>> spare_;  ///< Freed buffers, by size.
  std::vector<View> views_;
  std::map<const std::byte*, Users> users_;
};

}  // namespace frit::sim::npu
