// From tracks of boxes to road users: one object gives one track with one class.
//
// The rules look at whole tracks, not single frames. In one frame a driver looks like a pedestrian behind
// a car, and a cab like a car beside a lorry; over time only the parts of one object stay together.
#pragma once

#include <span>

#include "track.h"

namespace otif {

// Flags each box that nests with a surer one of its family and of a like size. They come by left edge.
void mark_duplicates(std::span<Sighting> sightings);

// Adds a box to the track's points and votes.
void append(Track& track, const SampledFrame& frame, const Sighting& sighting);

// Folds a track that has ended into the live track that shows the same object, if there is one, and says
// so. Marks the occupants of vehicles on either side.
bool fold_into_live(Track& ended, std::span<Track> live);

bool is_occupant(const Track& track);

int32_t voted_label(const Track& track, std::span<const Family> families);

}  // namespace otif
