#include "tracker.h"

#include <stdexcept>
#include <utility>

#include "road_users.h"

namespace otif {
namespace {

// How long a track waits for its object. One that has stood for a while may be behind passing traffic.
constexpr float kPatience_s = 4.0f;
constexpr float kHoleGaps = 3.0f;
constexpr float kFirstPatience_s = 0.7f;
constexpr float kStandingPatience_s = 20.0f;
constexpr float kStandingAfter_s = 2.0f;
constexpr float kStandingRadius = 0.3f;  // box sides
constexpr float kResumeIou = 0.5f;
constexpr float kResumeAfter_s = 2.5f;
constexpr float kLeavingPatience_s = 0.3f;
constexpr float kLeftShare = 0.33f;    // a lost box with less than this inside the frame has left it
constexpr float kWeakBoxOdds = 1.0f;   // what the second pass asks beyond the first
constexpr float kFlowStep_s = 0.15f;   // shorter steps are mostly the detector's jitter
constexpr float kSmallestSide = 0.5f;  // pixels
constexpr float kLongestIdle_s = 30.0f;
constexpr float kRemembered_s = 60.0f;  // of points already given, to know a second track on the same object

bool usable(const Box& box) {
  return box.width() >= kSmallestSide && box.height() >= kSmallestSide && std::isfinite(box.area());
}

Box clipped(const Box& box, Vec2 frame_size) {
  return {std::max(box.x1, 0.0f), std::max(box.y1, 0.0f), std::min(box.x2, frame_size.x),
          std::min(box.y2, frame_size.y)};
}

double stood_s(const Track& track) { return track.last_s - track.rest.time_s; }

bool is_standing(const Track& track) { return stood_s(track) > kStandingAfter_s; }

size_t first_held(const Track& track) {
  if (!track.given) return 0;
  return std::ranges::upper_bound(track.points, track.given->until_s, {}, &TrackPoint::time_s) -
         track.points.begin();
}

// After a long absence a box nearby is more likely the next in the queue, so it has to be on the very spot.
bool strays_from_rest(const Track& track, const Box& box, double now_s) {
  return is_standing(track) && track.misses > 1 && now_s - track.last_s > kResumeAfter_s &&
         iou(track.filter.box(), box) < kResumeIou;
}

// Strong boxes choose first. Weak ones may only continue the tracks that are left.
std::vector<int> match_in_two_passes(const std::vector<Pairing>& pairings, int tracks,
                                     const std::vector<Sighting>& sightings) {
  const int columns = static_cast<int>(sightings.size());
  std::vector<Pairing> pass;
  for (const Pairing& pairing : pairings) {
    if (sightings[pairing.column].strong) pass.push_back(pairing);
  }
  std::vector<int> matches = assign(pass, tracks, columns);
  pass.clear();
  for (const auto& [row, column, gain] : pairings) {
    if (!sightings[column].strong && matches[row] == kUnmatched)
      pass.push_back({row, column, gain - kWeakBoxOdds});
  }
  const std::vector<int> weak_matches = assign(pass, tracks, columns);
  for (int row = 0; row < tracks; ++row) {
    if (matches[row] == kUnmatched) matches[row] = weak_matches[row];
  }
  return matches;
}

}  // namespace

Tracker::Tracker(std::vector<Family> families, Vec2 frame_size, float threshold,
                 std::shared_ptr<Matcher> matcher)
    : families_(std::move(families)),
      frame_size_(frame_size),
      threshold_(threshold),
      matcher_(std::move(matcher)),
      flow_(frame_size) {}

TrackColumns Tracker::update(const DetectionColumns& detections) {
  double previous_s = held_ ? held_->time_s : -HUGE_VAL;
  for (const double time_s : detections.times_s) {
    if (!std::isfinite(time_s) || time_s < previous_s)
      throw std::invalid_argument("frames must be in order of time");
    previous_s = time_s;
  }
  for (const int32_t label : detections.labels) {
    if (label < 0 || label >= std::ssize(families_))
      throw std::invalid_argument("a label is not among the classes");
  }
  for (size_t index = 0; index < detections.frames.size(); ++index) {
    SampledFrame frame = read_frame(detections, index);
    if (held_ && frame.time_s == held_->time_s) continue;  // a repeated timestamp shows no motion
    if (held_) step(*held_, &frame);
    held_ = std::move(frame);
  }
  rows_read_ += std::ssize(detections.boxes);
  return std::exchange(ended_, {});
}

TrackColumns Tracker::release(double before_s) {
  const auto is_due = [&](const Track& track) {
    const size_t first = first_held(track);
    return first + 1 < track.points.size() && track.points[first].time_s < before_s;
  };
  // A track that gets an id is a road user for good, so what its end would decide is decided now.
  for (size_t index = tracks_.size(); index-- > 0;) {
    if (tracks_[index].given || !is_due(tracks_[index])) continue;
    Track track = take_out(index);
    if (!fold_into_live(track, tracks_) && !is_occupant(track))
      tracks_.insert(tracks_.begin() + index, std::move(track));
  }
  for (Track& track : tracks_) {
    if (!is_due(track)) continue;
    give(track, track.points.size() - 1);
    const double forgotten_s = track.given->until_s - kRemembered_s;
    std::erase_if(track.points, [&](const TrackPoint& point) { return point.time_s < forgotten_s; });
  }
  return std::exchange(ended_, {});
}

TrackColumns Tracker::finish() {
  if (held_) step(*held_, nullptr);
  held_.reset();
  while (!tracks_.empty()) close(tracks_.size() - 1);
  return std::exchange(ended_, {});
}

SampledFrame Tracker::read_frame(const DetectionColumns& detections, size_t index) {
  SampledFrame frame{detections.frames[index], detections.times_s[index], {}};
  frame.sightings.reserve(detections.starts[index + 1] - detections.starts[index]);
  for (int64_t row = detections.starts[index]; row < detections.starts[index + 1]; ++row) {
    const float score = detections.scores[row];
    const int32_t label = detections.labels[row];
    if (!usable(detections.boxes[row]) || !std::isfinite(score)) continue;
    frame.sightings.push_back({Measurement(detections.boxes[row], frame_size_), score, label,
                               families_[label], score >= threshold_, rows_read_ + row});
    frame.widest = std::max(frame.widest, detections.boxes[row].width());
  }
  std::ranges::sort(frame.sightings, {},
                    [](const Sighting& s) { return std::pair(s.measured.box.x1, s.row); });
  mark_duplicates(frame.sightings);
  return frame;
}

// Nothing was looked at in a hole in the video, yet its tracks are as lost as if they had been missed.
// Idle time is not looked at either, and what stands does not age in it.
void Tracker::allow_for_gap(double now_s) {
  if (last_step_s_) {
    const double gap_s = now_s - *last_step_s_;
    if (gap_s > kPatience_s) {
      const bool is_hole = last_gap_s_ && gap_s > kHoleGaps * *last_gap_s_;
      for (Track& track : tracks_) {
        if (is_hole) track.misses += 2;
        if (is_standing(track) && gap_s <= kLongestIdle_s) track.skipped_s += gap_s - kPatience_s;
      }
    }
    last_gap_s_ = gap_s;
  }
  last_step_s_ = now_s;
}

void Tracker::step(const SampledFrame& frame, const SampledFrame* next) {
  allow_for_gap(frame.time_s);
  for (size_t index = tracks_.size(); index-- > 0;) {
    Track& track = tracks_[index];
    // What stood still and is now hidden is most likely where it was.
    const bool hidden = track.misses > 0 || track.skipped_s > 0;
    const bool waits = is_standing(track) && hidden && frame.time_s - track.last_s > 1;
    if (!waits) track.expected = track.filter.predicted(static_cast<float>(frame.time_s - track.last_s));
    if (is_over(track, frame.time_s)) close(index);
  }
  std::vector<Pairing> pairings = matcher_->score({tracks_, frame, next, flow_, frame_size_});
  std::erase_if(pairings, [&](const Pairing& pairing) {
    return strays_from_rest(tracks_[pairing.row], frame.sightings[pairing.column].measured.box, frame.time_s);
  });
  const std::vector<int> matches =
      match_in_two_passes(pairings, static_cast<int>(tracks_.size()), frame.sightings);
  std::vector<bool> taken(frame.sightings.size());
  for (size_t index = 0; index < matches.size(); ++index) {
    if (matches[index] == kUnmatched) {
      ++tracks_[index].misses;
    } else {
      taken[matches[index]] = true;
      extend(tracks_[index], frame, frame.sightings[matches[index]]);
    }
  }
  for (size_t index = 0; index < taken.size(); ++index) {
    const Sighting& sighting = frame.sightings[index];
    if (!taken[index] && sighting.strong && !sighting.duplicate) open(frame, sighting);
  }
}

bool Tracker::is_over(const Track& track, double now_s) const {
  const double unseen_s = now_s - track.last_s - track.skipped_s;
  if (unseen_s > kStandingPatience_s) return true;
  if (track.misses == 0) return false;
  const Box expected = track.expected.box();
  const float inside = shared_area(expected, {0, 0, frame_size_.x, frame_size_.y});
  if (unseen_s > kLeavingPatience_s && inside < kLeftShare * expected.area()) return true;
  if (track.misses == 1) return false;
  if (track.hits == 1) return unseen_s > kFirstPatience_s;
  return unseen_s > kPatience_s + (is_standing(track) ? 2 * stood_s(track) : 0);
}

void Tracker::open(const SampledFrame& frame, const Sighting& sighting) {
  const BoxFilter filter(sighting.measured);
  tracks_.push_back({opened_++, sighting.family, filter, filter, sighting, frame.time_s});
  Track& track = tracks_.back();
  track.votes.resize(families_.size());
  track.step_start = track.rest = {frame.time_s, sighting.measured.box};
  matcher_->observe(track, sighting, frame.time_s);
  append(track, frame, sighting);
}

void Tracker::extend(Track& track, const SampledFrame& frame, const Sighting& sighting) {
  matcher_->observe(track, sighting, frame.time_s);
  // The flow hears of a track once a third box has confirmed it, so that guesses do not become custom.
  if (track.hits == 2) record_step(track);
  track.filter = track.expected;
  track.filter.correct(sighting.measured);
  track.last = sighting;
  track.last_s = frame.time_s;
  track.misses = 0;
  track.skipped_s = 0;
  if (++track.hits > 2) record_step(track);
  const Box now = track.filter.box();
  if ((centre_of(now) - centre_of(track.rest.box)).length() > kStandingRadius * side_of(now)) {
    track.rest = {frame.time_s, now};
  }
  append(track, frame, sighting);
  if (track.votes[sighting.label] >= std::ranges::max(track.votes)) track.family = sighting.family;
}

void Tracker::record_step(Track& track) {
  const Waypoint from = track.step_start, to{track.last_s, track.filter.box()};
  if (to.time_s - from.time_s < kFlowStep_s) return;
  const double opened_s = track.given ? track.given->opened_s : track.points.front().time_s;
  flow_.record(track.serial, opened_s, from.box, from.time_s, to.box, to.time_s);
  track.step_start = to;
}

Track Tracker::take_out(size_t index) {
  Track track = std::move(tracks_[index]);
  tracks_.erase(tracks_.begin() + index);
  return track;
}

void Tracker::close(size_t index) {
  Track track = take_out(index);
  if (track.points.size() < 2 || fold_into_live(track, tracks_)) return;
  if (track.given || !is_occupant(track)) give(track, track.points.size());
}

void Tracker::give(Track& track, size_t stop) {
  if (!track.given)
    track.given = {reported_++, voted_label(track, families_), track.points.front().time_s, -HUGE_VAL};
  for (size_t index = first_held(track); index < stop; ++index) {
    const TrackPoint& point = track.points[index];
    ended_.track.push_back(track.given->id);
    ended_.frame.push_back(point.frame);
    ended_.time_s.push_back(point.time_s);
    ended_.boxes.push_back(track.whole ? clipped(point.box, frame_size_) : point.box);
    ended_.scores.push_back(point.score);
    ended_.labels.push_back(track.given->label);
    track.given->until_s = point.time_s;
  }
}

}  // namespace otif
