#include "leads.h"

namespace otif {
namespace {

// Speeds are in box sides a second, so that they hold at any distance and resolution.
constexpr float kUsualSpeed = 1.5f, kTopSpeed = 8;
// A measured velocity may be off by this speed, and by this share of itself.
constexpr float kSpeedDoubt = 0.3f, kVelocityDoubtShare = 0.2f;
constexpr float kMaxSideRatio = 2;
constexpr float kNewVelocityShare = 0.6f;

}  // namespace

Box Lead::expected(double time_s) const {
  const Vec2 moved = velocity.value_or(Vec2{}) * static_cast<float>(time_s - seen_s);
  return box_around(centre_of(seen) + moved, seen.width(), seen.height());
}

float Lead::doubt_px(double time_s) const {
  const float elapsed_s = static_cast<float>(std::abs(time_s - seen_s));
  if (velocity) return (kSpeedDoubt * side_of(seen) + kVelocityDoubtShare * velocity->length()) * elapsed_s;
  return (was_missed ? kTopSpeed : kUsualSpeed) * side_of(seen) * elapsed_s;
}

float Lead::likeness(const Box& box, double time_s) const {
  const float stretch = std::abs(std::log(side_of(box) / side_of(seen))) / std::log(kMaxSideRatio);
  const float distance = (centre_of(box) - centre_of(expected(time_s))).length();
  return 1 - std::hypot(stretch, distance / (side_of(seen) + 2 * doubt_px(time_s)));
}

Lead Lead::found(const Box& box, double time_s) const {
  Vec2 now = velocity.value_or(Vec2{});
  if (time_s != seen_s) {
    const Vec2 measured = (centre_of(box) - centre_of(seen)) * static_cast<float>(1 / (time_s - seen_s));
    now = velocity ? now + (measured - now) * kNewVelocityShare : measured;
  }
  return {box, time_s, family, step, is_sure, now};
}

}  // namespace otif
