// Matching by motion alone, with nothing to train.
#pragma once

#include "matcher.h"

namespace otif {

// Why a box may continue a track. Each term is a log odds, and they add up.
struct Evidence {
  int track, sighting;
  float position, size, overlap;
  float history;            // how long the track has been seen, and lost
  float kind;               // whether the classes agree, and the box is an object's best
  float sequel = 0;         // how much better the next frame fits the continued track than a new one
  float sequel_if_new = 0;  // not a term: how well it fits that new one

  float total() const { return position + size + overlap + history + kind + sequel; }
};

// The log odds below which a pair is of no interest.
struct Floors {
  float strong = 0, weak = 0;  // by the box's score
};

// Weighs every pair that comes near enough, and keeps those that may exceed their floor, in order of track.
std::vector<Evidence> weigh_motion(const MatchContext& context, Floors floors);

class MotionMatcher : public Matcher {
 public:
  std::vector<Pairing> score(const MatchContext& context) override;
};

}  // namespace otif
