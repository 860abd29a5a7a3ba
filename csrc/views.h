// The parts of one frame that the detector has seen or has yet to see, and what it found in them.
#pragma once

#include <span>
#include <vector>

#include "rect.h"

namespace otif {

// A box in frame pixels, and the view in which it was found.
struct Find {
  Box box;
  float score;
  int32_t label, family;
  Rect view;
};

// The box with as much of its surroundings as the detector needs, and `slack_px` more on each side.
Rect with_context(const Box& box, float slack_px, Size frame);

class Views {
 public:
  Views(Size frame, Size canvas) : frame_(frame), canvas_(canvas) {}

  // Joins regions where that takes less room, and turns to the whole frame where regions would cost more.
  void want(Rect region);
  void want_whole() { want(all_of(frame_)); }
  bool wants_whole() const { return wants_whole_; }
  std::span<const Rect> wanted() const { return wanted_; }
  int64_t wanted_area() const { return wants_whole_ ? frame_.area() : total_area(wanted_); }
  bool is_waiting() const { return wants_whole_ || !wanted_.empty(); }

  // Meets all wants that lie in `view`. A view of the whole frame replaces what smaller ones found.
  void see(const Rect& view);
  bool has_seen(const Rect& region) const;

  // Whether a box is so near a seam that it may be only part of its object. The frame's edges are no seams.
  bool is_cut(const Find& find) const;

  // Keeps the boxes that are not cut, one for each object. Gives those whose object is new in this frame, or
  // reaches `threshold` for the first time.
  std::vector<Find> keep(std::vector<Find> finds, float threshold);

  // Wants a view that reaches past the seam, unless another one has shown what is there.
  void look_past(const Find& cut);

  std::span<const Find> finds() const { return finds_; }

 private:
  Box clearances(const Find& find) const;
  float clearance_px(const Find& find) const;
  bool keep_one(const Find& find, float threshold);

  Size frame_, canvas_;
  bool wants_whole_ = false;
  std::vector<Rect> wanted_, seen_;
  std::vector<Find> finds_;
};

}  // namespace otif
