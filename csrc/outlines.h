// Lays one outline of a camera's picture over another. An outline is an image of edges, in whole blocks.
#pragma once

#include <complex>
#include <span>
#include <vector>

namespace otif {

inline constexpr int kOutlineBlock = 8;
inline constexpr int kLeastOutlineBlocks = 16;  // Fewer with edges tell nothing.

struct OutlineImage {
  std::span<const float> edges;
  int width, height;
};

// Takes x + iy, counted from the middle of an outline, to `turn * (x + iy) + shift`.
struct Pose {
  std::complex<double> turn = 1, shift = 0;
};

struct OutlineFit {
  Pose pose;
  double share;     // Of the blocks with edges in both outlines, those that agree.
  double likeness;  // Their mean correlation.
};

int blocks_with_edges(const OutlineImage& outline);

// The edges at the place that `pose` gives each pixel, and 0 outside.
std::vector<float> warped(const OutlineImage& outline, const Pose& pose);

// Lucas-Kanade steps from `start`, on the blocks that are alike, so that traffic and a burnt-in clock do not
// pull. They stop early where `good_share` of the blocks agree within `tolerance_px` of the start.
OutlineFit fit_outline(const OutlineImage& outline, const OutlineImage& within, const Pose& start,
                       double good_share, double tolerance_px);

}  // namespace otif
