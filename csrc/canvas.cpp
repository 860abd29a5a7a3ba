#include "canvas.h"

#include <bit>

namespace otif {
namespace {

// The share of a canvas that regions of mixed sizes can be expected to fill.
constexpr double kUsualFill = 0.85;

// Keeps every largest free rectangle, which may overlap each other (the MaxRects method).
class Canvas {
 public:
  explicit Canvas(Size size) : size_(size), free_{all_of(size)} {}

  // Takes the free rectangle that leaves the thinnest strip.
  bool place(const Region& region) {
    const Size size = region.rect.size();
    const auto waste = [&](const Rect& free) {
      return free.size().holds(size) ? std::min(free.width() - size.width, free.height() - size.height)
                                     : INT32_MAX;
    };
    const auto best = std::ranges::min_element(free_, {}, waste);
    if (best == free_.end() || !best->size().holds(size)) return false;
    regions_.push_back(region);
    slots_.push_back({best->x1, best->y1, best->x1 + size.width, best->y1 + size.height});
    occupy(slots_.back());
    return true;
  }

  void add_patches(int number, Size frame, std::vector<Patch>& patches) {
    grow_slots(frame);
    for (size_t i = 0; i < slots_.size(); ++i) {
      const Rect shown = centred(regions_[i].rect, slots_[i].size(), frame);
      patches.push_back(patch_of(regions_[i].image, shown, number, slots_[i].x1, slots_[i].y1));
    }
  }

 private:
  void occupy(const Rect& slot) {
    std::vector<Rect> parts;
    std::erase_if(free_, [&](const Rect& free) {
      if (!free.overlaps(slot)) return false;
      if (free.x1 < slot.x1) parts.push_back({free.x1, free.y1, slot.x1, free.y2});
      if (slot.x2 < free.x2) parts.push_back({slot.x2, free.y1, free.x2, free.y2});
      if (free.y1 < slot.y1) parts.push_back({free.x1, free.y1, free.x2, slot.y1});
      if (slot.y2 < free.y2) parts.push_back({free.x1, slot.y2, free.x2, free.y2});
      return true;
    });
    std::ranges::stable_sort(parts, std::greater(), &Rect::area);
    for (const Rect& part : parts)
      if (std::ranges::none_of(free_, [&](const Rect& free) { return free.contains(part); }))
        free_.push_back(part);
  }

  // Moves one side of a slot out to `limit`, or to the `facing` side of the first slot in its way.
  void grow(Rect& slot, int32_t Rect::* side, int32_t Rect::* facing, int limit) {
    slot.*side = limit;
    for (const Rect& other : slots_)
      if (&other != &slot && other.overlaps(slot)) slot.*side = other.*facing;
  }

  // Blank space is worse than wasted: along the right or the bottom, DETR takes it for the padding that it
  // was trained with, and moves every box on the canvas.
  void grow_slots(Size frame) {
    for (Rect& slot : slots_) grow(slot, &Rect::x2, &Rect::x1, std::min(size_.width, slot.x1 + frame.width));
    for (Rect& slot : slots_)
      grow(slot, &Rect::y2, &Rect::y1, std::min(size_.height, slot.y1 + frame.height));
    for (Rect& slot : slots_) grow(slot, &Rect::x1, &Rect::x2, std::max(0, slot.x2 - frame.width));
    for (Rect& slot : slots_) grow(slot, &Rect::y1, &Rect::y2, std::max(0, slot.y2 - frame.height));
  }

  Size size_;
  std::vector<Rect> free_, slots_;
  std::vector<Region> regions_;
};

// A power of two, which divides evenly among an engine's streams. What is left waits for more company.
int canvas_count(std::span<const Region> regions, Size canvas, int max_canvases) {
  double area = 0;
  for (const Region& region : regions) area += region.rect.area();
  const double needed = std::min<double>(area / (kUsualFill * canvas.area()) + 0.5, max_canvases);
  return std::bit_floor(std::max(1u, static_cast<unsigned>(needed)));
}

}  // namespace

std::vector<Patch> pack_canvases(std::vector<Region> regions, Size frame, Size canvas, int max_canvases) {
  std::vector<Canvas> canvases(canvas_count(regions, canvas, max_canvases), Canvas(canvas));

  // Those that are due go in from tall to short, which packs best. Later ones then fill the holes.
  auto due_end = regions.begin();
  for (double room = kUsualFill * canvas.area() * canvases.size(); room > 0 && due_end != regions.end();
       ++due_end)
    room -= due_end->rect.area();
  std::ranges::stable_sort(regions.begin(), due_end, std::greater(),
                           [](const Region& r) { return r.rect.height(); });
  for (const Region& region : regions)
    for (Canvas& one : canvases)
      if (one.place(region)) break;

  std::vector<Patch> patches;
  for (size_t i = 0; i < canvases.size(); ++i) canvases[i].add_patches(static_cast<int>(i), frame, patches);
  return patches;
}

}  // namespace otif
