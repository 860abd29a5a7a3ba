// How two tracks lie to each other over the time that both cover.
#pragma once

#include <span>

#include "track.h"

namespace otif {

// Between two points the box is blended; beyond the track's ends it stays.
Box box_at(const Track& track, double time_s);

// The points of `track` within the time that `other` covers.
std::span<const TrackPoint> points_during(const Track& track, const Track& other);

// `box` in units of `frame`, and back.
Box relative_to(const Box& frame, const Box& box);
Box placed_in(const Box& frame, const Box& relative);

// How many points the tracks share, if `holds(box of a, box of b)` in most of them and neither slides along
// the other; else 0.
int points_together(const Track& a, const Track& b, bool (*holds)(const Box&, const Box&));

}  // namespace otif
