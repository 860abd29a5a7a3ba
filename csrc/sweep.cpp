#include "sweep.h"

#include <bit>

namespace otif {
namespace {

using Set = Sweep::Set;

constexpr int kStepsToExtend = 6;

int first(Set set) { return std::countr_zero(set); }
bool within(Set part, Set whole) { return !(part & ~whole); }

std::vector<int> reach(const Axis& axis, int length_px) {
  std::vector<int> ends(axis.cells);
  for (int start = 0, end = 0; start < axis.cells; ++start) {
    while (end < axis.cells && axis.end_px(end + 1) <= axis.start_px(start) + length_px) ++end;
    ends[start] = end;
  }
  return ends;
}

// Turns the clusters that start and end at each edge into those that start from it and end up to it.
void accumulate(std::vector<Set>& from, std::vector<Set>& to) {
  Set started = 0, ended = 0;
  for (size_t edge = 0, last = to.size() - 1; edge <= last; ++edge) {
    to[edge] = ended |= to[edge];
    from[last - edge] = started |= from[last - edge];
  }
}

}  // namespace

WindowKind::WindowKind(const Grid& grid, Size size, double seconds, int index)
    : size(size),
      seconds(seconds),
      index(index),
      end_column(reach(grid.x, size.width)),
      end_row(reach(grid.y, size.height)) {}

void Sweep::load(const Grid& grid, std::span<const Rect> clusters) {
  clusters_ = clusters;
  for (auto* sets : {&from_column_, &to_column_}) sets->assign(grid.x.cells + 1, 0);
  for (auto* sets : {&from_row_, &to_row_}) sets->assign(grid.y.cells + 1, 0);
  Set bit = 1;
  for (const Rect& cluster : clusters) {
    from_column_[cluster.x1] |= bit;
    to_column_[cluster.x2] |= bit;
    from_row_[cluster.y1] |= bit;
    to_row_[cluster.y2] |= bit;
    bit <<= 1;
  }
  accumulate(from_column_, to_column_);
  accumulate(from_row_, to_row_);
}

// False if some cluster fits no window that is faster than the limit.
bool Sweep::price_clusters(WindowKinds kinds, double limit_s) {
  for (size_t i = 0; i < clusters_.size(); ++i) {
    const Rect& cluster = clusters_[i];
    alone_s_[i] = limit_s;
    neighbours_[i] = 0;
    ++steps_;
    for (const WindowKind* kind : kinds) {
      if (kind->seconds >= limit_s || !kind->holds(cluster)) continue;
      alone_s_[i] = std::min(alone_s_[i], kind->seconds);
      neighbours_[i] |= to_column_[kind->end_column[cluster.x1]] & to_row_[kind->end_row[cluster.y1]] &
                        from_row_[kind->highest_top(cluster)];
    }
    if (!neighbours_[i]) return false;
  }
  return true;
}

// A lower bound: the time for some of the clusters, no two of which can share a window.
double Sweep::least_seconds(Set clusters) const {
  double seconds = 0;
  for (; clusters; clusters &= ~neighbours_[first(clusters)]) seconds += alone_s_[first(clusters)];
  return seconds;
}

void Sweep::offer(const Partial& partial) {
  const int leftmost = first(partial.uncovered);
  Partial* beam = beams_[leftmost].data();
  int& size = beam_sizes_[leftmost];
  for (int i = size - 1; i >= 0; --i) {
    if (beam[i].spent_s <= partial.spent_s && within(beam[i].uncovered, partial.uncovered)) return;
    if (partial.spent_s <= beam[i].spent_s && within(partial.uncovered, beam[i].uncovered))
      beam[i] = beam[--size];
  }
  if (size < kBeamWidth) {
    beam[size++] = partial;
  } else if (Partial* worst = std::ranges::max_element(beam, beam + size, {}, &Partial::least_s);
             partial.least_s < worst->least_s) {
    *worst = partial;
  }
}

// Tries each useful height for a window of this kind at the leftmost uncovered cluster.
void Sweep::extend(const Partial& partial, const WindowKind& kind) {
  const Rect& leftmost = clusters_[first(partial.uncovered)];
  const double spent_s = partial.spent_s + kind.seconds;
  if (spent_s >= best_.spent_s || !kind.holds(leftmost)) return;
  const Set strip = partial.uncovered & to_column_[kind.end_column[leftmost.x1]];
  Set previous = 0;
  steps_ += kStepsToExtend;
  for (int top = kind.highest_top(leftmost); top <= leftmost.y1; ++top) {
    if (kind.end_row[top] < leftmost.y2) continue;
    const Set covered = strip & from_row_[top] & to_row_[kind.end_row[top]];
    if (within(covered, previous) || within(covered, from_row_[top + 1])) continue;
    previous = covered;
    const Set uncovered = partial.uncovered & ~covered;
    if (!uncovered) {
      best_ = {0, spent_s, spent_s, &partial, &kind};
      return;
    }
    const double least_s = spent_s + least_seconds(uncovered);
    if (least_s < best_.spent_s) offer({uncovered, spent_s, least_s, &partial, &kind});
  }
}

double Sweep::solve(WindowKinds kinds, double limit_s) {
  const Set all = from_column_[0];
  if (!price_clusters(kinds, limit_s) || least_seconds(all) >= limit_s) return limit_s;
  std::fill_n(beam_sizes_.begin(), clusters_.size(), 0);
  best_ = {all, limit_s, limit_s, nullptr, nullptr};
  offer({all, 0, 0, nullptr, nullptr});
  for (size_t leftmost = 0; leftmost < clusters_.size(); ++leftmost)
    for (int i = 0; i < beam_sizes_[leftmost]; ++i)
      for (const WindowKind* kind : kinds) extend(beams_[leftmost][i], *kind);
  return best_.spent_s;
}

void Sweep::groups(std::vector<Group>& found) const {
  found.clear();
  for (const Partial* step = &best_; step->before; step = step->before)
    found.push_back({step->kind, step->before->uncovered & ~step->uncovered});
  std::ranges::reverse(found);
}

}  // namespace otif
