// Decides where in a span's frames the detector looks, from what it has found so far.
//
// Some frames are looked at whole. Every object found asks for a look at the frames before and after it,
// where it is expected, unless they have been seen there already. So chains of small regions spread from
// each whole frame in both directions, and an object that is new in one is followed back to where it came in.
// Many chains are open at once, and their regions share canvases.
#pragma once

#include <deque>
#include <utility>

#include "canvas.h"
#include "cells.h"
#include "detections.h"
#include "leads.h"
#include "views.h"

namespace otif {

class Chase {
 public:
  // One batch for the detector: whole frames, or canvases. A patch's image is its frame's place in the span.
  struct Looks {
    bool are_whole = false;
    std::vector<Patch> patches;
  };

  // `families` has an entry for each label. `threshold` is the score that can open a track.
  Chase(Size frame, Size canvas, std::vector<int32_t> families, float threshold)
      : frame_(frame), canvas_(canvas), families_(std::move(families)), threshold_(threshold) {}

  void add_frame(double time_s);

  // Both apply to the frame that was added last.
  void want_whole();
  void want_cells(const Grid& grid, Cells cells);

  // The next batch, or no patches once all frames before `due` are done. Later frames fill it up, but for the
  // newest unless that is due, since its objects have no next frame to be expected in yet.
  Looks plan(int due, int max_images);

  // Takes what the detector found in the last batch.
  void report(std::span<const int64_t> images, std::span<const Box> boxes, std::span<const float> scores,
              std::span<const int32_t> labels);

  // Hands over the boxes of the frames before `stop`, and asks for no more looks at those.
  Selected release(int stop);

  Size frame_size() const { return frame_; }
  size_t label_count() const { return families_.size(); }
  int frame_count() const { return first_ + static_cast<int>(frames_.size()); }

 private:
  struct Frame {
    double time_s;
    Views views;
    std::vector<Lead> leads = {};
  };

  bool holds(int index) const { return first_ <= index && index < frame_count(); }
  Frame& at(int index) { return frames_[index - first_]; }
  // Clutter often scores just above the threshold, and following all of it would fill the canvases.
  bool is_sure(const Find& find) const { return find.score >= (1 + threshold_) / 2; }
  void look_past_seams(Frame& frame, std::span<const Find> finds);
  void follow(int index, std::span<const Find> fresh);
  void look_ahead(int64_t room_px);
  std::optional<Lead> carried_on(const Lead& lead, const Find& find, double time_s) const;
  bool expect(const Lead& lead, Frame& frame);
  void send(Lead lead, int index);
  void retry_missed(int index);

  Size frame_, canvas_;
  std::vector<int32_t> families_;
  float threshold_;
  int first_ = 0;
  std::deque<Frame> frames_;
  std::vector<Patch> planned_;
  Clusters clusters_;
};

}  // namespace otif
