#include "cells.h"

#include <cmath>
#include <cstring>

namespace otif {
namespace {

double in_cells(const Axis& axis, float pixel) {
  return std::clamp<double>(pixel, 0, axis.pixels) * axis.cells / axis.pixels;
}

// Most cells are negative, so they are skipped a word at a time.
int next_positive(const uint8_t* row, int column, int columns) {
  for (uint64_t word; column + 8 <= columns; column += 8) {
    std::memcpy(&word, row + column, sizeof word);
    if (word) break;
  }
  while (column < columns && !row[column]) ++column;
  return column;
}

}  // namespace

void mark_cells(const Grid& grid, const Box& box, std::span<uint8_t> cells) {
  if (!(box.x1 < box.x2 && box.y1 < box.y2)) return;
  const int x1 = static_cast<int>(in_cells(grid.x, box.x1));
  const int y1 = static_cast<int>(in_cells(grid.y, box.y1));
  const int x2 = static_cast<int>(std::ceil(in_cells(grid.x, box.x2)));
  const int y2 = static_cast<int>(std::ceil(in_cells(grid.y, box.y2)));
  for (size_t y = y1; y < static_cast<size_t>(y2); ++y)
    std::fill_n(cells.data() + y * grid.x.cells + x1, x2 - x1, uint8_t{1});
}

int Clusters::root(int run) {
  while (runs_[run].parent != run) run = runs_[run].parent = runs_[runs_[run].parent].parent;
  return run;
}

// Finds each row's runs of positive cells and unites those that touch. A set's root is its first run.
void Clusters::find_runs(const Grid& grid, Cells cells) {
  runs_.clear();
  const int columns = grid.x.cells;
  int above = 0;
  for (int y = 0; y < grid.y.cells; ++y) {
    const uint8_t* row = cells.data() + static_cast<size_t>(y) * columns;
    const int row_start = static_cast<int>(runs_.size());
    for (int x = next_positive(row, 0, columns); x < columns; x = next_positive(row, x, columns)) {
      const int start = x, run = static_cast<int>(runs_.size());
      while (x < columns && row[x]) ++x;
      runs_.push_back({{start, y, x, y + 1}, run});
      while (above < row_start && runs_[above].cells.x2 < start) ++above;
      for (int other = above; other < row_start && runs_[other].cells.x1 <= x; ++other) {
        const int a = root(other), b = root(run);
        runs_[std::max(a, b)].parent = std::min(a, b);
      }
    }
    above = row_start;
  }
}

void Clusters::find(const Grid& grid, Cells cells) {
  find_runs(grid, cells);
  roots_.clear();
  root_bounds_.resize(runs_.size());
  component_of_root_.resize(runs_.size());
  for (int run = 0; run < std::ssize(runs_); ++run) {
    const int first = runs_[run].parent = root(run);
    if (first == run) roots_.push_back(run);
    root_bounds_[first] = first == run ? runs_[run].cells : joined(root_bounds_[first], runs_[run].cells);
  }
  std::ranges::sort(roots_, {}, [&](int run) { return int64_t{root_bounds_[run].x1} << 32 | run; });
  bounds_.clear();
  for (const int run : roots_) {
    component_of_root_[run] = static_cast<int>(bounds_.size());
    bounds_.push_back(root_bounds_[run]);
  }
}

void Clusters::paint(const Grid& grid, std::span<const int32_t> values, std::span<int32_t> cells) const {
  for (const auto& [run, first] : runs_)
    std::fill_n(cells.data() + static_cast<size_t>(run.y1) * grid.x.cells + run.x1, run.width(),
                values[component_of_root_[first]]);
}

}  // namespace otif
