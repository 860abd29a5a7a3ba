#include "detections.h"

#include <cmath>
#include <numeric>

namespace otif {

Selected select_boxes(std::span<const CentredBox> boxes, std::span<const float> scores, size_t queries,
                      size_t columns, std::span<const TrackedClass> classes, bool sum_families, float min_score) {
  Selected selected;
  for (size_t query = 0; query < boxes.size(); ++query) {
    const float* row = &scores[query * columns];
    const auto best = std::ranges::max_element(classes, {}, [&](const auto& c) { return row[c.column]; });
    float score = row[best->column];
    if (sum_families) {
      for (const auto& other : classes) {
        if (other.family == best->family && &other != &*best) score += row[other.column];
      }
    }
    const auto [x, y, width, height] = boxes[query];
    if (!(score >= min_score) || !std::isfinite(x + y + width + height)) continue;
    selected.image.push_back(static_cast<int64_t>(query / queries));
    selected.boxes.push_back({x - width / 2, y - height / 2, x + width / 2, y + height / 2});
    selected.scores.push_back(std::min(score, 1.0f));
    selected.labels.push_back(static_cast<int32_t>(best - classes.begin()));
  }
  return selected;
}

std::vector<int64_t> suppress(std::span<const int64_t> frame, std::span<const Box> boxes,
                              std::span<const float> scores, std::span<const int32_t> family, float max_iou) {
  std::vector<int64_t> order(frame.size()), kept;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t row) { return std::pair{frame[row], -scores[row]}; });
  size_t frame_start = 0;
  for (const int64_t row : order) {
    if (!kept.empty() && frame[kept.back()] != frame[row]) frame_start = kept.size();
    const bool is_duplicate = std::any_of(kept.begin() + frame_start, kept.end(), [&](int64_t stronger) {
      return family[stronger] == family[row] && iou(boxes[stronger], boxes[row]) > max_iou;
    });
    if (!is_duplicate) kept.push_back(row);
  }
  return kept;
}

}  // namespace otif
