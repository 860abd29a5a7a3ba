// What the recurrent tracker's network is told. Training records these same numbers.
//
// Lengths are in box sides and directions are relative to the motion, so that what was learnt on one camera
// holds on another. A change here needs the pre-trained model to be made again.
#pragma once

#include "neighbours.h"
#include "network.h"

namespace otif {

// The tracks that went by a box, in the reference and earlier in this recording.
struct Surroundings {
  std::vector<NearPassage> usual, recent;
};

// For a track that is about to take `sighting`, or with no track for one that it opens.
StepFeatures step_features(const Track* track, const Sighting& sighting, double time_s, Vec2 frame_size);

TrackFeatures track_features(const Track& track, const Surroundings& around, const MatchContext& context);

PairFeatures pair_features(const Evidence& evidence, const Surroundings& from, const Surroundings& to,
                           const Neighbours& neighbours, const MatchContext& context);

}  // namespace otif
