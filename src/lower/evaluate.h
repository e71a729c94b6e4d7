#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "lower/packets.h"
#include "lower/scans.h"

namespace frit::loop {

using kernel::ExprId;

/// What the code of a leaf can read without computing it.
struct Sources {
  std::unordered_map<kernel::BufferId, int> buffers;  ///< Each one's number among the function's.
  std::map<ExprId, Array> kept;
  std::map<ExprId, Val> invariants;  ///< Those of `kept` that have been read outside the present loop.
  std::set<ExprId> unfinished;       ///< The running maxima whose loops are under way.
  Scans scans;
  /// For each prefetch with a pace, a variable that holds the byte of its buffer that it has come to.
  std::map<const schedule::Prefetch*, Val> fetched;
  std::set<kernel::BufferId> overwritten;
  Packet packet = Packet::Single;
  Arena* scratch = nullptr;
};

/// Generates a section's expressions at the points of one register tile, each once.
class Evaluator {
 public:
  /// If the leaf `overwrites` an argument, only the thread that writes a point reads it.
  Evaluator(const kernel::Section& section, const Sources& sources, const Tile& tile, bool overwrites)
      : section_(section),
        sources_(sources),
        tile_(tile),
        builder_(tile.cursor().builder()),
        numbers_(tile.cursor().numbers()),
        overwrites_(overwrites) {}

  /// In register form, and scalar if it does not vary along the vector axis. Lanes past the span are
  /// arbitrary.
  Val value(ExprId id, int point);
  /// Sets a value that the caller has computed.
  void define(ExprId id, int point, Val value);

  [[nodiscard]] const kernel::Section& section() const { return section_; }
  [[nodiscard]] const Sources& sources() const { return sources_; }
  [[nodiscard]] const Tile& tile() const { return tile_; }
  [[nodiscard]] Packet packet() const { return sources_.packet; }

  /// The index in each lane, as int32 if it always fits and otherwise as int64.
  Val position(kernel::IndexId id, int point);

  Address address(kernel::IndexId id, int point);
  /// Whether the first lane's index is always a multiple of `unit`.
  [[nodiscard]] bool is_aligned(kernel::IndexId id, std::int64_t unit, bool insists = false) const;
  /// The lanes in which a guarded expression takes effect.
  Val active(const kernel::Expr& expr, ExprId guard, int point);

  /// Starts to copy the elements of a load straight into scratch memory, and returns whether it could.
  bool start_copy(ExprId load, int point, const Array& to);
  void store(ExprId id, int point, bool streams);
  /// Once for each cache line that the tile covers.
  void prefetch(const schedule::Prefetch& wanted);

 private:
  Val compute(ExprId id, int point);
  Val constant(ExprId id);
  Val load(ExprId id, int point);
  /// Loads a whole square at once if the source is contiguous along an unrolled axis; returns whether it did.
  bool load_transposed(ExprId id, int point);
  /// Stores whole vectors if an unrolled axis fills the gaps between the lanes; returns whether it does.
  bool store_interleaved(ExprId id, int point);
  [[nodiscard]] std::uint8_t load_flags(const kernel::Expr& load) const;
  Val random(const kernel::Expr& expr, int point);
  Val checked(ExprId id, int point);

  Val atom_value(const kernel::Atom& atom, int point);

  const kernel::Section& section_;
  const Sources& sources_;
  const Tile& tile_;
  Builder& builder_;
  Numbers& numbers_;
  bool overwrites_;
  std::map<std::pair<ExprId, int>, Val> values_;
};

[[nodiscard]] DType position_dtype(const kernel::Index& index);

}  // namespace frit::loop
