#pragma once

// Copies of tiles between global memory and a core.

#include <functional>
#include <utility>
#include <vector>

#include "ascend/tiles.h"
#include "kernel/index.h"

namespace frit::ascend {

/// The elements at `index` plus `lift` of a flat array, whose name is `array`.
struct Access {
  Name array;
  DType dtype;  ///< A `stored_dtype`.
  kernel::IndexId index;
  Offset lift{};
};

/// A box of global memory, with an entry for each dimension.
struct View {
  Name array;
  DType dtype;
  Offset start;
  std::vector<Offset> lengths{};
  std::vector<std::int64_t> strides{};
};

class Transfers {
 public:
  /// Gives the value of the expression with this number, which an index reads, at the origins of these spans.
  using Lookup = std::function<Offset(std::int32_t, const Spans&)>;

  Transfers(Tiles& tiles, const kernel::IndexPool& indices, Lookup lookup)
      : tiles_(tiles), writer_(tiles.writer()), indices_(indices), lookup_(std::move(lookup)) {}

  Tile load(const Access& access, const Spans& spans);
  /// The dimensions, and their order, that `store` needs its tile to have.
  [[nodiscard]] Dims stored_dims(const Access& access, const Spans& spans) const;
  void store(const Access& access, const Spans& spans, const Tile& tile);

  /// Where in the array the element at the spans' origins lies.
  Offset start_of(const Access& access, const Spans& spans) {
    return writer_.add(offset(access.index, spans), access.lift);
  }
  /// Copies the view into the first corner of a new buffer. If `clears`, the rest of that is zeros.
  Tile load_view(const View& view, const Dims& dims, bool clears);

 private:
  /// How a tile lies in memory. One copy covers the dimensions from `looped` on; a loop runs along each
  /// other.
  struct Layout {
    Dims dims;
    std::size_t looped = 0;
    bool is_contiguous = true;  ///< Along the last dimension.
  };

  Offset offset(kernel::IndexId index, const Spans& spans);
  [[nodiscard]] Layout lay_out(const Access& access, const Spans& spans) const;
  using Copy = std::function<void(const View&, const Box&)>;
  void for_each_copy(const Access& access, const Layout& layout, Spans spans, Box box, const Copy& copy);
  /// The view's name and type.
  std::pair<Name, std::string> declare(const View& view);
  void copy_in(const View& view, const Name& buffer, const Dims& dims, const Box& box);
  void copy_element(const View& view, const Name& buffer, const Dims& dims, const Box& box);

  Tiles& tiles_;
  Writer& writer_;
  const kernel::IndexPool& indices_;
  Lookup lookup_;
};

}  // namespace frit::ascend
