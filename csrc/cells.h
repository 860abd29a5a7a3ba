// A grid of cells over a frame, and the connected components of its positive cells.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "box.h"
#include "rect.h"

namespace otif {

// One side of the frame, divided evenly. A cell need not be a whole number of pixels long.
struct Axis {
  int pixels, cells;

  // The edge before `cell`, rounded outwards for a range that starts or ends there.
  int start_px(int cell) const { return static_cast<int>(int64_t{cell} * pixels / cells); }
  int end_px(int cell) const { return static_cast<int>((int64_t{cell} * pixels + cells - 1) / cells); }
};

struct Grid {
  Axis x, y;

  size_t cell_count() const { return static_cast<size_t>(x.cells) * y.cells; }
  Size frame() const { return {x.pixels, y.pixels}; }
  Rect to_pixels(const Rect& cells) const {
    return {x.start_px(cells.x1), y.start_px(cells.y1), x.end_px(cells.x2), y.end_px(cells.y2)};
  }
};

// Row-major cells of one frame or of several; any value but zero is positive.
using Cells = std::span<const uint8_t>;

// Sets the cells of one frame that share area with `box`.
void mark_cells(const Grid& grid, const Box& box, std::span<uint8_t> cells);

// The 8-connected components of one frame. Keeps its buffers from frame to frame.
class Clusters {
 public:
  void find(const Grid& grid, Cells cells);

  // Each component's bounding box in cells, from left to right.
  std::span<const Rect> bounds() const { return bounds_; }

  // Writes `values[component]` to each positive cell.
  void paint(const Grid& grid, std::span<const int32_t> values, std::span<int32_t> cells) const;

 private:
  struct Run {
    Rect cells;
    int parent;
  };

  void find_runs(const Grid& grid, Cells cells);
  int root(int run);

  std::vector<Run> runs_;
  std::vector<Rect> root_bounds_, bounds_;
  std::vector<int> roots_, component_of_root_;
};

}  // namespace otif
