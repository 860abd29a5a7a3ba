#include "neighbours.h"

namespace otif {

Neighbours::Neighbours(const MatchContext& context, std::span<const std::span<const Evidence>> candidates)
    : tracks_(context.tracks) {
  for (const auto& pairs : candidates) {
    first_option_.push_back(options_.size());
    float summed_odds = 1;
    for (const Evidence& evidence : pairs) summed_odds += std::exp(evidence.total());
    for (const Evidence& evidence : pairs) {
      const Box &from = tracks_[evidence.track].last.measured.box,
                &to = context.frame.sightings[evidence.sighting].measured.box;
      const float misfit = std::abs(from.width() - to.width()) / (from.width() + to.width()) +
                           std::abs(from.height() - to.height()) / (from.height() + to.height());
      options_.push_back(
          {centre_of(to) - centre_of(from), std::exp(evidence.total()) / summed_odds, 1 / (1 + 12 * misfit)});
    }
  }
  first_option_.push_back(options_.size());
}

void Neighbours::centre_on(int track) {
  const Measurement& own = tracks_[track].last.measured;
  side_ = own.side;
  nearest_.clear();
  Vec2 summed;
  float total = 0.01f;
  for (int index = 0; index < std::ssize(tracks_); ++index) {
    const Track& other = tracks_[index];
    if (index == track || other.misses > 0) continue;
    const Vec2 offset = centre_of(other.last.measured.box) - centre_of(own.box);
    const float closeness = 1 / squared(1 + offset.dot(offset) / squared(2 * side_));
    if (closeness > 0.01f) nearest_.emplace_back(closeness, index);
    if (other.hits == 1) continue;
    summed = summed + other.filter.velocity() * closeness;
    total += closeness;
  }
  velocity_ = summed * (1 / total);
  const size_t count = std::min(nearest_.size(), kAsked);
  std::ranges::partial_sort(nearest_, nearest_.begin() + count, std::greater{});
  nearest_.resize(count);
}

Neighbours::Support Neighbours::support(Vec2 step) const {
  const float tolerance = squared(0.2f * side_) + squared(0.15f) * step.dot(step);
  float likely = 0, possible = 0, total = 0.05f;
  for (const auto& [closeness, track] : nearest_) {
    float best = 0;
    for (size_t index = first_option_[track]; index < first_option_[track + 1]; ++index) {
      const Option& option = options_[index];
      const Vec2 difference = option.step - step;
      const float alike = closeness / squared(1 + difference.dot(difference) / tolerance);
      likely += alike * option.chance;
      best = std::max(best, alike * option.size_fit);
    }
    possible += best;
    total += closeness;
  }
  return {likely / total, possible / total};
}

}  // namespace otif
