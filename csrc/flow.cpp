#include "flow.h"

namespace otif {
namespace {

constexpr int kCellsAlongFrame = 24;
constexpr size_t kMostTracksNear = 16;
constexpr float kSlowestPace = 0.25f;  // box sides a second; standing still says nothing about the way
constexpr float kLaneWidth = 0.7f;     // box sides
constexpr float kSizeTolerance = 0.5f;

}  // namespace

Flow::Flow(Vec2 frame_size)
    : cell_side_(std::max(frame_size.x, frame_size.y) / kCellsAlongFrame),
      columns_(static_cast<int>(std::ceil(frame_size.x / cell_side_))),
      rows_(static_cast<int>(std::ceil(frame_size.y / cell_side_))),
      cells_(columns_ * rows_) {}

void Flow::record(int64_t track, double opened_s, const Box& from, double from_s, const Box& to,
                  double to_s) {
  const Vec2 step = centre_of(to) - centre_of(from);
  const float elapsed_s = static_cast<float>(to_s - from_s);
  if (elapsed_s <= 0 || step.length() < kSlowestPace * side_of(to) * elapsed_s) return;
  const Vec2 heading = step.heading();
  const float speed = step.length() / elapsed_s;
  const int parts = 1 + static_cast<int>(std::min(step.length() / cell_side_, 2.0f * kCellsAlongFrame));
  for (int part = 0; part < parts; ++part) {
    const float share = (part + 0.5f) / parts;
    const Box box = blended(from, to, share);
    Cell& cell = cells_[row_of(box.centre_y()) * columns_ + column_of(box.centre_x())];
    int slot = 0;
    while (slot < cell.count && cell.passages[slot].track != track) ++slot;
    if (slot == cell.count) {
      slot = cell.next;
      cell.next = (cell.next + 1) % kTracksPerCell;
      cell.count = std::min(cell.count + 1, kTracksPerCell);
    }
    const double time_s = from_s + share * elapsed_s;
    const float age_s = static_cast<float>(time_s - opened_s);
    cell.passages[slot] = {track, time_s,       centre_of(box),  heading,
                           speed, side_of(box), log_aspect(box), age_s};
  }
}

void Flow::gather(Vec2 position, float side, std::optional<int64_t> except,
                  std::vector<NearPassage>& found) const {
  found.clear();
  found.reserve(2 * kMostTracksNear);
  std::array<uint8_t, 256> buckets{};
  const float per_lane = 1 / (kLaneWidth * side), per_stretch = 1 / std::max(cell_side_, side);
  for (int row = row_of(position.y - cell_side_); row <= row_of(position.y + cell_side_); ++row) {
    for (int column = column_of(position.x - cell_side_); column <= column_of(position.x + cell_side_);
         ++column) {
      const Cell& cell = cells_[row * columns_ + column];
      for (int slot = 0; slot < cell.count; ++slot) {
        const Passage& passage = cell.passages[slot];
        const Vec2 offset = position - passage.position;
        const float distance = squared(passage.heading.cross(offset) * per_lane) +
                               squared(passage.heading.dot(offset) * per_stretch) +
                               squared((passage.side - side) / (passage.side + side) * (2 / kSizeTolerance));
        if (distance > 6 || passage.track == except) continue;
        const NearPassage candidate{&passage, passage.track, 1 / squared(1 + distance / 2)};
        // Only the nearest passage of a track counts. Tracks that share a bucket are searched for.
        uint8_t& bucket = buckets[static_cast<uint8_t>(passage.track)];
        auto same = bucket ? std::ranges::find(found.begin() + bucket - 1, found.end(), passage.track,
                                               &NearPassage::track)
                           : found.end();
        if (same == found.end()) {
          found.push_back(candidate);
          if (!bucket) bucket = static_cast<uint8_t>(found.size());
        } else if (candidate.weight > same->weight) {
          *same = candidate;
        }
      }
    }
  }
  if (found.size() > kMostTracksNear) {
    std::ranges::nth_element(found, found.begin() + kMostTracksNear, std::greater{},
                             [](const NearPassage& other) { return std::pair(other.weight, other.track); });
    found.resize(kMostTracksNear);
  }
  std::ranges::sort(found, {}, &NearPassage::track);
}

}  // namespace otif
