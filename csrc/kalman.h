// A Kalman filter for a box that is seen at uneven times, in perspective, and cut by the frame's edges.
#pragma once

#include "plane.h"

namespace otif {

// Two values that change at a nearly constant rate.
struct Kalman {
  Vec2 value, rate;
  Mat2 value_spread, cross_spread, rate_spread;

  // `unrest` is the covariance that the rate gains in a second.
  void predict(float elapsed_s, const Mat2& unrest);
  void correct(Vec2 error, const Mat2& noise);
};

// A detected box, with what every comparison needs of it.
struct Measurement {
  Measurement(const Box& box, Vec2 frame_size);

  Box box;
  Vec2 log_size;
  float side;
  Vec2 cut;  // per axis: -1 where the frame cuts the low end, 1 the high end, else 0
};

// How a measurement differs from the filter's box, once the one that the frame cuts is made whole.
struct Innovation {
  Vec2 shift, log_stretch;
  Vec2 revealed;  // how much larger, in pixels, the filter's box turns out to be
  Mat2 position_noise, size_noise;
};

class BoxFilter {
 public:
  explicit BoxFilter(const Measurement& first);

  BoxFilter predicted(float elapsed_s) const;
  Innovation compare(const Measurement& seen) const;
  void correct(const Measurement& seen);

  Box box() const { return box_around(centre_.value, extent_.x, extent_.y); }
  float side() const { return std::sqrt(extent_.x * extent_.y); }
  Vec2 velocity() const { return centre_.rate; }
  float deviation() const { return std::sqrt(std::max(position_spread().xx, position_spread().yy)); }
  const Mat2& position_spread() const { return centre_.value_spread; }
  const Mat2& size_spread() const { return log_size_.value_spread; }

 private:
  void refresh_extent() { extent_ = {std::exp(log_size_.value.x), std::exp(log_size_.value.y)}; }

  Kalman centre_, log_size_;
  Vec2 extent_, cut_;
};

}  // namespace otif
