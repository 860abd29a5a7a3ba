#include "example_recorder.h"

namespace otif {

ExampleRecorder::ExampleRecorder(Network network, std::span<const PathPoint> paths, Vec2 frame_size,
                                 std::vector<int64_t> truth, float guidance)
    : RecurrentMatcher(std::move(network), paths, frame_size),
      truth_(std::move(truth)),
      guidance_(guidance) {}

std::vector<Pairing> ExampleRecorder::score(const MatchContext& context) {
  auto link = std::ssize(examples_.pair_links);
  std::vector<Pairing> pairings = RecurrentMatcher::score(context);
  for (Pairing& pairing : pairings) {
    const bool right = is_right(pairing, context);
    examples_.pair_links[link][1] = context.frame.sightings[pairing.column].row;
    examples_.pair_links[link++][2] = right;
    pairing.gain += right ? guidance_ : -guidance_;
  }
  return pairings;
}

// After a mistake two tracks may have followed one object. It belongs to the one that saw it last.
bool ExampleRecorder::is_right(const Pairing& pairing, const MatchContext& context) const {
  const Track& track = context.tracks[pairing.row];
  const int64_t object = truth_.at(context.frame.sightings[pairing.column].row);
  return object >= 0 && truth_.at(track.last.row) == object &&
         std::ranges::none_of(context.tracks, [&](const Track& other) {
           return other.last_s > track.last_s && truth_.at(other.last.row) == object;
         });
}

void ExampleRecorder::on_step(const Track& track, const StepFeatures& features) {
  examples_.steps.push_back(features);
  examples_.step_places.push_back({track.serial, track.points.empty() ? 0 : track.hits});
}

void ExampleRecorder::on_track(const Track& track, const TrackFeatures& features) {
  examples_.choices.push_back(features);
  examples_.choice_places.push_back({track.serial, track.hits - 1});
}

void ExampleRecorder::on_pair(const Evidence&, const PairFeatures& features) {
  examples_.pairs.push_back(features);
  examples_.pair_links.push_back({std::ssize(examples_.choices) - 1, 0, 0});
}

}  // namespace otif
