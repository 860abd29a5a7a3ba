#include "match_features.h"

namespace otif {
namespace {

// Linear near 0, and never beyond 3.
float squashed(float value) { return value / (1 + std::abs(value) / 3); }

float log_odds_feature(float log_odds) { return std::clamp(log_odds, -16.0f, 16.0f) / 4; }

float flag(bool holds) { return holds ? 1.0f : 0.0f; }

float is_cut(const Measurement& seen) { return flag(seen.cut.x != 0 || seen.cut.y != 0); }

float time_feature(float elapsed_s) { return std::log(elapsed_s + 0.05f) / 2; }

// The share of the box, moved by `shift`, that lies inside the frame.
float share_in_frame(const Box& box, Vec2 shift, Vec2 frame_size) {
  return shared_area(box_around(centre_of(box) + shift, box.width(), box.height()),
                     {0, 0, frame_size.x, frame_size.y}) /
         box.area();
}

float summed_weight(const std::vector<NearPassage>& passages) {
  float sum = 0;
  for (const NearPassage& other : passages) sum += other.weight;
  return sum;
}

float usual_pace(const std::vector<NearPassage>& passages) {
  float sum = 0;
  for (const auto& [passage, id, weight] : passages) sum += weight * passage->speed / passage->side;
  return sum / (summed_weight(passages) + 0.05f);
}

// A candidate step of a track.
struct Step {
  Vec2 from, to;
  float elapsed_s, side, log_zoom, log_reshape;
};

struct Likeness {
  float along, speed;  // how nearly traffic at one end goes this way, and also this fast
};

Likeness likeness_to(const std::vector<NearPassage>& passages, const Step& step) {
  const Vec2 velocity = (step.to - step.from) * (1 / step.elapsed_s), heading = velocity.heading();
  const float speed = velocity.length();
  float along = 0, fast = 0;
  for (const auto& [passage, id, weight] : passages) {
    const float usual = passage->speed;
    const float aligned = weight / (1 + 40 * (1 - heading.dot(passage->heading)));
    along += aligned;
    fast += aligned / (1 + squared(6 * (speed - usual) / (speed + usual)));
  }
  const float total = summed_weight(passages) + 0.05f;
  return {std::sqrt(along / total), std::sqrt(fast / total)};
}

// Compares the step with the tracks that went by both of its ends.
std::array<float, 12> flow_features(const std::vector<NearPassage>& from, const std::vector<NearPassage>& to,
                                    const Step& step) {
  float onward = 0, backward = 0, in_lane = 0, on_time = 0, best = 0, delay = 0, misshapen = 0;
  auto same = to.begin();
  for (const auto& [passage, id, first_weight] : from) {
    while (same != to.end() && same->track < id) ++same;
    if (same == to.end() || same->track != id) continue;
    const Passage &first = *passage, &second = *same->passage;
    const Vec2 before = step.from - first.position, after = step.to - second.position;
    const auto lead_s = [](const Passage& p, Vec2 offset) { return offset.dot(p.heading) / p.speed; };
    const float took_s =
        static_cast<float>(second.time_s - first.time_s) + lead_s(second, after) - lead_s(first, before);
    const float weight = std::sqrt(first_weight * same->weight);
    (took_s > 0 ? onward : backward) += weight;
    if (took_s <= 0) continue;
    const float swerve = second.heading.cross(after) / second.side - first.heading.cross(before) / first.side;
    const float lane = weight / (1 + squared(swerve / 0.2f));
    const float lateness = (step.elapsed_s - took_s) / (step.elapsed_s + took_s);
    const float fit = lane / (1 + squared(lateness / 0.12f));
    in_lane += lane;
    on_time += fit;
    best = std::max(best, fit);
    delay += lane * lateness;
    misshapen += lane * (std::abs(step.log_zoom - std::log(second.side / first.side)) +
                         std::abs(step.log_reshape - second.log_aspect + first.log_aspect) / 2);
  }
  float newcomers = 0;
  for (const auto& [passage, id, weight] : to) newcomers += weight * flag(passage->age_s < step.elapsed_s);
  const float total = summed_weight(from) + 0.05f;
  const Likeness leaving = likeness_to(from, step), arriving = likeness_to(to, step);
  return {leaving.along,
          leaving.speed,
          arriving.along,
          arriving.speed,
          std::sqrt(summed_weight(to)) / 2,
          newcomers / (summed_weight(to) + 0.05f),
          (onward - backward) / total,
          std::sqrt(in_lane / total),
          std::sqrt(on_time / total),
          std::sqrt(best),
          3 * delay / (in_lane + 0.02f),
          squashed(4 * misshapen / (in_lane + 0.02f))};
}

}  // namespace

StepFeatures step_features(const Track* track, const Sighting& sighting, double time_s, Vec2 frame_size) {
  const Measurement& seen = sighting.measured;
  StepFeatures features{2 * seen.box.centre_x() / frame_size.x - 1,
                        2 * seen.box.centre_y() / frame_size.y - 1,
                        std::log(20 * seen.side / frame_size.x),
                        log_aspect(seen.box),
                        is_cut(seen),
                        flag(!track)};
  if (!track) return features;
  const float elapsed_s = static_cast<float>(time_s - track->last_s);
  const Innovation change = track->expected.compare(seen);
  const Vec2 step = (centre_of(seen.box) - centre_of(track->last.measured.box)) * (1 / seen.side);
  const Vec2 error = change.shift * (1 / seen.side), heading = step.heading();
  const std::array motion{time_feature(elapsed_s),
                          flag(track->misses > 0),
                          squashed(step.length() / elapsed_s),
                          squashed(4 * step.length()),
                          squashed(3 * heading.dot(error)),
                          squashed(5 * heading.cross(error)),
                          squashed(15 * error.length()),
                          squashed(3 * (change.log_stretch.x + change.log_stretch.y)),
                          squashed(10 * change.log_stretch.length()),
                          iou(seen.box, track->last.measured.box)};
  std::ranges::copy(motion, features.end() - motion.size());
  return features;
}

TrackFeatures track_features(const Track& track, const Surroundings& around, const MatchContext& context) {
  const BoxFilter& expected = track.expected;
  return {time_feature(static_cast<float>(context.frame.time_s - track.last_s)),
          squashed(static_cast<float>(track.misses)),
          1.0f / track.hits,
          squashed(track.filter.velocity().length() / track.filter.side()),
          squashed(expected.deviation() / expected.side()),
          share_in_frame(expected.box(), {}, context.frame_size),
          std::sqrt(summed_weight(around.usual)) / 2,
          squashed(usual_pace(around.usual) / 2),
          std::sqrt(summed_weight(around.recent)) / 2,
          squashed(usual_pace(around.recent) / 2),
          squashed(context.tracks.size() / 20.0f),
          flag(!context.next)};
}

PairFeatures pair_features(const Evidence& evidence, const Surroundings& from, const Surroundings& to,
                           const Neighbours& neighbours, const MatchContext& context) {
  const Track& track = context.tracks[evidence.track];
  const Measurement &last = track.last.measured, &seen = context.frame.sightings[evidence.sighting].measured;
  const Vec2 stretch = seen.log_size - last.log_size;
  const Step step{centre_of(last.box),
                  centre_of(seen.box),
                  static_cast<float>(context.frame.time_s - track.last_s),
                  std::sqrt(last.side * seen.side),
                  (stretch.x + stretch.y) / 2,
                  stretch.x - stretch.y};
  const Innovation change = track.expected.compare(seen);
  const Vec2 shift = step.to - step.from, moved = shift * (1 / step.side), way = moved.heading();
  const Vec2 error = change.shift * (1 / step.side), heading = track.filter.velocity().heading();
  const float has_speed = flag(track.hits > 1);
  // Vehicles move along their length.
  const float lengthwise = squared(way.x) - squared(way.y);
  const Neighbours::Support support = neighbours.support(shift);
  const std::array own{log_odds_feature(evidence.position),
                       log_odds_feature(evidence.size),
                       evidence.overlap,
                       log_odds_feature(2 * evidence.sequel),
                       log_odds_feature(evidence.sequel_if_new),
                       log_odds_feature(evidence.total() - evidence.kind),
                       squashed(moved.length() / 2),
                       squashed(6 * moved.length()),
                       squashed(moved.length() / step.elapsed_s / 2),
                       has_speed * heading.dot(way),
                       has_speed * squashed(4 * heading.cross(way)),
                       has_speed * squashed(2 * heading.dot(error)),
                       has_speed * squashed(4 * std::abs(heading.cross(error))),
                       squashed(3 * error.length()),
                       squashed(4 * step.log_zoom),
                       squashed(12 * std::abs(step.log_zoom)),
                       squashed(8 * std::abs(step.log_reshape)),
                       squashed(6 * std::abs(change.log_stretch.x + change.log_stretch.y)),
                       squashed(8 * std::abs(change.log_stretch.x - change.log_stretch.y)),
                       way.y,
                       lengthwise,
                       lengthwise * squashed(log_aspect(last.box) + log_aspect(seen.box)),
                       iou(last.box, seen.box),
                       is_cut(seen),
                       share_in_frame(seen.box, shift, context.frame_size),
                       share_in_frame(last.box, shift * -1, context.frame_size),
                       squashed((shift - neighbours.velocity() * step.elapsed_s).length() / step.side),
                       squashed(way.dot(neighbours.velocity()) / step.side),
                       std::sqrt(support.likely),
                       2 * support.possible};
  const auto usual = flow_features(from.usual, to.usual, step),
             recent = flow_features(from.recent, to.recent, step);
  static_assert(own.size() + usual.size() + recent.size() == kPairFeatures);
  PairFeatures features;
  std::ranges::copy(recent, std::ranges::copy(usual, std::ranges::copy(own, features.begin()).out).out);
  return features;
}

}  // namespace otif
