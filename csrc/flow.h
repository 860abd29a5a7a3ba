// A bounded memory of how traffic moved through each part of the picture.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "plane.h"

namespace otif {

// One track going by one place.
struct Passage {
  int64_t track;
  double time_s;
  Vec2 position, heading;
  float speed, side, log_aspect;
  float age_s;  // of the track
};

struct NearPassage {
  const Passage* passage;  // valid until the flow next records a step
  int64_t track;
  float weight;  // 1 for the same lane and size, and falling off from there
};

class Flow {
 public:
  explicit Flow(Vec2 frame_size);

  // Notes a step of a track in every cell on its way. A cell forgets its oldest track when it is full.
  void record(int64_t track, double opened_s, const Box& from, double from_s, const Box& to, double to_s);

  // Fills `found`, in order of track, with one passage of each of the tracks that went nearest by a place.
  void gather(Vec2 position, float side, std::optional<int64_t> except,
              std::vector<NearPassage>& found) const;

 private:
  static constexpr int kTracksPerCell = 12;
  struct Cell {
    std::array<Passage, kTracksPerCell> passages;
    int count = 0, next = 0;
  };

  int column_of(float x) const { return static_cast<int>(std::clamp(x / cell_side_, 0.0f, columns_ - 1.0f)); }
  int row_of(float y) const { return static_cast<int>(std::clamp(y / cell_side_, 0.0f, rows_ - 1.0f)); }

  float cell_side_;
  int columns_, rows_;
  std::vector<Cell> cells_;
};

}  // namespace otif
