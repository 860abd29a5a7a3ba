// Vectors and 2x2 matrices, as far as the trackers need them.
#pragma once

#include <cmath>
#include <numbers>

#include "box.h"

namespace otif {

inline float squared(float value) { return value * value; }

struct Vec2 {
  float x = 0, y = 0;

  Vec2 operator+(Vec2 other) const { return {x + other.x, y + other.y}; }
  Vec2 operator-(Vec2 other) const { return {x - other.x, y - other.y}; }
  Vec2 operator*(float factor) const { return {x * factor, y * factor}; }
  float dot(Vec2 other) const { return x * other.x + y * other.y; }
  float cross(Vec2 other) const { return x * other.y - y * other.x; }
  float length() const { return std::sqrt(dot(*this)); }
  Vec2 heading() const { return dot(*this) > 1e-12f ? *this * (1 / length()) : Vec2{1, 0}; }
};

struct Mat2 {
  float xx = 0, xy = 0, yx = 0, yy = 0;

  static Mat2 diagonal(float x, float y) { return {x, 0, 0, y}; }
  static Mat2 isotropic(float value) { return diagonal(value, value); }
  static Mat2 outer(Vec2 v) { return {v.x * v.x, v.x * v.y, v.x * v.y, v.y * v.y}; }

  Mat2 operator+(const Mat2& m) const { return {xx + m.xx, xy + m.xy, yx + m.yx, yy + m.yy}; }
  Mat2 operator-(const Mat2& m) const { return {xx - m.xx, xy - m.xy, yx - m.yx, yy - m.yy}; }
  Mat2 operator*(float factor) const { return {xx * factor, xy * factor, yx * factor, yy * factor}; }
  Vec2 operator*(Vec2 v) const { return {xx * v.x + xy * v.y, yx * v.x + yy * v.y}; }
  Mat2 operator*(const Mat2& m) const {
    return {xx * m.xx + xy * m.yx, xx * m.xy + xy * m.yy, yx * m.xx + yy * m.yx, yx * m.xy + yy * m.yy};
  }
  Mat2 transposed() const { return {xx, yx, xy, yy}; }
  float determinant() const { return xx * yy - xy * yx; }
  Mat2 inverse() const { return Mat2{yy, -xy, -yx, xx} * (1 / determinant()); }
};

// Student's t with four degrees of freedom. Detectors and drivers both surprise far more often than a
// normal distribution allows.
inline float heavy_tailed_density(Vec2 error, const Mat2& spread) {
  const float falloff = 1 + error.dot(spread.inverse() * error) / 4;
  return 1 / (2 * std::numbers::pi_v<float> * std::sqrt(spread.determinant()) * falloff * falloff * falloff);
}

inline Vec2 centre_of(const Box& box) { return {box.centre_x(), box.centre_y()}; }

// The unit of length for all that the trackers assume, so that no rule depends on the resolution.
inline float side_of(const Box& box) { return std::sqrt(box.area()); }

inline float log_aspect(const Box& box) { return std::log(box.width() / box.height()); }

inline Box box_around(Vec2 centre, float width, float height) {
  return {centre.x - width / 2, centre.y - height / 2, centre.x + width / 2, centre.y + height / 2};
}

inline Box blended(const Box& a, const Box& b, float share_of_b) {
  const auto mix = [&](float from, float to) { return from + (to - from) * share_of_b; };
  return {mix(a.x1, b.x1), mix(a.y1, b.y1), mix(a.x2, b.x2), mix(a.y2, b.y2)};
}

}  // namespace otif
