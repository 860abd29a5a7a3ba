#include "motion_matcher.h"

namespace otif {
namespace {

// Lengths are in box sides, and times in seconds.
constexpr float kNewcomerDensity = 0.02f;  // of boxes that continue no track, per area and log size
constexpr float kReachDeviations = 5.0f;
constexpr float kMaxReach = 12.0f;
constexpr float kOverlapWeight = 1.5f;
constexpr float kMissPenalty = 1.0f;
constexpr float kMostCountedMisses = 10.0f;
constexpr float kUnprovenPenalty = 0.35f;
constexpr float kDuplicatePenalty = 2.0f;
constexpr float kOtherFamilyPenalty = 3.0f;
constexpr float kOtherLabelPenalty = 0.3f;

// A track of one box has no speed yet. It stands, moves slowly or fast, or does as others did there.
constexpr float kJostlePace = 0.15f;
constexpr float kStandingShare = 0.25f;
constexpr float kSlowPace = 0.8f;
constexpr float kFastPace = 2.5f;
constexpr float kFastShare = 0.3f;
constexpr float kTracksToTrustFlow = 0.5f;
constexpr float kFlowSpeedSpread = 0.3f;
constexpr float kFlowTurnSpread = 0.08f;
constexpr float kFlowShare = 0.8f;
constexpr float kFlowShareOnceMoving = 0.3f;
constexpr float kSizeChangePerSide = 0.04f;

// The flow and the next frame are only asked about predictions that are vaguer than this.
constexpr float kVagueDeviation = 0.16f;
constexpr int kMissesToLeaveFlow = 3;
constexpr float kMostLateOdds = 3.0f;  // that those two add, with few exceptions
constexpr float kNoSequelOdds = 2.0f;

// Beyond this window a box cannot be the filter's.
Box reach_of(const BoxFilter& filter) {
  const Box box = filter.box();
  const float margin = std::min(kReachDeviations * filter.deviation(), kMaxReach * filter.side());
  return {box.x1 - margin, box.y1 - margin, box.x2 + margin, box.y2 + margin};
}

// The overlap of two boxes that are both widened by the prediction's uncertainty.
float buffered_iou(const BoxFilter& filter, const Box& box) {
  const float buffer = std::min(filter.deviation(), filter.side());
  const auto widened = [&](const Box& b) {
    return Box{b.x1 - buffer, b.y1 - buffer, b.x2 + buffer, b.y2 + buffer};
  };
  return iou(widened(filter.box()), widened(box));
}

float predicted_density(const BoxFilter& filter, const Innovation& change) {
  return heavy_tailed_density(change.shift, filter.position_spread() + change.position_noise);
}

float first_step_density(const Innovation& change, float side, float elapsed_s) {
  const auto at_pace = [&](float pace) {
    return heavy_tailed_density(
        change.shift, change.position_noise * 2 + Mat2::isotropic(squared(pace * side * elapsed_s)));
  };
  return kStandingShare * at_pace(kJostlePace) + kFastShare * at_pace(kFastPace) +
         (1 - kStandingShare - kFastShare) * at_pace(kSlowPace);
}

float size_density(const BoxFilter& filter, const Innovation& change) {
  const float surprise = kSizeChangePerSide * change.shift.length() / filter.side();
  return heavy_tailed_density(change.log_stretch, filter.size_spread() + change.size_noise +
                                                      Mat2{1, 0.7f, 0.7f, 1} * squared(surprise));
}

// Mixes `density` with that of the steps which other tracks took halfway along this one.
float with_flow(float density, const Track& track, const Innovation& change, const MatchContext& context,
                std::vector<NearPassage>& scratch) {
  const Vec2 from = centre_of(track.filter.box());
  const Vec2 step = centre_of(track.expected.box()) + change.shift - from;
  const float elapsed_s = static_cast<float>(context.frame.time_s - track.last_s);
  const float zoom = std::exp((change.log_stretch.x + change.log_stretch.y) / 4);
  context.flow.gather(from + step * 0.5f, track.expected.side() * zoom, track.serial, scratch);
  float weight = 0, summed = 0;
  for (const auto& [passage, id, closeness] : scratch) {
    const Vec2 usual = passage->heading * (passage->speed * elapsed_s);
    const Mat2 spread = change.position_noise * 2 + Mat2::outer(usual * kFlowSpeedSpread) +
                        Mat2::isotropic(usual.dot(usual) * squared(kFlowTurnSpread));
    weight += closeness;
    summed += closeness * heavy_tailed_density(step - usual, spread);
  }
  const float share = (track.hits == 1 ? kFlowShare : kFlowShareOnceMoving) / (weight + kTracksToTrustFlow);
  return density * (1 - share * weight) + share * summed;
}

// How well the next frame bears out a filter that has just taken a box.
float sequel_odds(const BoxFilter& filter, bool has_speed, const MatchContext& context) {
  const float elapsed_s = static_cast<float>(context.next->time_s - context.frame.time_s);
  const BoxFilter expected = filter.predicted(elapsed_s);
  float best = 0;
  context.next->for_each_in(reach_of(expected), [&](int index) {
    const Innovation change = expected.compare(context.next->sightings[index].measured);
    const float position = has_speed ? predicted_density(expected, change)
                                     : first_step_density(change, filter.side(), elapsed_s);
    best = std::max(best, position * size_density(expected, change));
  });
  return std::log(kNoSequelOdds + best * squared(filter.side()) / kNewcomerDensity);
}

float history_odds(const Track& track) {
  return -kMissPenalty * std::log1p(std::min<float>(track.misses, kMostCountedMisses)) *
             (1 + 2.0f / track.hits) -
         kUnprovenPenalty / track.hits;
}

float kind_odds(const Track& track, const Sighting& sighting) {
  return -kOtherFamilyPenalty * (sighting.family != track.family) -
         kOtherLabelPenalty * (sighting.label != track.last.label) - kDuplicatePenalty * sighting.duplicate;
}

// Weighs the pairs of one frame.
class Scales {
 public:
  Scales(const MatchContext& context, Floors floors)
      : context_(context), floors_(floors), sequel_if_new_(context.frame.sightings.size()) {}

  void weigh_track(int row, std::vector<Evidence>& found) {
    const Track& track = context_.tracks[row];
    const BoxFilter& expected = track.expected;
    const float elapsed_s = static_cast<float>(context_.frame.time_s - track.last_s),
                history = history_odds(track);
    const bool vague = expected.deviation() > kVagueDeviation * expected.side();
    const float late = vague ? kMostLateOdds : 0;
    const float least_fit = std::exp(floors_.strong - late - history - kOverlapWeight);
    context_.frame.for_each_in(reach_of(expected), [&](int column) {
      const Sighting& sighting = context_.frame.sightings[column];
      if ((sighting.family == Family::kPerson) != (track.family == Family::kPerson)) return;
      const Innovation change = expected.compare(sighting.measured);
      const float area = expected.side() * sighting.measured.side, to_odds = area / kNewcomerDensity;
      const float position = track.hits == 1 ? first_step_density(change, std::sqrt(area), elapsed_s)
                                             : predicted_density(expected, change);
      const float size = size_density(expected, change);
      if (!(position * to_odds * size >= least_fit)) return;

      const float overlap = kOverlapWeight * buffered_iou(expected, sighting.measured.box);
      Evidence evidence{row,     column,  std::log(position * to_odds), std::log(size),
                        overlap, history, kind_odds(track, sighting)};
      if (evidence.total() + late < (sighting.strong ? floors_.strong : floors_.weak)) return;
      if (vague && track.misses < kMissesToLeaveFlow)
        evidence.position = std::log(with_flow(position, track, change, context_, passages_) * to_odds);
      if (vague && context_.next) add_sequel(evidence, expected, sighting.measured);
      found.push_back(evidence);
    });
  }

 private:
  void add_sequel(Evidence& evidence, BoxFilter continued, const Measurement& seen) {
    std::optional<float>& if_new = sequel_if_new_[evidence.sighting];
    if (!if_new) if_new = sequel_odds(BoxFilter(seen), false, context_);
    continued.correct(seen);
    evidence.sequel_if_new = *if_new;
    evidence.sequel = sequel_odds(continued, true, context_) - *if_new;
  }

  const MatchContext& context_;
  Floors floors_;
  std::vector<std::optional<float>> sequel_if_new_;
  std::vector<NearPassage> passages_;
};

}  // namespace

std::vector<Evidence> weigh_motion(const MatchContext& context, Floors floors) {
  std::vector<Evidence> found;
  found.reserve(2 * context.tracks.size());
  Scales scales(context, floors);
  for (int row = 0; row < std::ssize(context.tracks); ++row) scales.weigh_track(row, found);
  return found;
}

std::vector<Pairing> MotionMatcher::score(const MatchContext& context) {
  std::vector<Pairing> pairings;
  for (const Evidence& evidence : weigh_motion(context, {})) {
    pairings.push_back({evidence.track, evidence.sighting, evidence.total()});
  }
  return pairings;
}

}  // namespace otif
