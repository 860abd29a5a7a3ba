// Sizes and rectangles in whole pixels or cells.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

#include "box.h"

namespace otif {

struct Size {
  int32_t width, height;

  bool operator==(const Size&) const = default;
  int64_t area() const { return int64_t{width} * height; }
  bool holds(const Size& other) const { return other.width <= width && other.height <= height; }
};

// `x2` and `y2` are just outside.
struct Rect {
  int32_t x1, y1, x2, y2;

  bool operator==(const Rect&) const = default;
  int width() const { return x2 - x1; }
  int height() const { return y2 - y1; }
  Size size() const { return {width(), height()}; }
  int64_t area() const { return size().area(); }
  Box box() const {
    return {static_cast<float>(x1), static_cast<float>(y1), static_cast<float>(x2), static_cast<float>(y2)};
  }
  bool contains(const Rect& other) const {
    return x1 <= other.x1 && y1 <= other.y1 && other.x2 <= x2 && other.y2 <= y2;
  }
  bool overlaps(const Rect& other) const {
    return x1 < other.x2 && other.x1 < x2 && y1 < other.y2 && other.y1 < y2;
  }
};

inline Rect all_of(Size size) { return {0, 0, size.width, size.height}; }

inline int64_t total_area(std::span<const Rect> rects) {
  int64_t area = 0;
  for (const Rect& rect : rects) area += rect.area();
  return area;
}

// The pixels of `frame` that lie within `margin` of a finite box. Without any, the area is 0.
inline Rect pixels_around(const Box& box, float margin, Size frame) {
  const auto inside = [](float at, int side) { return static_cast<int>(std::clamp<float>(at, 0, side)); };
  return {inside(box.x1 - margin, frame.width), inside(box.y1 - margin, frame.height),
          inside(std::ceil(box.x2 + margin), frame.width), inside(std::ceil(box.y2 + margin), frame.height)};
}

inline Rect joined(const Rect& a, const Rect& b) {
  return {std::min(a.x1, b.x1), std::min(a.y1, b.y1), std::max(a.x2, b.x2), std::max(a.y2, b.y2)};
}

// A rectangle of `size` as nearly centred on `rect` as it can be while inside `frame`.
inline Rect centred(const Rect& rect, Size size, Size frame) {
  const int x = std::clamp((rect.x1 + rect.x2 - size.width) / 2, 0, frame.width - size.width);
  const int y = std::clamp((rect.y1 + rect.y2 - size.height) / 2, 0, frame.height - size.height);
  return {x, y, x + size.width, y + size.height};
}

}  // namespace otif
