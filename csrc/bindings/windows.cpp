#include <cmath>

#include "bindings/grids.h"
#include "cover.h"
#include "window_sizes.h"

namespace otif {
namespace {

void check_sizes(const Grid& grid, std::span<const Size> sizes, std::span<const double> seconds) {
  require(sizes.size() == seconds.size(), "each window size needs one time");
  require(std::ranges::count(sizes, grid.frame()) > 0, "the window sizes must include the whole frame");
  for (const Size& size : sizes)
    require(size.holds({1, 1}) && grid.frame().holds(size),
            "a window size must be positive and fit the frame");
  for (const double time : seconds)
    require(std::isfinite(time) && time > 0, "window times must be positive and finite");
}

Array<bool> mark_boxes(const Array<int64_t>& image_array, const Array<float>& box_array,
                       py::ssize_t image_count, int frame_width, int frame_height, py::ssize_t column_count,
                       py::ssize_t row_count) {
  const Grid grid = checked_grid(frame_width, frame_height, column_count, row_count);
  const auto images = values(image_array);
  const auto boxes = rows<Box>(box_array);
  require(images.size() == boxes.size(), "each box needs one image");
  for (const int64_t image : images) require(0 <= image && image < image_count, "an image is out of range");
  Array<bool> marked({image_count, row_count, column_count});
  const std::span cells(reinterpret_cast<uint8_t*>(marked.mutable_data()), marked.size());
  {
    py::gil_scoped_release released;
    std::ranges::fill(cells, uint8_t{0});
    for (size_t i = 0; i < boxes.size(); ++i)
      mark_cells(grid, boxes[i], cells.subspan(images[i] * grid.cell_count(), grid.cell_count()));
  }
  return marked;
}

py::tuple cover_cells(const Array<bool>& cells, int frame_width, int frame_height,
                      const Array<int32_t>& size_array, const Array<double>& seconds) {
  const Grid grid = grid_of(cells, frame_width, frame_height);
  const auto sizes = rows<Size>(size_array);
  check_sizes(grid, sizes, values(seconds));
  Array<int32_t> owner_array({cells.shape(0), cells.shape(1), cells.shape(2)});
  const std::span owners(owner_array.mutable_data(), owner_array.size());
  std::vector<Window> windows;
  {
    py::gil_scoped_release released;
    windows = cover(grid, cells_of(cells), sizes, values(seconds), owners);
  }
  return py::make_tuple(to_array<int32_t>(windows), owner_array);
}

Array<int32_t> choose_from(const Array<bool>& cells, int frame_width, int frame_height,
                           const Array<int32_t>& candidate_array, const Array<double>& seconds, int count) {
  const Grid grid = grid_of(cells, frame_width, frame_height);
  const auto candidates = rows<Size>(candidate_array);
  check_sizes(grid, candidates, values(seconds));
  require(count > 0, "at least one size must be chosen");
  std::vector<int32_t> chosen;
  {
    py::gil_scoped_release released;
    chosen = choose_sizes(grid, cells_of(cells), candidates, values(seconds), count);
  }
  return to_array<int32_t>(chosen);
}

}  // namespace

void bind_windows(py::module_ module) {
  using namespace py::literals;
  module.def("mark_cells", mark_boxes, "image"_a, "boxes"_a, "image_count"_a, "frame_width"_a,
             "frame_height"_a, "columns"_a, "rows"_a);
  module.def("cover", cover_cells, "cells"_a, "frame_width"_a, "frame_height"_a, "sizes"_a, "seconds"_a);
  module.def("choose_sizes", choose_from, "cells"_a, "frame_width"_a, "frame_height"_a, "candidates"_a,
             "seconds"_a, "count"_a);
}

}  // namespace otif
