// What the tracks around a track are doing. Queues start together, and a drifting camera moves them all.
#pragma once

#include "motion_matcher.h"

namespace otif {

class Neighbours {
 public:
  // How well the nearest tracks could take the same step.
  struct Support {
    float likely;    // by their own odds
    float possible;  // by whether a box of their size is there at all
  };

  // `candidates` has the pairs of each track, best first.
  Neighbours(const MatchContext& context, std::span<const std::span<const Evidence>> candidates);

  // Turns to another track, for the two calls below.
  void centre_on(int track);

  Vec2 velocity() const { return velocity_; }
  Support support(Vec2 step) const;

 private:
  static constexpr size_t kAsked = 4;

  struct Option {
    Vec2 step;
    float chance, size_fit;
  };

  std::span<const Track> tracks_;
  std::vector<Option> options_;
  std::vector<size_t> first_option_;
  std::vector<std::pair<float, int>> nearest_;  // closeness and track
  Vec2 velocity_;
  float side_ = 1;
};

}  // namespace otif
