// The one box convention: left, top, right, bottom, in pixels.
#pragma once

#include <algorithm>

namespace otif {

struct Box {
  float x1, y1, x2, y2;

  float width() const { return x2 - x1; }
  float height() const { return y2 - y1; }
  float area() const { return width() * height(); }
  float centre_x() const { return (x1 + x2) / 2; }
  float centre_y() const { return (y1 + y2) / 2; }
};

inline float shared_area(const Box& a, const Box& b) {
  const float width = std::min(a.x2, b.x2) - std::max(a.x1, b.x1);
  const float height = std::min(a.y2, b.y2) - std::max(a.y1, b.y1);
  return width > 0 && height > 0 ? width * height : 0;
}

inline float iou(const Box& a, const Box& b) {
  const float shared = shared_area(a, b);
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

inline Box joined(const Box& a, const Box& b) {
  return {std::min(a.x1, b.x1), std::min(a.y1, b.y1), std::max(a.x2, b.x2), std::max(a.y2, b.y2)};
}

}  // namespace otif
