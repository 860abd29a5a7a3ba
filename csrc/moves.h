// Boxes from a camera that has moved.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "box.h"

namespace otif {

// The rows of a 2x3 matrix that acts on (x, y, 1).
struct Move {
  double a, b, c, d, e, f;
};

// The box stays upright: its bottom centre is mapped, and its size follows the zoom.
inline Box moved_box(const Box& box, const Move& m, double zoom) {
  const double middle = (static_cast<double>(box.x1) + box.x2) / 2, reach = zoom * box.width() / 2;
  const double x = m.a * middle + m.b * box.y2 + m.c, y = m.d * middle + m.e * box.y2 + m.f;
  return {static_cast<float>(x - reach), static_cast<float>(y - zoom * box.height()), static_cast<float>(x + reach),
          static_cast<float>(y)};
}

// Each move is in force from its `from_s`, which rise, until the next.
inline void move_boxes(std::span<const Box> boxes, std::span<const double> times_s, std::span<const double> from_s,
                       std::span<const Move> moves, Box* moved) {
  size_t begun = 0;
  double zoom = 1;
  for (size_t i = 0; i < boxes.size(); ++i) {
    const double time_s = times_s[i];
    if ((begun > 0 && time_s < from_s[begun - 1]) || (begun < from_s.size() && time_s >= from_s[begun])) {
      begun = std::ranges::upper_bound(from_s, time_s) - from_s.begin();
      if (begun > 0) {
        const Move& m = moves[begun - 1];
        zoom = std::sqrt(std::abs(m.a * m.e - m.b * m.d));
      }
    }
    moved[i] = begun > 0 ? moved_box(boxes[i], moves[begun - 1], zoom) : boxes[i];
  }
}

}  // namespace otif
