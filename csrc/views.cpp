#include "views.h"

#include <limits>
#include <utility>

#include "plane.h"

namespace otif {
namespace {

constexpr float kContextPx = 14, kContextSides = 0.2f;
constexpr float kSeamPx = 2;
// Regions cost as much as the whole frame well before they add up to it: they pack loosely, and bring more.
constexpr double kMaxWantedShare = 0.6;
// A box with this share of its area in another shows the same object.
constexpr float kSameObjectShare = 0.7f;

bool lies_in(const Find& part, const Find& whole) {
  return part.family == whole.family && shared_area(part.box, whole.box) > kSameObjectShare * part.box.area();
}

}  // namespace

Rect with_context(const Box& box, float slack_px, Size frame) {
  return pixels_around(box, kContextPx + kContextSides * side_of(box) + slack_px, frame);
}

void Views::want(Rect region) {
  if (wants_whole_ || has_seen(region)) return;
  const auto absorb = [&](const Rect& other) {
    const Rect both = joined(region, other);
    if (both.area() > region.area() + other.area() || !canvas_.holds(both.size())) return false;
    region = both;
    return true;
  };
  while (std::erase_if(wanted_, absorb)) continue;
  wanted_.push_back(region);
  const int64_t area = total_area(wanted_);
  wants_whole_ = !canvas_.holds(region.size()) || area > kMaxWantedShare * frame_.area() ||
                 area + total_area(seen_) > frame_.area();
  if (wants_whole_) wanted_.clear();
}

void Views::see(const Rect& view) {
  if (view == all_of(frame_)) *this = Views(frame_, canvas_);
  std::erase_if(wanted_, [&](const Rect& region) { return view.contains(region); });
  seen_.push_back(view);
}

bool Views::has_seen(const Rect& region) const {
  return std::ranges::any_of(seen_, [&](const Rect& view) { return view.contains(region); });
}

Box Views::clearances(const Find& find) const {
  constexpr float kNoSeam = std::numeric_limits<float>::infinity();
  const Box &box = find.box, view = find.view.box();
  return {view.x1 > 0 ? box.x1 - view.x1 : kNoSeam, view.y1 > 0 ? box.y1 - view.y1 : kNoSeam,
          view.x2 < frame_.width ? view.x2 - box.x2 : kNoSeam,
          view.y2 < frame_.height ? view.y2 - box.y2 : kNoSeam};
}

float Views::clearance_px(const Find& find) const {
  const Box room = clearances(find);
  return std::min({room.x1, room.y1, room.x2, room.y2});
}

bool Views::is_cut(const Find& find) const { return clearance_px(find) < kSeamPx; }

std::vector<Find> Views::keep(std::vector<Find> finds, float threshold) {
  std::ranges::stable_sort(finds, std::greater(), [&](const Find& find) { return clearance_px(find); });
  std::vector<Find> fresh;
  for (const Find& find : finds)
    if (!is_cut(find) && keep_one(find, threshold)) fresh.push_back(find);
  return fresh;
}

// Views overlap. Of two boxes on one object, one that reaches `threshold` stays, or else the one that is
// further from a seam.
bool Views::keep_one(const Find& find, float threshold) {
  // Within one view, the detector knows best what is one object and what is two.
  const auto twinship = [&](const Find& other) {
    return other.view != find.view && (lies_in(find, other) || lies_in(other, find))
               ? iou(find.box, other.box)
               : 0;
  };
  const auto twin = std::ranges::max_element(finds_, {}, twinship);
  if (twin == finds_.end() || twinship(*twin) == 0) {
    finds_.push_back(find);
    return true;
  }
  const auto rank = [&](const Find& one) { return std::pair(one.score >= threshold, clearance_px(one)); };
  const bool is_first_strong = twin->score < threshold && find.score >= threshold;
  if (rank(find) > rank(*twin)) *twin = find;
  return is_first_strong;
}

void Views::look_past(const Find& cut) {
  if (std::ranges::any_of(finds_, [&](const Find& other) { return lies_in(cut, other); })) return;
  const Box room = clearances(cut);
  const auto reaching = [&](float reach_px) {
    const auto past = [&](float room_px) { return room_px < kSeamPx ? reach_px : 0; };
    return Box{cut.box.x1 - past(room.x1), cut.box.y1 - past(room.y1), cut.box.x2 + past(room.x2),
               cut.box.y2 + past(room.y2)};
  };
  if (has_seen(pixels_around(reaching(kContextPx), 0, frame_))) return;
  want(with_context(reaching(side_of(cut.box)), 0, frame_));
}

}  // namespace otif
