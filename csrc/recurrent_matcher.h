// Matching by a recurrent network, which also knows the camera's usual paths.
#pragma once

#include "match_features.h"

namespace otif {

// A point of a reference track. The points of one track are adjacent and in order of time.
struct PathPoint {
  float track, age_s;
  Box box;
};

class RecurrentMatcher : public Matcher {
 public:
  RecurrentMatcher(Network network, std::span<const PathPoint> paths, Vec2 frame_size);

  std::vector<Pairing> score(const MatchContext& context) override;
  void observe(Track& track, const Sighting& sighting, double time_s) override;

 protected:
  // For training, which must see the features, and must not let an object find its own path.
  virtual std::optional<int64_t> path_of(const Sighting&) const { return {}; }
  virtual void on_step(const Track&, const StepFeatures&) {}
  virtual void on_track(const Track&, const TrackFeatures&) {}
  virtual void on_pair(const Evidence&, const PairFeatures&) {}

 private:
  void survey(const Sighting& sighting, const Flow& recent, Surroundings& around) const;

  Network network_;
  Vec2 frame_size_;
  Flow usual_;
};

}  // namespace otif
