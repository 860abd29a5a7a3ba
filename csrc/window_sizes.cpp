// Covering every frame with every candidate would take seconds, and most candidates are plainly poor after
// a few frames. So they race: all run on the same frames, and after each heat the worse ones drop out.
#include "window_sizes.h"

#include <cmath>
#include <numeric>

#include "cover.h"

namespace otif {
namespace {

// A heat ends after this much work, about 15 ms of it. A small input ends within the first, exhaustively.
constexpr int64_t kStepsPerHeat = 2'400'000;
constexpr size_t kEntrantsPerSurvivor = 3;

// Steps by the golden ratio, so that any first few frames are spread evenly over the recording.
std::vector<size_t> spread_order(size_t count) {
  size_t step = std::llround(count * 0.6180339887498949);
  while (count && std::gcd(step, count) != 1) ++step;
  std::vector<size_t> order(count);
  for (size_t i = 1; i < count; ++i) order[i] = (order[i - 1] + step) % count;
  return order;
}

class Race {
 public:
  Race(const Grid& grid, Cells cells)
      : grid_(grid), cells_(cells), order_(spread_order(cells.size() / grid.cell_count())), grouper_(grid) {}

  // The candidate that saves the most beside `chosen`, which starts with the whole frame, or null.
  const WindowKind* winner(WindowKinds chosen, std::span<const WindowKind> candidates) {
    entrants_.clear();
    for (const WindowKind& kind : candidates)
      if (std::ranges::find(chosen, &kind) == chosen.end()) entrants_.push_back({&kind, 0});
    if (entrants_.empty()) return nullptr;

    auto frame = order_.begin();
    do {
      const int64_t heat_end = grouper_.steps() + kStepsPerHeat;
      while (frame != order_.end() && grouper_.steps() < heat_end) run(*frame++, chosen);
      std::ranges::stable_sort(entrants_, std::greater(), &Entrant::saved_s);
      entrants_.resize((entrants_.size() + kEntrantsPerSurvivor - 1) / kEntrantsPerSurvivor);
    } while (frame != order_.end() && entrants_.size() > 1);
    return entrants_[0].saved_s > 0 ? entrants_[0].kind : nullptr;
  }

 private:
  struct Entrant {
    const WindowKind* kind;
    double saved_s;
  };

  void run(size_t frame, WindowKinds chosen) {
    clusters_.find(grid_, cells_.subspan(frame * grid_.cell_count(), grid_.cell_count()));
    if (clusters_.bounds().empty()) return;
    grouper_.load(clusters_.bounds());
    const double now_s = grouper_.seconds(chosen.subspan(1), chosen[0]->seconds);
    // The same times summed in another order can differ in their last bits, which is no saving.
    const double limit_s = now_s * (1 - 1e-12);
    kinds_.assign(chosen.begin(), chosen.end());
    for (Entrant& entrant : entrants_) {
      if (entrant.kind->seconds >= limit_s) continue;
      kinds_[0] = entrant.kind;
      entrant.saved_s += limit_s - grouper_.seconds(kinds_, limit_s);
    }
  }

  Grid grid_;
  Cells cells_;
  std::vector<size_t> order_;
  Clusters clusters_;
  Grouper grouper_;
  std::vector<Entrant> entrants_;
  std::vector<const WindowKind*> kinds_;
};

}  // namespace

std::vector<int32_t> choose_sizes(const Grid& grid, Cells cells, std::span<const Size> candidates,
                                  std::span<const double> seconds, int count) {
  const std::vector<WindowKind> useful = useful_kinds(grid, candidates, seconds);
  std::vector<const WindowKind*> chosen{&useful.back()};
  Race race(grid, cells);
  while (std::ssize(chosen) < count) {
    const WindowKind* winner = race.winner(chosen, useful);
    if (!winner) break;
    chosen.push_back(winner);
  }
  std::vector<int32_t> indices;
  for (const WindowKind* kind : chosen) indices.push_back(kind->index);
  return indices;
}

}  // namespace otif
