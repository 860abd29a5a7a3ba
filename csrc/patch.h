// A piece of a frame on a canvas, and the way back from one to the other.
#pragma once

#include <optional>
#include <span>

#include "rect.h"

namespace otif {

// In the order that a runtime's `paste` takes.
struct Patch {
  int32_t image, x, y, width, height, canvas, canvas_x, canvas_y;

  Rect in_frame() const { return {x, y, x + width, y + height}; }
  Rect on_canvas() const { return {canvas_x, canvas_y, canvas_x + width, canvas_y + height}; }
};

inline Patch patch_of(int image, const Rect& in_frame, int canvas, int canvas_x, int canvas_y) {
  return {image, in_frame.x1, in_frame.y1, in_frame.width(), in_frame.height(), canvas, canvas_x, canvas_y};
}

struct MappedBox {
  size_t patch;
  Box box;
};

// Gives a box to the patch that holds its centre, clips it to that patch, and moves it to the frame.
inline std::optional<MappedBox> map_back(std::span<const Patch> patches, int64_t canvas, const Box& box) {
  const float x = box.centre_x(), y = box.centre_y();
  for (size_t i = 0; i < patches.size(); ++i) {
    const Patch& patch = patches[i];
    const Box at = patch.on_canvas().box();
    if (patch.canvas != canvas || !(at.x1 <= x && x < at.x2 && at.y1 <= y && y < at.y2)) continue;
    const float right = patch.x - at.x1, down = patch.y - at.y1;
    return MappedBox{i,
                     {std::max(box.x1, at.x1) + right, std::max(box.y1, at.y1) + down,
                      std::min(box.x2, at.x2) + right, std::min(box.y2, at.y2) + down}};
  }
  return std::nullopt;
}

}  // namespace otif
