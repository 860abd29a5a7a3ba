// Opens, continues and ends tracks. A Matcher says which box belongs to which.
#pragma once

#include <memory>

#include "matcher.h"

namespace otif {

// The boxes of frame i are rows starts[i] up to starts[i + 1].
struct DetectionColumns {
  std::span<const int64_t> frames;
  std::span<const double> times_s;
  std::span<const int64_t> starts;
  std::span<const Box> boxes;
  std::span<const float> scores;
  std::span<const int32_t> labels;
};

struct TrackColumns {
  std::vector<int64_t> track, frame;
  std::vector<double> time_s;
  std::vector<Box> boxes;
  std::vector<float> scores;
  std::vector<int32_t> labels;
};

class Tracker {
 public:
  // `families` has an entry for each label.
  Tracker(std::vector<Family> families, Vec2 frame_size, float threshold, std::shared_ptr<Matcher> matcher);

  // Returns the tracks that have ended. The last frame is held back until the one after it is known.
  TrackColumns update(const DetectionColumns& detections);
  // Returns, of each open track that holds a point from before that time, all that it holds but the last.
  TrackColumns release(double before_s);
  TrackColumns finish();

 private:
  SampledFrame read_frame(const DetectionColumns& detections, size_t index);
  void step(const SampledFrame& frame, const SampledFrame* next);
  void allow_for_gap(double now_s);
  bool is_over(const Track& track, double now_s) const;
  void open(const SampledFrame& frame, const Sighting& sighting);
  void extend(Track& track, const SampledFrame& frame, const Sighting& sighting);
  void record_step(Track& track);
  Track take_out(size_t index);
  void close(size_t index);
  void give(Track& track, size_t stop);

  std::vector<Family> families_;
  Vec2 frame_size_;
  float threshold_;
  std::shared_ptr<Matcher> matcher_;
  Flow flow_;
  std::optional<SampledFrame> held_;
  std::optional<double> last_step_s_, last_gap_s_;
  std::vector<Track> tracks_;
  TrackColumns ended_;
  int64_t rows_read_ = 0, opened_ = 0, reported_ = 0;
};

}  // namespace otif
