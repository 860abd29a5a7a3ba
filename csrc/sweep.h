// Groups clusters into windows at the least detector time.
//
// Some window must hold the leftmost cluster that is still uncovered, and nothing is lost by putting that
// window's left edge on the cluster and its top edge on some cluster. That leaves a few choices at each
// step of a sweep from left to right. Partial covers that have reached the same cluster compete, and the
// most promising go on. Unlike merging in pairs, this finds windows that pay only for a whole group.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "cells.h"

namespace otif {

// A window size, with how far it reaches on a grid.
struct WindowKind {
  WindowKind(const Grid& grid, Size size, double seconds, int index);

  bool holds(const Rect& cells) const {
    return cells.x2 <= end_column[cells.x1] && cells.y2 <= end_row[cells.y1];
  }
  // No window that starts above this row holds `cells`.
  int highest_top(const Rect& cells) const { return std::max(0, cells.y2 - end_row[0]); }

  Size size;
  double seconds;
  int index;                             // In the caller's list of sizes.
  std::vector<int> end_column, end_row;  // Past the last whole cell of a window that starts at each cell.
};

using WindowKinds = std::span<const WindowKind* const>;

class Sweep {
 public:
  using Set = uint64_t;  // A bit for each cluster.
  static constexpr int kMaxClusters = 64;

  struct Group {
    const WindowKind* kind;
    Set members;
  };

  // Takes at most `kMaxClusters`, from left to right. They must outlive the calls to `solve`.
  void load(const Grid& grid, std::span<const Rect> clusters);

  // The time of the best cover found, or `limit_s` if none is faster.
  double solve(WindowKinds kinds, double limit_s);

  // The cover from the last `solve` that beat its limit.
  void groups(std::vector<Group>& found) const;

  // Work done so far, in steps of roughly equal length. Unlike a clock, it is the same on every run.
  int64_t steps() const { return steps_; }

 private:
  // A wider beam saves under 0.1% of the detector's time on frames with up to 30 objects.
  static constexpr int kBeamWidth = 8;

  struct Partial {
    Set uncovered;
    double spent_s, least_s;
    const Partial* before;
    const WindowKind* kind;
  };

  bool price_clusters(WindowKinds kinds, double limit_s);
  double least_seconds(Set clusters) const;
  void extend(const Partial& partial, const WindowKind& kind);
  void offer(const Partial& partial);

  std::span<const Rect> clusters_;
  std::vector<Set> from_column_, to_column_, from_row_, to_row_;
  std::array<double, kMaxClusters> alone_s_;
  std::array<Set, kMaxClusters> neighbours_;  // Those further right that could share a window, and itself.

  std::array<std::array<Partial, kBeamWidth>, kMaxClusters> beams_;  // By leftmost uncovered cluster.
  std::array<int, kMaxClusters> beam_sizes_;
  Partial best_{};
  int64_t steps_ = 0;
};

}  // namespace otif
