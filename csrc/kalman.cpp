#include "kalman.h"

namespace otif {
namespace {

// Standard deviations. Lengths are in box sides, and times in seconds.
constexpr float kPositionNoise = 0.05f;
constexpr float kSizeNoise = 0.12f;
constexpr float kFirstSpeed = 3.0f;
constexpr float kFirstGrowth = 0.15f;
constexpr float kUnrest = 0.25f;
// As shares of the speed: what moves also brakes, speeds up, turns, and changes its outline.
constexpr float kSpeedUnrest = 0.2f;
constexpr float kTurnUnrest = 0.16f;
constexpr float kGrowthUnrest = 0.05f;
constexpr float kOutlineDrift = 0.06f;
constexpr float kAspectDrift = 0.2f;  // in a turn, a box trades width for height
constexpr float kAspectDrifts_s = 0.25f;  // over a longer gap, the shape is needed to tell objects apart

constexpr float kStretchAsShift =
    0.3f;                             // a box that changes size, as when half hidden, has a doubtful centre
constexpr float kEdgeMargin = 0.01f;  // of the frame: detectors stop a little short of its edge
constexpr float kGrowthLasts_s = 1.25f;
constexpr float kMaxLogZoom = 0.6f;

Mat2 position_noise(const Box& box) {
  return Mat2::diagonal(squared(box.width()), squared(box.height())) * squared(kPositionNoise) +
         Mat2::isotropic(0.25f);
}

// Width and height mostly grow together.
Mat2 growth_spread(float deviation) { return Mat2{1, 0.8f, 0.8f, 1} * squared(deviation); }

float cut_end(float low, float high, float limit) {
  return static_cast<float>((high > limit * (1 - kEdgeMargin)) - (low < limit * kEdgeMargin));
}

}  // namespace

void Kalman::predict(float elapsed_s, const Mat2& unrest) {
  const float t = elapsed_s;
  value = value + rate * t;
  value_spread = value_spread + (cross_spread + cross_spread.transposed()) * t + rate_spread * (t * t) +
                 unrest * (t * t * t / 3);
  cross_spread = cross_spread + rate_spread * t + unrest * (t * t / 2);
  rate_spread = rate_spread + unrest * t;
}

void Kalman::correct(Vec2 error, const Mat2& noise) {
  const Mat2 precision = (value_spread + noise).inverse();
  const Mat2 value_gain = value_spread * precision, rate_gain = cross_spread.transposed() * precision;
  value = value + value_gain * error;
  rate = rate + rate_gain * error;
  rate_spread = rate_spread - rate_gain * cross_spread;
  // Equal to (1 - gain) * spread, without the cancellation after a long gap.
  cross_spread = noise * precision * cross_spread;
  value_spread = noise * precision * value_spread;
  for (Mat2* spread : {&value_spread, &rate_spread}) spread->xy = spread->yx = (spread->xy + spread->yx) / 2;
}

Measurement::Measurement(const Box& box, Vec2 frame_size)
    : box(box),
      log_size{std::log(box.width()), std::log(box.height())},
      side(side_of(box)),
      cut{cut_end(box.x1, box.x2, frame_size.x), cut_end(box.y1, box.y2, frame_size.y)} {}

BoxFilter::BoxFilter(const Measurement& first)
    : centre_{centre_of(first.box),
              {},
              position_noise(first.box),
              {},
              Mat2::isotropic(squared(kFirstSpeed * first.side))},
      log_size_{first.log_size, {}, Mat2::isotropic(squared(kSizeNoise)), {}, growth_spread(kFirstGrowth)},
      extent_{first.box.width(), first.box.height()},
      cut_(first.cut) {}

BoxFilter BoxFilter::predicted(float elapsed_s) const {
  BoxFilter next = *this;
  const Vec2 forward = velocity(), sideways{-forward.y, forward.x};
  const float pace = forward.length() / side();

  next.log_size_.predict(std::min(elapsed_s, kGrowthLasts_s), growth_spread(kGrowthUnrest * (0.3f + pace)));
  next.log_size_.value_spread =
      next.log_size_.value_spread + Mat2::isotropic(squared(kOutlineDrift) * (0.1f + pace) * elapsed_s) +
      Mat2::outer({kAspectDrift, -kAspectDrift}) * (pace * std::min(elapsed_s, kAspectDrifts_s));
  const Vec2 growth = next.log_size_.value - log_size_.value;
  const auto bounded = [](float log_zoom) { return std::clamp(log_zoom, -kMaxLogZoom, kMaxLogZoom); };
  next.log_size_.value = log_size_.value + Vec2{bounded(growth.x), bounded(growth.y)};
  next.refresh_extent();

  // In perspective, speed in the picture goes with the square of the size.
  const float zoom = next.side() / side();
  next.centre_.rate = forward * zoom;
  next.centre_.predict(elapsed_s, Mat2::isotropic(squared(kUnrest * side())) +
                                      Mat2::outer(forward * kSpeedUnrest) +
                                      Mat2::outer(sideways * kTurnUnrest));
  next.centre_.rate = next.centre_.rate * zoom;
  return next;
}

Innovation BoxFilter::compare(const Measurement& seen) const {
  Innovation change{centre_of(seen.box) - centre_.value,
                    seen.log_size - log_size_.value,
                    {},
                    position_noise(seen.box),
                    Mat2::isotropic(squared(kSizeNoise))};
  const Vec2 excess = Vec2{seen.box.width(), seen.box.height()} - extent_;
  for (const auto axis : {&Vec2::x, &Vec2::y}) {
    const float smaller_cut = excess.*axis > 0 ? cut_.*axis : seen.cut.*axis;
    if (smaller_cut == 0) continue;
    change.shift.*axis -= smaller_cut * excess.*axis / 2;
    change.log_stretch.*axis = 0;
    change.revealed.*axis = std::max(excess.*axis, 0.0f);
  }
  change.position_noise = change.position_noise + Mat2::diagonal(squared(change.log_stretch.x * extent_.x),
                                                                 squared(change.log_stretch.y * extent_.y)) *
                                                      squared(kStretchAsShift);
  return change;
}

void BoxFilter::correct(const Measurement& seen) {
  const Innovation change = compare(seen);
  for (const auto axis : {&Vec2::x, &Vec2::y}) {
    if (change.revealed.*axis == 0) continue;
    centre_.value.*axis += cut_.*axis * change.revealed.*axis / 2;
    log_size_.value.*axis = seen.log_size.*axis;
  }
  centre_.correct(change.shift, change.position_noise);
  // A sudden jump in size is more often a poor box than growth, so it is trusted less.
  log_size_.correct(change.log_stretch,
                    change.size_noise + Mat2::isotropic(change.log_stretch.dot(change.log_stretch) / 16));
  refresh_extent();
  cut_ = seen.cut;
}

}  // namespace otif
