// From a detector's raw answers to one box for each object.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "box.h"

namespace otif {

struct CentredBox {
  float x, y, width, height;
};

// A class that is tracked: its column in the model's scores, and the family of classes mistaken for it.
struct TrackedClass {
  int32_t column, family;
};

struct Selected {
  std::vector<int64_t> image;
  std::vector<Box> boxes;
  std::vector<float> scores;
  std::vector<int32_t> labels;
};

// Gives each query its best tracked class, and keeps those that score at least `min_score`. With
// `sum_families`, which suits a softmax, the score is that of the class's whole family.
Selected select_boxes(std::span<const CentredBox> boxes, std::span<const float> scores, size_t queries,
                      size_t columns, std::span<const TrackedClass> classes, bool sum_families, float min_score);

// The rows that no stronger box of the same frame and family overlaps by more than `max_iou`, ordered by frame.
std::vector<int64_t> suppress(std::span<const int64_t> frame, std::span<const Box> boxes,
                              std::span<const float> scores, std::span<const int32_t> family, float max_iou);

}  // namespace otif
