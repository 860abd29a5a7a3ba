#include "road_users.h"

#include <iterator>
#include <numeric>

#include "track_overlap.h"

namespace otif {
namespace {

constexpr float kNestedShare = 0.75f;    // of the smaller box
constexpr float kTouchingShare = 0.35f;  // enough for a fleeting track that is never seen apart
constexpr float kFleetingShare = 0.35f;  // of the other track's points
constexpr float kDuplicateIou = 0.25f;
constexpr float kSameBoxIou = 0.6f;
// A walker is given a bicycle now and then. Someone rides if it is seen this often, or if they are fast.
constexpr float kRiddenShare = 0.15f;
constexpr float kWalkingPace = 1.4f;  // body heights a second

float share_inside(const Box& part, const Box& whole) { return shared_area(part, whole) / part.area(); }

bool nested(const Box& a, const Box& b) {
  return shared_area(a, b) > kNestedShare * std::min(a.area(), b.area());
}

bool touching(const Box& a, const Box& b) {
  return shared_area(a, b) > kTouchingShare * std::min(a.area(), b.area());
}

bool same_box(const Box& a, const Box& b) { return iou(a, b) > kSameBoxIou; }

bool sits_on(const Box& person, const Box& machine) {
  return person.centre_x() > machine.x1 && person.centre_x() < machine.x2 && person.centre_y() < machine.y2 &&
         person.y1 < machine.y1 + 0.25f * machine.height() && person.y2 > machine.y1 &&
         person.y2 < machine.y2 + 0.25f * machine.height() && person.height() < 3 * machine.height();
}

// Whoever stands in front of a vehicle has their feet at or below its wheels.
bool sits_in(const Box& person, const Box& vehicle) {
  return share_inside(person, vehicle) > 0.85f && person.y2 < vehicle.y2 - 0.15f * vehicle.height() &&
         person.height() < 0.7f * vehicle.height();
}

Family family_of(const Track& track) { return track.whole ? Family::kTwoWheeler : track.family; }

bool is_pair(const Track& a, Family of_a, const Track& b, Family of_b) {
  return family_of(a) == of_a && family_of(b) == of_b;
}

// Whether `part` is seen with `whole` for most of its life, rather than for a moment in passing.
bool mostly_with(const Track& part, const Track& whole) {
  return 2 * points_during(part, whole).size() >= part.points.size();
}

bool fleeting_beside(const Track& part, const Track& whole) {
  return part.points.size() < kFleetingShare * whole.points.size() &&
         points_during(part, whole).size() == part.points.size();
}

// A parked bicycle may be detected only while someone walks by, so a ride has to go somewhere.
int points_riding(const Track& person, const Track& machine) {
  const int together = points_together(person, machine, sits_on);
  if (!together || machine.whole) return together;
  const auto shared = points_during(machine, person);
  if (shared.empty()) return 0;
  const Box& start = shared.front().box;
  const bool moved = (centre_of(shared.back().box) - centre_of(start)).length() > 0.5f * side_of(start);
  const bool inseparable = mostly_with(person, machine) && mostly_with(machine, person);
  return moved || inseparable ? together : 0;
}

int points_as_one(const Track& a, const Track& b) {
  if (is_pair(a, Family::kPerson, b, Family::kTwoWheeler)) return points_riding(a, b);
  if (is_pair(b, Family::kPerson, a, Family::kTwoWheeler)) return points_riding(b, a);
  if (family_of(a) != family_of(b)) return points_together(a, b, same_box);
  return points_together(a, b, fleeting_beside(a, b) || fleeting_beside(b, a) ? touching : nested);
}

void mark_occupant(Track& person, const Track& vehicle) {
  if (is_pair(person, Family::kPerson, vehicle, Family::kVehicle) && mostly_with(person, vehicle) &&
      points_together(person, vehicle, sits_in)) {
    person.points_in_vehicle = std::max(person.points_in_vehicle, points_during(person, vehicle).size());
  }
}

// Grows every box of `track` to take in `partner`, also at times when the partner was not seen.
void widen_to_both(Track& track, const Track& partner) {
  if (track.whole) return;
  Box mean{0, 0, 1, 1};
  int count = 0;
  for (const TrackPoint& point : points_during(track, partner)) {
    const Box both = joined(point.box, box_at(partner, point.time_s));
    mean = blended(mean, relative_to(point.box, both), 1.0f / ++count);
  }
  track.whole = mean;
  for (TrackPoint& point : track.points) point.box = placed_in(point.box, mean);
}

bool outruns_walkers(const Track& track) {
  const TrackPoint &first = track.points.front(), &last = track.points.back();
  const float height = std::sqrt(first.box.height() * last.box.height());
  return (centre_of(last.box) - centre_of(first.box)).length() >
         kWalkingPace * height * (last.time_s - first.time_s);
}

float weight_of(const Track& track) { return std::reduce(track.votes.begin(), track.votes.end()); }

void merge(Track& ended, Track& host) {
  const bool ridden = is_pair(ended, Family::kPerson, host, Family::kTwoWheeler) ||
                      is_pair(host, Family::kPerson, ended, Family::kTwoWheeler);
  if (ridden || ended.whole) widen_to_both(host, ended);
  if (ridden) widen_to_both(ended, host);

  // Where both have a box, that of the longer, larger and surer track stays. Only the host's tail is
  // rewritten, as it may have stood there for hours.
  const auto tail =
      std::ranges::lower_bound(host.points, ended.points.front().time_s, {}, &TrackPoint::time_s);
  std::span<const TrackPoint> preferred(tail, host.points.end()), other = ended.points;
  if (weight_of(ended) > weight_of(host)) std::swap(preferred, other);
  std::vector<TrackPoint> united;
  std::ranges::set_union(preferred, other, std::back_inserter(united), {}, &TrackPoint::time_s,
                         &TrackPoint::time_s);
  host.points.erase(tail, host.points.end());
  host.points.insert(host.points.end(), united.begin(), united.end());
  for (size_t label = 0; label < host.votes.size(); ++label) host.votes[label] += ended.votes[label];
  if (ended.given) host.given = ended.given;
}

}  // namespace

void mark_duplicates(std::span<Sighting> sightings) {
  for (auto a = sightings.begin(); a != sightings.end(); ++a) {
    const Box& box = a->measured.box;
    for (auto b = a + 1; b != sightings.end() && b->measured.box.x1 < box.x2; ++b) {
      if (a->family != b->family || a->score == b->score) continue;
      if (iou(box, b->measured.box) < kDuplicateIou || !nested(box, b->measured.box)) continue;
      (a->score < b->score ? a : b)->duplicate = true;
    }
  }
}

void append(Track& track, const SampledFrame& frame, const Sighting& sighting) {
  const Box& box = sighting.measured.box;
  track.points.push_back(
      {frame.number, frame.time_s, track.whole ? placed_in(box, *track.whole) : box, sighting.score});
  // The detector tells classes apart best where the object is large.
  track.votes[sighting.label] += sighting.score * sighting.measured.side;
}

bool fold_into_live(Track& ended, std::span<Track> live) {
  Track* host = nullptr;
  int most = 0;
  for (Track& other : live) {
    mark_occupant(ended, other);
    mark_occupant(other, ended);
    const int together = ended.given && other.given ? 0 : points_as_one(ended, other);
    if (together > most) {
      most = together;
      host = &other;
    }
  }
  if (host) merge(ended, *host);
  return host != nullptr;
}

bool is_occupant(const Track& track) {
  return family_of(track) == Family::kPerson && 2 * track.points_in_vehicle >= track.points.size();
}

int32_t voted_label(const Track& track, std::span<const Family> families) {
  const float machine_weight = !track.whole ? 1 : outruns_walkers(track) ? 1e6f : 1 / kRiddenShare;
  const auto weighted = [&](int32_t label) {
    return track.votes[label] * (families[label] == Family::kTwoWheeler ? machine_weight : 1);
  };
  int32_t best = 0;
  for (int32_t label = 1; label < std::ssize(families); ++label) {
    if (weighted(label) > weighted(best)) best = label;
  }
  return best;
}

}  // namespace otif
