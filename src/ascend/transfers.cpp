#include "ascend/transfers.h"

#include <algorithm>

#include "ascend/target.h"
#include "support/arith.h"
#include "support/format.h"

namespace frit::ascend {
namespace {

std::string strided_type(const std::string& shape, const std::vector<std::int64_t>& strides,
                         const Offset& start) {
  return text("memref<{}, strided<[{}], offset: {}>>", shape, join(strides, ", "),
              start.is_known() ? text("{}", start.number) : "?");
}

/// A tile with no dimensions is a row of one element.
Dims as_row(const Dims& dims) { return dims.empty() ? Dims{{kernel::kNoAxis, 1}} : dims; }

}  // namespace

Offset Transfers::offset(kernel::IndexId index, const Spans& spans) {
  Offset sum{indices_[index].constant};
  for (const auto& [atom, coefficient] : indices_[index].terms) {
    if (!atom.divides()) {
      const bool is_axis = atom.kind == kernel::Atom::Kind::Axis;
      sum =
          writer_.add(sum, is_axis ? spans[atom.operand].origin : lookup_(atom.operand, spans), coefficient);
      continue;
    }
    const std::int64_t lift =
        std::max<std::int64_t>(0, ceil_div(-indices_[atom.operand].range.low, atom.number));
    const Offset lifted = writer_.add(offset(atom.operand, spans), {lift * atom.number});
    const Offset part = atom.kind == kernel::Atom::Kind::Quotient
                            ? writer_.add(writer_.quotient(lifted, atom.number), {-lift})
                            : writer_.remainder(lifted, atom.number);
    sum = writer_.add(sum, part, coefficient);
  }
  return sum;
}

Transfers::Layout Transfers::lay_out(const Access& access, const Spans& spans) const {
  const kernel::Index& index = indices_[access.index];
  Dims dims = tiles_.ordered(dims_over(spans, index.axes));
  std::ranges::stable_sort(dims, std::greater(), [&](const Dim& dim) { return index.stride(dim.axis); });
  // A copy takes rows that rise through memory and do not overlap.
  Dims looped;
  Dims copied;
  std::int64_t reach = 1;
  for (auto dim = dims.rbegin(); dim != dims.rend(); ++dim) {
    const std::int64_t stride = index.stride(dim->axis);
    const bool is_copied = !index.irregular.has(dim->axis) && stride >= reach;
    Dims& group = is_copied ? copied : looped;
    group.insert(group.begin(), *dim);
    if (is_copied) reach += stride * (spans[dim->axis].length - 1);
  }
  Layout layout{tiles_.ordered(looped), looped.size()};
  layout.dims.insert(layout.dims.end(), copied.begin(), copied.end());
  layout.is_contiguous = layout.dims.empty() || (!copied.empty() && index.stride(copied.back().axis) == 1);
  return layout;
}

void Transfers::for_each_copy(const Access& access, const Layout& layout, Spans spans, Box box,
                              const Copy& copy) {
  if (box.starts.size() < layout.looped) {
    Span& span = spans[layout.dims[box.starts.size()].axis];
    writer_.loop(span.valid, 1, {}, [&](const Offset& at, const Writer::Names&) {
      span = {writer_.add(span.origin, at), 1, {1}};
      box.starts.push_back(at);
      for_each_copy(access, layout, spans, box, copy);
      return Writer::Names();
    });
    return;
  }
  const Dims dims = as_row(layout.dims);
  box.starts.resize(dims.size());
  box.lengths.resize(dims.size(), {1});
  View view{
      access.array, access.dtype, start_of(access, spans), {}, std::vector<std::int64_t>(dims.size(), 1)};
  for (std::size_t i = layout.dims.size(); i-- > 0;) {
    if (i >= layout.looped) {
      box.lengths[i] = spans[dims[i].axis].valid;
      view.strides[i] = indices_[access.index].stride(dims[i].axis);
    } else if (i + 1 < dims.size()) {
      view.strides[i] = view.strides[i + 1] * dims[i + 1].length;
    }
  }
  view.lengths = box.lengths;
  copy(view, box);
}

std::pair<Name, std::string> Transfers::declare(const View& view) {
  const std::string type =
      strided_type(Box{{}, view.lengths}.shape_type(view.dtype), view.strides, view.start);
  return {writer_.value(text(
              "memref.reinterpret_cast {} to offset: [{}], sizes: [{}], strides: [{}] : memref<?x{}> to {}",
              view.array, list_of(std::span(&view.start, 1)), list_of(view.lengths), join(view.strides, ", "),
              element_type(view.dtype), type)),
          type};
}

void Transfers::copy_in(const View& view, const Name& buffer, const Dims& dims, const Box& box) {
  const auto [source, source_type] = declare(view);
  Name target = buffer;
  std::string type = text("memref<{}>", shape_type(view.dtype, dims));
  if (!box.covers(dims)) {
    std::vector<std::int64_t> strides(dims.size(), 1);
    for (std::size_t i = dims.size() - 1; i > 0; --i) strides[i - 1] = strides[i] * dims[i].length;
    const std::string whole =
        std::exchange(type, strided_type(box.shape_type(view.dtype), strides, box.starts[0]));
    target = writer_.value(text("memref.subview {}{} : {} to {}", buffer, box.slice(), whole, type));
  }
  writer_.effect(text("memref.copy {}, {} : {} to {}", source, target, source_type, type));
}

Tile Transfers::load_view(const View& view, const Dims& dims, bool clears) {
  const std::string type = text("memref<{}>", shape_type(view.dtype, dims));
  const Name buffer = tiles_.allocate(view.dtype, dims);
  if (clears) {
    writer_.effect(text("linalg.fill ins({} : {}) outs({} : {})", tiles_.scalar(Scalar(0).cast(view.dtype)),
                        element_type(view.dtype), buffer, type));
  }
  copy_in(view, buffer, dims, {std::vector<Offset>(dims.size()), view.lengths});
  return tiles_.from_buffer(buffer, view.dtype, dims);
}

void Transfers::copy_element(const View& view, const Name& buffer, const Dims& dims, const Box& box) {
  const auto [source, type] = declare({view.array, view.dtype, view.start, {{1}}, {1}});
  const Name element = writer_.unique(text("memref.load {}[{}] : {}", source, writer_.name({0}), type));
  tiles_.put(element, buffer, view.dtype, dims, box.starts);
}

Tile Transfers::load(const Access& access, const Spans& spans) {
  Layout layout = lay_out(access, spans);
  // A copy gives each element a block to itself unless they are contiguous, and the vendor then spreads out
  // every later tile likewise. So the scalar unit fetches such elements.
  const bool is_by_element = !layout.is_contiguous;
  if (is_by_element) layout = {tiles_.ordered(layout.dims), layout.dims.size()};
  const Dims dims = as_row(layout.dims);
  tiles_.want_whole_rows(access.dtype, dims);
  writer_.count_transfer(bytes_of(access.dtype, dims));
  const Name buffer = tiles_.allocate(access.dtype, dims);
  for_each_copy(access, layout, spans, {}, [&](const View& view, const Box& box) {
    is_by_element ? copy_element(view, buffer, dims, box) : copy_in(view, buffer, dims, box);
  });
  return tiles_.reorder(tiles_.from_buffer(buffer, access.dtype, layout.dims), tiles_.ordered(layout.dims));
}

Dims Transfers::stored_dims(const Access& access, const Spans& spans) const {
  Layout layout = lay_out(access, spans);
  // A copy takes each element from a block of its own, unless they are contiguous. Left to arrange that, the
  // vendor would spread out every earlier tile as well.
  if (!layout.is_contiguous) layout.dims.push_back({kernel::kNoAxis, kBlockBytes / size_of(access.dtype)});
  return layout.dims;
}

void Transfers::store(const Access& access, const Spans& spans, const Tile& tile) {
  const Layout layout = lay_out(access, spans);
  const Tile source{tile.dtype, as_row(tile.dims), tile.name};
  writer_.count_transfer(bytes_of(tile.dtype, tile.dims), tile.name);
  for_each_copy(access, layout, spans, {}, [&](View view, Box box) {
    if (!layout.is_contiguous) {
      box.starts.emplace_back();
      view.lengths.push_back(box.lengths.emplace_back(1));
      view.strides.push_back(1);
    }
    const Name part = tiles_.slice(source, box);
    const auto [target, type] = declare(view);
    writer_.effect(text("bufferization.materialize_in_destination {} in writable {} : (tensor<{}>, {}) -> ()",
                        part, target, box.shape_type(access.dtype), type));
  });
}

}  // namespace frit::ascend
