// A throw-away tracker's guess at where to look next, forwards or backwards in time.
#pragma once

#include <cstdint>
#include <optional>

#include "plane.h"

namespace otif {

// An object that was seen in one frame and is expected in another.
struct Lead {
  Box seen;
  double seen_s;
  int32_t family;
  int step;      // 1 towards later frames, -1 towards earlier ones
  bool is_sure;  // The detector has been sure of it, so a miss is worth another try.
  std::optional<Vec2> velocity = std::nullopt;
  bool was_missed = false;

  Box expected(double time_s) const;

  // How far the object may be from `expected`.
  float doubt_px(double time_s) const;

  // From 1 for a box just as expected, down to 0 or less for one that cannot be this object.
  float likeness(const Box& box, double time_s) const;

  // The lead that goes on from where this one's object was found.
  Lead found(const Box& box, double time_s) const;
};

}  // namespace otif
