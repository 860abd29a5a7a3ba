// Covers the positive cells of a frame with windows of given sizes, at the least detector time.
#pragma once

#include "cells.h"
#include "sweep.h"

namespace otif {

struct Window {
  int32_t image, size_index, x, y;
};

// A kind for each size that is worth using: no other size is both as large and as fast. Fastest first.
std::vector<WindowKind> useful_kinds(const Grid& grid, std::span<const Size> sizes,
                                     std::span<const double> seconds);

// Groups one frame's clusters into windows. Keeps its buffers from frame to frame.
class Grouper {
 public:
  struct Group {
    const WindowKind* kind;
    Rect cells;
  };

  explicit Grouper(const Grid& grid) : grid_(grid) {}

  // Takes clusters from left to right. They must outlive the calls below.
  void load(std::span<const Rect> clusters);

  // The time of the best cover found, or `limit_s` if none is faster.
  double seconds(WindowKinds kinds, double limit_s);

  // The best cover found. `kinds` go from fast to slow and end with the whole frame.
  std::span<const Group> group(WindowKinds kinds);

  // For each cluster, its place in the last result of `group`.
  std::span<const int32_t> group_of_cluster() const { return group_of_cluster_; }

  int64_t steps() const { return sweep_.steps(); }

 private:
  bool fits_one_sweep() const { return clusters_.size() <= Sweep::kMaxClusters; }
  double sweep_in_parts(WindowKinds kinds, double limit_s);
  void take(const Sweep::Group& found);

  Grid grid_;
  std::span<const Rect> clusters_;
  Sweep sweep_;
  std::vector<int> pending_;
  std::vector<Rect> part_;
  std::vector<Sweep::Group> found_;
  std::vector<Group> groups_;
  std::vector<int32_t> group_of_cluster_;
};

// The windows of all frames, in order. `owners` gets each positive cell's window, and -1 elsewhere.
// `sizes` include the whole frame and none is larger.
std::vector<Window> cover(const Grid& grid, Cells cells, std::span<const Size> sizes,
                          std::span<const double> seconds, std::span<int32_t> owners);

}  // namespace otif
