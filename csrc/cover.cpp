#include "cover.h"

#include <bit>
#include <numeric>
#include <tuple>

namespace otif {
namespace {

constexpr int32_t kNone = -1;

const WindowKind& fastest_for(WindowKinds kinds, const Rect& cells) {
  return **std::ranges::find_if(kinds, [&](const WindowKind* kind) { return kind->holds(cells); });
}

}  // namespace

std::vector<WindowKind> useful_kinds(const Grid& grid, std::span<const Size> sizes,
                                     std::span<const double> seconds) {
  std::vector<int> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int i) { return std::tuple(seconds[i], -sizes[i].width, -sizes[i].height, i); });
  std::vector<WindowKind> kinds;
  for (const int i : order)
    if (std::ranges::none_of(kinds, [&](const WindowKind& faster) { return faster.size.holds(sizes[i]); }))
      kinds.emplace_back(grid, sizes[i], seconds[i], i);
  return kinds;
}

void Grouper::load(std::span<const Rect> clusters) {
  clusters_ = clusters;
  if (fits_one_sweep()) sweep_.load(grid_, clusters);
}

double Grouper::seconds(WindowKinds kinds, double limit_s) {
  return fits_one_sweep() ? sweep_.solve(kinds, limit_s) : sweep_in_parts(kinds, limit_s);
}

// Makes a group of the members, and of any cluster beyond this part that fits their window for free.
void Grouper::take(const Sweep::Group& found) {
  Rect cells = part_[std::countr_zero(found.members)];
  const auto add = [&](size_t place) {
    const Rect grown = joined(cells, clusters_[pending_[place]]);
    if (group_of_cluster_[pending_[place]] != kNone || !found.kind->holds(grown)) return;
    cells = grown;
    group_of_cluster_[pending_[place]] = static_cast<int32_t>(groups_.size());
  };
  for (Sweep::Set rest = found.members; rest; rest &= rest - 1) add(std::countr_zero(rest));
  for (size_t place = part_.size(); place < pending_.size(); ++place) add(place);
  groups_.push_back({found.kind, cells});
}

// Sweeps as many clusters at a time as a sweep takes, which is all of them in any but the noisiest frames.
double Grouper::sweep_in_parts(WindowKinds kinds, double limit_s) {
  groups_.clear();
  group_of_cluster_.assign(clusters_.size(), kNone);
  pending_.resize(clusters_.size());
  std::iota(pending_.begin(), pending_.end(), 0);
  double spent_s = 0;
  while (!pending_.empty()) {
    part_.resize(std::min<size_t>(pending_.size(), Sweep::kMaxClusters));
    for (size_t place = 0; place < part_.size(); ++place) part_[place] = clusters_[pending_[place]];
    sweep_.load(grid_, part_);
    const double left_s = limit_s - spent_s, part_s = sweep_.solve(kinds, left_s);
    if (part_s >= left_s) return limit_s;
    spent_s += part_s;
    sweep_.groups(found_);
    for (const Sweep::Group& found : found_) take(found);
    std::erase_if(pending_, [&](int cluster) { return group_of_cluster_[cluster] != kNone; });
  }
  return spent_s;
}

std::span<const Grouper::Group> Grouper::group(WindowKinds kinds) {
  group_of_cluster_.clear();
  if (clusters_.empty()) return {};
  Rect all = clusters_[0];
  for (const Rect& cluster : clusters_) all = joined(all, cluster);
  const WindowKind& single = fastest_for(kinds, all);
  if (sweep_in_parts(kinds, single.seconds) >= single.seconds) {
    groups_.assign(1, {&single, all});
    group_of_cluster_.assign(clusters_.size(), 0);
  }
  return groups_;
}

std::vector<Window> cover(const Grid& grid, Cells cells, std::span<const Size> sizes,
                          std::span<const double> seconds, std::span<int32_t> owners) {
  const std::vector<WindowKind> useful = useful_kinds(grid, sizes, seconds);
  std::vector<const WindowKind*> kinds;
  for (const WindowKind& kind : useful) kinds.push_back(&kind);

  std::ranges::fill(owners, kNone);
  std::vector<Window> windows;
  std::vector<int32_t> owner_of_cluster;
  Clusters clusters;
  Grouper grouper(grid);
  const size_t stride = grid.cell_count();
  for (int32_t image = 0; image * stride < cells.size(); ++image) {
    clusters.find(grid, cells.subspan(image * stride, stride));
    grouper.load(clusters.bounds());
    const auto first_window = static_cast<int32_t>(windows.size());
    for (const auto& [kind, held] : grouper.group(kinds)) {
      const Rect window = centred(grid.to_pixels(held), kind->size, grid.frame());
      windows.push_back({image, kind->index, window.x1, window.y1});
    }
    owner_of_cluster.clear();
    for (const int32_t group : grouper.group_of_cluster()) owner_of_cluster.push_back(first_window + group);
    clusters.paint(grid, owner_of_cluster, owners.subspan(image * stride, stride));
  }
  return windows;
}

}  // namespace otif
