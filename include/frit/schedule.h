#pragma once

// Ways to decide how kernels loop, other than leaving it to frit. docs/schedules.md is the manual.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "frit/error.h"

namespace frit {

namespace schedule {
struct Hint;
struct Part;
}  // namespace schedule

/// The loops of one or more sections, which are a kernel's independent parts. Each edit returns a new one.
///
/// Edits name axes as "i1", the loop over i1 in steps of 64 as "i1/64", and values as "%4", as a report does.
/// Given a value as `stage`, they change only the pass (run of loops) that computes it. They need a schedule
/// of one section that came from a report. Dependences are checked only when the result is used.
class Schedule {
 public:
  Schedule() = default;
  explicit Schedule(schedule::Part part);
  /// One schedule that holds the sections of all of these.
  [[nodiscard]] static Schedule join(const std::vector<Schedule>& schedules);

  [[nodiscard]] static Schedule from_json(std::string_view json);
  [[nodiscard]] static Schedule load(const std::string& path);
  [[nodiscard]] std::string to_json() const;
  void save(const std::string& path) const;

  [[nodiscard]] std::vector<Schedule> sections() const;

  /// Adds a serial loop that takes `length` elements of the axis at a time.
  [[nodiscard]] Schedule split(std::string_view axis, std::int64_t length, std::string_view stage = {}) const;
  /// Merges two axes, two loops over the same axis, or the passes that compute two values.
  [[nodiscard]] Schedule fuse(std::string_view first, std::string_view second) const;
  /// Puts these loops, or all those of these axes, in this order, outermost first.
  [[nodiscard]] Schedule reorder(const std::vector<std::string>& loops, std::string_view stage = {}) const;
  /// Gives each task, which on a GPU is a block, `length` elements of the axis.
  [[nodiscard]] Schedule parallel(std::string_view axis, std::int64_t length,
                                  std::string_view stage = {}) const;
  /// Gives each task the whole axis.
  [[nodiscard]] Schedule serial(std::string_view axis, std::string_view stage = {}) const;
  /// Distributes the axis cyclically over `count` threads of a GPU's block.
  [[nodiscard]] Schedule threads(std::string_view axis, int count, std::string_view stage = {}) const;
  [[nodiscard]] Schedule vectorize(std::string_view axis, int lanes, std::string_view stage = {}) const;
  /// Works on `count` elements or vectors of the axis side by side.
  [[nodiscard]] Schedule unroll(std::string_view axis, int count, std::string_view stage = {}) const;
  /// Computes a value once for the tile of its users, or with `whole` once for the whole kernel.
  [[nodiscard]] Schedule keep(std::string_view value, bool whole = false) const;
  /// Computes a kept value again in each of its users.
  [[nodiscard]] Schedule recompute(std::string_view value) const;
  /// Starts a new loop nest at this stage, so that all threads finish the earlier stages first.
  [[nodiscard]] Schedule separate(std::string_view stage) const;

  /// For the compiler.
  [[nodiscard]] const std::vector<std::shared_ptr<const schedule::Part>>& parts() const { return parts_; }

 private:
  std::vector<std::shared_ptr<const schedule::Part>> parts_;
};

[[nodiscard]] std::string to_string(const Schedule& schedule);

/// A scheduling hint, from one of the "MindTrick" JSON files of MindSpore's compiler, AKG.
class Hint {
 public:
  /// No hint.
  Hint() = default;
  [[nodiscard]] static Hint from_json(std::string_view json);
  [[nodiscard]] static Hint load(const std::string& path);

  /// For the compiler.
  [[nodiscard]] const schedule::Hint* get() const { return hint_.get(); }

 private:
  std::shared_ptr<const schedule::Hint> hint_;
};

enum class Scheduler : std::uint8_t {
  Auto,
  Polyhedral,  ///< isl chooses which stages share loops, and the order of those.
  Tune,        ///< The fastest schedules that the tuning file records. `compile` searches for missing ones.
};

struct Tuning {
  double seconds = 10;  ///< For all the kernels of a program.
  /// Empty means `default_tuning_file()`.
  std::string file{};
  /// Searches even for kernels that the file has, starting from their recorded schedules.
  bool again = false;
  /// Called now and then with the share of the search that is done, last with 1. It may throw to stop it.
  std::function<void(double done, const std::string& status)> progress{};
};

/// FRIT_TUNING_FILE if that is set, and otherwise tuning.json in frit's cache folder.
[[nodiscard]] std::string default_tuning_file();

}  // namespace frit
