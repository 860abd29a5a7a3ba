// The code speaks of columns. A layout in rows is one in columns of the transposed frame.
#include "pack_and_detect.h"

#include <array>

namespace otif {
namespace {

constexpr size_t kMaxRegions = 4;

Size transposed(Size size) { return {size.height, size.width}; }
Rect transposed(const Rect& rect) { return {rect.y1, rect.x1, rect.y2, rect.x2}; }
Patch transposed(const Patch& patch) {
  return patch_of(patch.image, transposed(patch.in_frame()), patch.canvas, patch.canvas_y, patch.canvas_x);
}

// Replaces boxes that overlap by their bounding box until none do, so that no object is seen twice.
std::vector<Rect> merged_regions(std::span<const Box> boxes, Size frame) {
  std::vector<Rect> regions;
  for (const Box& box : boxes) {
    Rect region = pixels_around(box, 0, frame);
    if (region.width() <= 0 || region.height() <= 0) continue;
    const auto absorb = [&](const Rect& other) {
      if (!region.overlaps(other)) return false;
      region = joined(region, other);
      return true;
    };
    while (std::erase_if(regions, absorb)) continue;
    regions.push_back(region);
  }
  return regions;
}

class Columns {
 public:
  Columns(std::vector<Rect> regions, Size frame, Size canvas)
      : regions_(std::move(regions)), frame_(frame), canvas_(canvas) {
    std::ranges::stable_sort(regions_, std::greater(), &Rect::height);
  }

  bool fits() const {
    const Size left = column_size(0), right = column_size(1);
    return canvas_.holds({left.width + right.width, std::max(left.height, right.height)});
  }

  // All regions grow by turns, a pixel on each side, until no side can.
  void expand(int32_t Rect::* low, int32_t Rect::* high) {
    for (bool any_grew = true; any_grew;) {
      any_grew = false;
      for (Rect& region : regions_) {
        any_grew |= grow(region, low, -1);
        any_grew |= grow(region, high, 1);
      }
    }
  }

  std::vector<Patch> patches() const {
    std::vector<Patch> patches;
    const std::array lefts{0, column_size(0).width};
    std::array tops{0, 0};
    for (size_t rank = 0; rank < regions_.size(); ++rank) {
      const int column = column_of(rank);
      patches.push_back(patch_of(0, regions_[rank], 0, lefts[column], tops[column]));
      tops[column] += regions_[rank].height();
    }
    return patches;
  }

 private:
  // Of three regions, the tallest stands alone. Otherwise the columns take turns.
  int column_of(size_t rank) const { return regions_.size() == 3 ? rank > 0 : rank % 2; }

  Size column_size(int column) const {
    Size size{0, 0};
    for (size_t rank = 0; rank < regions_.size(); ++rank)
      if (column_of(rank) == column)
        size = {std::max(size.width, regions_[rank].width()), size.height + regions_[rank].height()};
    return size;
  }

  bool grow(Rect& region, int32_t Rect::* side, int step) {
    region.*side += step;
    const auto meets = [&](const Rect& other) { return &other != &region && other.overlaps(region); };
    const bool is_free = all_of(frame_).contains(region) && fits() && std::ranges::none_of(regions_, meets);
    if (!is_free) region.*side -= step;
    return is_free;
  }

  std::vector<Rect> regions_;
  Size frame_, canvas_;
};

std::optional<std::vector<Patch>> in_columns(std::vector<Rect> regions, Size frame, Size canvas) {
  Columns columns(std::move(regions), frame, canvas);
  if (!columns.fits()) return std::nullopt;
  columns.expand(&Rect::x1, &Rect::x2);
  columns.expand(&Rect::y1, &Rect::y2);
  return columns.patches();
}

}  // namespace

std::optional<std::vector<Patch>> lay_out(std::span<const Box> boxes, Size frame, Size canvas) {
  std::vector<Rect> regions = merged_regions(boxes, frame);
  if (regions.size() > kMaxRegions) return std::nullopt;
  int widest = 0, tallest = 0;
  for (const Rect& region : regions) {
    widest = std::max(widest, region.width());
    tallest = std::max(tallest, region.height());
  }
  if (tallest >= widest) return in_columns(regions, frame, canvas);
  for (Rect& region : regions) region = transposed(region);
  auto patches = in_columns(regions, transposed(frame), transposed(canvas));
  if (patches)
    for (Patch& patch : *patches) patch = transposed(patch);
  return patches;
}

}  // namespace otif
