#include "chase.h"

#include <map>

#include "assignment.h"

namespace otif {
namespace {

// An object may reach the very edge of its cells, where it would seem cut.
constexpr float kCellMarginPx = 4;
// The work that a batch should have, in canvases: two of them, as full as regions pack.
constexpr double kLeastCanvases = 1.5;

// For each lead, the find that answers it, or kUnmatched. A find can answer a lead from each direction.
std::vector<int> answers(std::span<const Lead> leads, std::span<const Find> finds, double time_s) {
  const int lead_count = static_cast<int>(leads.size()), find_count = static_cast<int>(finds.size());
  std::vector<Pairing> pairings;
  for (int row = 0; row < lead_count; ++row) {
    for (int i = 0; i < find_count; ++i) {
      if (finds[i].family != leads[row].family) continue;
      const float gain = leads[row].likeness(finds[i].box, time_s) * finds[i].score;
      if (gain > 0) pairings.push_back({row, 2 * i + (leads[row].step > 0), gain});
    }
  }
  std::vector<int> columns = assign(pairings, lead_count, 2 * find_count);
  for (int& column : columns)
    if (column != kUnmatched) column /= 2;
  return columns;
}

}  // namespace

void Chase::add_frame(double time_s) { frames_.push_back({time_s, Views(frame_, canvas_)}); }

void Chase::want_whole() {
  if (!frames_.empty()) frames_.back().views.want_whole();
}

void Chase::want_cells(const Grid& grid, Cells cells) {
  clusters_.find(grid, cells);
  for (const Rect& cluster : clusters_.bounds())
    frames_.back().views.want(pixels_around(grid.to_pixels(cluster).box(), kCellMarginPx, frame_));
}

Chase::Looks Chase::plan(int due, int max_images) {
  planned_.clear();
  bool is_due = false;
  for (int index = first_; index < std::min(due, frame_count()); ++index)
    is_due |= at(index).views.is_waiting();
  if (!is_due) return {};
  look_ahead(static_cast<int64_t>(kLeastCanvases * canvas_.area()));

  const int stop = due < frame_count() ? frame_count() - 1 : frame_count();
  for (int index = first_; index < stop && std::ssize(planned_) < max_images; ++index)
    if (at(index).views.wants_whole())
      planned_.push_back(patch_of(index, all_of(frame_), static_cast<int>(planned_.size()), 0, 0));
  if (!planned_.empty()) return {true, planned_};

  std::vector<Region> regions;
  for (int index = first_; index < stop; ++index)
    for (const Rect& rect : at(index).views.wanted()) regions.push_back({index, rect});
  planned_ = pack_canvases(std::move(regions), frame_, canvas_, max_images);
  return {false, planned_};
}

void Chase::report(std::span<const int64_t> images, std::span<const Box> boxes, std::span<const float> scores,
                   std::span<const int32_t> labels) {
  const std::vector<Patch> patches = std::exchange(planned_, {});
  std::map<int, std::vector<Find>> finds;
  for (const Patch& patch : patches) {
    at(patch.image).views.see(patch.in_frame());
    finds.try_emplace(patch.image);
  }
  for (size_t i = 0; i < boxes.size(); ++i) {
    const auto mapped = map_back(patches, images[i], boxes[i]);
    if (!mapped || !(mapped->box.area() > 0)) continue;
    const Patch& patch = patches[mapped->patch];
    finds[patch.image].push_back({mapped->box, scores[i], labels[i], families_[labels[i]], patch.in_frame()});
  }
  // Chains reach into other frames of the batch, so all frames take each step before any takes the next.
  std::map<int, std::vector<Find>> fresh;
  for (const auto& [index, found] : finds) fresh[index] = at(index).views.keep(found, threshold_);
  for (const auto& [index, found] : fresh) follow(index, found);
  for (const auto& [index, found] : finds) look_past_seams(at(index), found);
  for (const auto& [index, found] : finds) retry_missed(index);
}

// A cut box is worth another look if the detector is sure of it, or a chain still expects it.
void Chase::look_past_seams(Frame& frame, std::span<const Find> finds) {
  for (const Find& find : finds) {
    const auto expects = [&](const Lead& lead) {
      return lead.family == find.family && shared_area(find.box, lead.expected(frame.time_s)) > 0;
    };
    if (frame.views.is_cut(find) && (is_sure(find) || std::ranges::any_of(frame.leads, expects)))
      frame.views.look_past(find);
  }
}

// Carries on the chains that expected these finds, and starts new ones from the rest.
void Chase::follow(int index, std::span<const Find> fresh) {
  Frame& frame = at(index);
  const std::vector<Lead> leads = std::exchange(frame.leads, {});
  const std::vector<int> answer = answers(leads, fresh, frame.time_s);
  std::vector<bool> was_expected(fresh.size());
  for (size_t row = 0; row < leads.size(); ++row) {
    if (answer[row] == kUnmatched) {
      frame.leads.push_back(leads[row]);
      continue;
    }
    was_expected[answer[row]] = true;
    if (const auto next = carried_on(leads[row], fresh[answer[row]], frame.time_s))
      send(*next, index + next->step);
  }
  for (size_t i = 0; i < fresh.size(); ++i) {
    const Find& find = fresh[i];
    // A whole frame can be trusted at a lower score than a canvas, whose seams make things up.
    const bool is_trusted = find.view == all_of(frame_) ? find.score >= threshold_ : is_sure(find);
    if (was_expected[i] || !is_trusted) continue;
    for (const int step : {-1, 1})
      send({find.box, frame.time_s, find.family, step, is_sure(find)}, index + step);
  }
}

std::optional<Lead> Chase::carried_on(const Lead& lead, const Find& find, double time_s) const {
  Lead next = lead.found(find.box, time_s);
  next.is_sure |= is_sure(find);
  return next.is_sure || find.score >= threshold_ ? std::optional(next) : std::nullopt;
}

// Wants a look for the lead in this frame, unless its place is outside the picture or has been seen.
bool Chase::expect(const Lead& lead, Frame& frame) {
  const Box expected = lead.expected(frame.time_s);
  const Rect region = with_context(expected, lead.doubt_px(frame.time_s), frame_);
  const bool is_wider_look = lead.was_missed && !lead.velocity;
  const Rect needed = is_wider_look ? region : pixels_around(expected, 0, frame_);
  if (needed.area() == 0 || frame.views.has_seen(needed)) return false;
  // Looking ahead brings the same lead again with every plan.
  const auto is_copy = [&](const Lead& other) {
    return other.seen_s == lead.seen_s && other.step == lead.step && iou(other.seen, lead.seen) > 0.999f;
  };
  if (std::ranges::none_of(frame.leads, is_copy)) frame.leads.push_back(lead);
  frame.views.want(region);
  return true;
}

// A chain passes through frames where other views have shown its object. It ends at a whole frame.
void Chase::send(Lead lead, int index) {
  for (; holds(index) && !expect(lead, at(index)); index += lead.step) {
    const Frame& frame = at(index);
    if (frame.views.has_seen(all_of(frame_))) return;
    const int answer = answers({&lead, 1}, frame.views.finds(), frame.time_s)[0];
    const auto next =
        answer == kUnmatched ? std::nullopt : carried_on(lead, frame.views.finds()[answer], frame.time_s);
    if (!next) return;
    lead = *next;
  }
}

// The last few chains would each take a nearly empty canvas for every step, so they take several at once.
void Chase::look_ahead(int64_t room_px) {
  std::deque<std::pair<Lead, int>> chains;
  for (int index = first_; index < frame_count(); ++index) {
    room_px -= at(index).views.wanted_area();
    for (const Lead& lead : at(index).leads)
      if (lead.velocity) chains.emplace_back(lead, index + lead.step);
  }
  for (; room_px > 0 && !chains.empty(); chains.pop_front()) {
    auto [lead, index] = chains.front();
    if (!holds(index)) continue;
    lead.was_missed = true;  // A miss so far ahead is no cause for another try.
    const int64_t before_px = at(index).views.wanted_area();
    if (expect(lead, at(index))) chains.emplace_back(lead, index + lead.step);
    room_px -= at(index).views.wanted_area() - before_px;
  }
}

// An object whose speed is known may be hidden for a moment. Any other may have gone further than is usual.
void Chase::retry_missed(int index) {
  if (at(index).views.is_waiting()) return;
  for (Lead lead : std::exchange(at(index).leads, {}))
    if (lead.is_sure && !std::exchange(lead.was_missed, true))
      send(lead, lead.velocity ? index + lead.step : index);
}

Selected Chase::release(int stop) {
  planned_.clear();
  Selected released;
  for (; first_ < stop && !frames_.empty(); ++first_, frames_.pop_front()) {
    for (const Find& find : frames_.front().views.finds()) {
      released.image.push_back(first_);
      released.boxes.push_back(find.box);
      released.scores.push_back(find.score);
      released.labels.push_back(find.label);
    }
  }
  return released;
}

}  // namespace otif
