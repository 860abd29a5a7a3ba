// The one part in which the trackers differ: how they judge that a box continues a track.
#pragma once

#include <span>

#include "assignment.h"
#include "flow.h"
#include "track.h"

namespace otif {

struct MatchContext {
  std::span<const Track> tracks;
  const SampledFrame& frame;
  const SampledFrame* next;  // null at the end of the recording
  const Flow& flow;
  Vec2 frame_size;
};

class Matcher {
 public:
  virtual ~Matcher() = default;

  // Rows are tracks, columns are the frame's sightings, and gains are log odds.
  virtual std::vector<Pairing> score(const MatchContext& context) = 0;

  // Called just before a track takes a box. It has no points yet when that is its first.
  virtual void observe(Track&, const Sighting&, double /*time_s*/) {}
};

}  // namespace otif
