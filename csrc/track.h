// What the trackers' parts hand to each other.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "kalman.h"

namespace otif {

// Classes that a detector confuses. Any other class is a family of its own, with a higher number.
enum class Family : int32_t { kPerson, kTwoWheeler, kVehicle };

constexpr int kMemorySize = 24;
using Memory = std::array<float, kMemorySize>;

struct Sighting {
  Measurement measured;
  float score;
  int32_t label;
  Family family;
  bool strong;             // scores enough to open a track
  int64_t row;             // among all the boxes that the tracker was given
  bool duplicate = false;  // probably a second box on an object that has a better one
};

struct SampledFrame {
  int64_t number;
  double time_s;
  std::vector<Sighting> sightings;  // by left edge
  float widest = 0;

  // Calls `visit` with the index of each sighting that overlaps `window`.
  template <class Visit>
  void for_each_in(const Box& window, Visit visit) const {
    auto at = std::ranges::lower_bound(sightings, window.x1 - widest, {},
                                       [](auto& s) { return s.measured.box.x1; });
    for (; at != sightings.end() && at->measured.box.x1 < window.x2; ++at) {
      const Box& box = at->measured.box;
      if ((box.x2 > window.x1) & (box.y2 > window.y1) & (box.y1 < window.y2)) {
        visit(static_cast<int>(at - sightings.begin()));
      }
    }
  }
};

struct TrackPoint {
  int64_t frame;
  double time_s;
  Box box;
  float score;
};

struct Waypoint {
  double time_s;
  Box box;
};

// What has been said of a track that is given out in pieces, and cannot be taken back.
struct Given {
  int64_t id;
  int32_t label;
  double opened_s, until_s;
};

struct Track {
  int64_t serial;
  Family family;
  BoxFilter filter;    // as of `last`
  BoxFilter expected;  // as of the frame that is being matched
  Sighting last;
  double last_s;
  int hits = 1, misses = 0;  // frames with a box, and frames since the last of them
  double skipped_s = 0;      // since `last`, between frames that were far apart while it stood
  Waypoint step_start{};     // of the step that the flow has yet to hear of
  Waypoint rest{};           // since when the object has stayed about there

  std::vector<TrackPoint> points{};
  std::vector<float> votes{};  // by label
  // For a rider or their two-wheeler: the box of both, in units of the box that this track follows.
  std::optional<Box> whole{};
  size_t points_in_vehicle = 0;
  std::optional<Given> given{};

  Memory memory{};  // of the recurrent matcher
};

}  // namespace otif
