// Makes training examples by running the recurrent tracker on boxes whose true tracks are known.
#pragma once

#include "recurrent_matcher.h"

namespace otif {

// A choice is one track's pick among its pairs on one frame, or of none of them.
struct Examples {
  std::vector<StepFeatures> steps;
  std::vector<std::array<int64_t, 2>> step_places;  // track, and boxes that it had before
  std::vector<TrackFeatures> choices;
  std::vector<std::array<int64_t, 2>> choice_places;  // those of the track's latest step
  std::vector<PairFeatures> pairs;
  std::vector<std::array<int64_t, 3>> pair_links;  // choice, row of the box, and 1 for the right pair
};

class ExampleRecorder : public RecurrentMatcher {
 public:
  // `truth` has each box's track, as numbered in `paths`, or is negative for a false box. `guidance` is the
  // log odds by which the truth sways each match: with little, the network meets its own mistakes.
  ExampleRecorder(Network network, std::span<const PathPoint> paths, Vec2 frame_size,
                  std::vector<int64_t> truth, float guidance);

  std::vector<Pairing> score(const MatchContext& context) override;

  const Examples& examples() const { return examples_; }

 private:
  std::optional<int64_t> path_of(const Sighting& sighting) const override { return truth_.at(sighting.row); }
  void on_step(const Track& track, const StepFeatures& features) override;
  void on_track(const Track& track, const TrackFeatures& features) override;
  void on_pair(const Evidence& evidence, const PairFeatures& features) override;

  bool is_right(const Pairing& pairing, const MatchContext& context) const;

  std::vector<int64_t> truth_;
  float guidance_;
  Examples examples_;
};

}  // namespace otif
