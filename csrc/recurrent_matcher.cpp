#include "recurrent_matcher.h"

namespace otif {
namespace {

// The network only sees pairs that motion alone does not rule out.
constexpr float kLeastMotionOdds = -7.0f;
constexpr float kLeastMotionOddsIfWeak = -1.0f;
constexpr float kWidestOddsGap = 11.0f;  // to the track's best pair
constexpr size_t kMostCandidates = 12;

std::span<Evidence> shortlist(std::span<Evidence> pairs) {
  std::ranges::stable_sort(pairs, std::greater{}, &Evidence::total);
  size_t count = std::min(pairs.size(), kMostCandidates);
  while (count && pairs[count - 1].total() < std::max(kLeastMotionOdds, pairs[0].total() - kWidestOddsGap))
    --count;
  return pairs.first(count);
}

std::vector<std::span<const Evidence>> shortlists(std::span<Evidence> found, size_t tracks) {
  std::vector<std::span<const Evidence>> by_track(tracks);
  for (auto first = found.begin(), last = first; first != found.end(); first = last) {
    last =
        std::find_if(first, found.end(), [&](const Evidence& other) { return other.track != first->track; });
    by_track[first->track] = shortlist({first, last});
  }
  return by_track;
}

}  // namespace

RecurrentMatcher::RecurrentMatcher(Network network, std::span<const PathPoint> paths, Vec2 frame_size)
    : network_(std::move(network)), frame_size_(frame_size), usual_(frame_size) {
  for (size_t i = 1; i < paths.size(); ++i) {
    const PathPoint &from = paths[i - 1], &to = paths[i];
    if (from.track != to.track) continue;
    usual_.record(static_cast<int64_t>(to.track), 0, from.box, from.age_s, to.box, to.age_s);
  }
}

void RecurrentMatcher::survey(const Sighting& sighting, const Flow& recent, Surroundings& around) const {
  const Measurement& seen = sighting.measured;
  usual_.gather(centre_of(seen.box), seen.side, path_of(sighting), around.usual);
  recent.gather(centre_of(seen.box), seen.side, {}, around.recent);
}

std::vector<Pairing> RecurrentMatcher::score(const MatchContext& context) {
  std::vector<Surroundings> around_sightings(context.frame.sightings.size());
  for (size_t column = 0; column < around_sightings.size(); ++column) {
    survey(context.frame.sightings[column], context.flow, around_sightings[column]);
  }
  std::vector<Evidence> found = weigh_motion(context, {kLeastMotionOdds, kLeastMotionOddsIfWeak});
  std::erase_if(found, [&](const Evidence& evidence) {
    return !context.frame.sightings[evidence.sighting].strong && evidence.total() < kLeastMotionOddsIfWeak;
  });
  const auto candidates = shortlists(found, context.tracks.size());
  Neighbours neighbours(context, candidates);
  std::vector<Pairing> pairings;
  Surroundings around;
  for (int row = 0; row < std::ssize(candidates); ++row) {
    if (candidates[row].empty()) continue;
    const Track& track = context.tracks[row];
    survey(track.last, context.flow, around);
    std::erase_if(around.recent, [&](const NearPassage& other) { return other.track == track.serial; });
    const TrackFeatures features = track_features(track, around, context);
    const Network::Summary summary = network_.summarise(track.memory, features);
    neighbours.centre_on(row);
    on_track(track, features);
    for (const Evidence& evidence : candidates[row]) {
      const PairFeatures pair =
          pair_features(evidence, around, around_sightings[evidence.sighting], neighbours, context);
      on_pair(evidence, pair);
      // Classes are left to fixed odds, since a short reference says little about how they flicker.
      const float gain = network_.score(summary, pair) - summary.no_match + evidence.kind;
      pairings.push_back({evidence.track, evidence.sighting, gain});
    }
  }
  return pairings;
}

void RecurrentMatcher::observe(Track& track, const Sighting& sighting, double time_s) {
  const StepFeatures step =
      step_features(track.points.empty() ? nullptr : &track, sighting, time_s, frame_size_);
  track.memory = network_.remember(track.memory, step);
  on_step(track, step);
}

}  // namespace otif
