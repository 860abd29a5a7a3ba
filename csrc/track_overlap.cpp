#include "track_overlap.h"

#include <iterator>

namespace otif {
namespace {

constexpr float kTogetherShare = 0.75f;  // of the time that both tracks cover
constexpr float kMaxSlip = 0.5f;         // how far one part may shift against the other, in its own sides

// The first point that is not before `time_s`.
auto point_from(std::span<const TrackPoint> points, double time_s) {
  return std::ranges::lower_bound(points, time_s, {}, &TrackPoint::time_s);
}

// How far `part` moves within `whole` between two times, in its own sides. An edge that the two boxes keep
// in step is enough, since the other one jumps whenever the detector takes in more or less of the object.
float slip(const Track& part, const Track& whole, double from_s, double to_s) {
  const Box was = relative_to(box_at(whole, from_s), box_at(part, from_s));
  const Box is = relative_to(box_at(whole, to_s), box_at(part, to_s));
  const auto along = [](float low, float high, float extent) {
    return std::min(std::abs(low), std::abs(high)) / extent;
  };
  return std::max(along(is.x1 - was.x1, is.x2 - was.x2, std::max(was.width(), is.width())),
                  along(is.y1 - was.y1, is.y2 - was.y2, std::max(was.height(), is.height())));
}

}  // namespace

Box box_at(const Track& track, double time_s) {
  const std::span<const TrackPoint> points = track.points;
  const auto after = point_from(points, time_s);
  if (after == points.end()) return points.back().box;
  if (after == points.begin() || after->time_s == time_s) return after->box;
  const auto before = std::prev(after);
  return blended(before->box, after->box,
                 static_cast<float>((time_s - before->time_s) / (after->time_s - before->time_s)));
}

std::span<const TrackPoint> points_during(const Track& track, const Track& other) {
  const std::span<const TrackPoint> points = track.points;
  return {point_from(points, other.points.front().time_s),
          std::ranges::upper_bound(points, other.points.back().time_s, {}, &TrackPoint::time_s)};
}

Box relative_to(const Box& frame, const Box& box) {
  return {(box.x1 - frame.x1) / frame.width(), (box.y1 - frame.y1) / frame.height(),
          (box.x2 - frame.x1) / frame.width(), (box.y2 - frame.y1) / frame.height()};
}

Box placed_in(const Box& frame, const Box& relative) {
  return {frame.x1 + relative.x1 * frame.width(), frame.y1 + relative.y1 * frame.height(),
          frame.x1 + relative.x2 * frame.width(), frame.y1 + relative.y2 * frame.height()};
}

int points_together(const Track& a, const Track& b, bool (*holds)(const Box&, const Box&)) {
  const auto of_a = points_during(a, b), of_b = points_during(b, a);
  const bool walk_a = of_b.empty() || (!of_a.empty() && of_a.size() <= of_b.size());
  const auto points = walk_a ? of_a : of_b;
  if (points.empty()) return 0;
  // A few dozen points tell as much as thousands.
  const size_t stride = 1 + points.size() / 32;
  int allowed_apart = static_cast<int>((1 - kTogetherShare) * (1 + (points.size() - 1) / stride));
  for (size_t i = 0; i < points.size(); i += stride) {
    const Box other = box_at(walk_a ? b : a, points[i].time_s);
    if (!(walk_a ? holds(points[i].box, other) : holds(other, points[i].box)) && --allowed_apart < 0)
      return 0;
  }
  const double from_s = points.front().time_s, to_s = points.back().time_s;
  const bool a_is_part = box_at(a, from_s).area() < box_at(b, from_s).area();
  return slip(a_is_part ? a : b, a_is_part ? b : a, from_s, to_s) < kMaxSlip ? static_cast<int>(points.size())
                                                                             : 0;
}

}  // namespace otif
