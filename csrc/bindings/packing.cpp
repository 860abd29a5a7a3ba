#include <pybind11/stl.h>

#include "bindings/grids.h"
#include "chase.h"
#include "pack_and_detect.h"

namespace otif {
namespace {

using Sides = std::pair<int, int>;

Size checked_size(Sides sides) {
  require(sides.first > 0 && sides.second > 0, "a size needs a positive width and height");
  return {sides.first, sides.second};
}

std::span<const Box> checked_boxes(const Array<float>& boxes) {
  for (const float value : values(boxes)) require(std::isfinite(value), "boxes must be finite");
  return rows<Box>(boxes);
}

std::optional<Array<int32_t>> lay_out_boxes(const Array<float>& box_array, Sides frame_sides,
                                            Sides canvas_sides) {
  const auto boxes = checked_boxes(box_array);
  const Size frame = checked_size(frame_sides), canvas = checked_size(canvas_sides);
  std::optional<std::vector<Patch>> patches;
  {
    py::gil_scoped_release released;
    patches = lay_out(boxes, frame, canvas);
  }
  return patches ? std::optional(to_array<int32_t>(*patches)) : std::nullopt;
}

py::tuple map_boxes_back(const Array<int32_t>& patch_array, const Array<float>& box_array) {
  const auto patches = rows<Patch>(patch_array);
  const auto boxes = checked_boxes(box_array);
  std::vector<int64_t> kept;
  std::vector<Box> moved;
  {
    py::gil_scoped_release released;
    for (size_t row = 0; row < boxes.size(); ++row) {
      if (const auto mapped = map_back(patches, 0, boxes[row])) {
        kept.push_back(row);
        moved.push_back(mapped->box);
      }
    }
  }
  return py::make_tuple(to_array<int64_t>(kept), to_array<float>(moved));
}

Chase make_chase(Sides frame, Sides canvas, const Array<int32_t>& families, float threshold) {
  return {checked_size(frame),
          checked_size(canvas),
          {families.data(), families.data() + families.size()},
          threshold};
}

void add_frames(Chase& chase, const Array<double>& time_array, const Array<bool>& anchor_array,
                const std::optional<Array<bool>>& cells) {
  const auto times_s = values(time_array);
  const auto is_anchor = values(anchor_array);
  const Size frame = chase.frame_size();
  const Grid grid = cells ? grid_of(*cells, frame.width, frame.height) : Grid{};
  require(is_anchor.size() == times_s.size(), "each frame needs to be an anchor or not");
  require(!cells || cells->shape(0) == std::ssize(times_s), "each frame needs one grid of cells");
  for (const double time_s : times_s) require(std::isfinite(time_s), "times must be finite");
  py::gil_scoped_release released;
  for (size_t i = 0; i < times_s.size(); ++i) {
    chase.add_frame(times_s[i]);
    if (is_anchor[i]) chase.want_whole();
    if (cells) chase.want_cells(grid, cells_of(*cells).subspan(i * grid.cell_count(), grid.cell_count()));
  }
}

py::tuple plan_looks(Chase& chase, int due, int max_images) {
  require(max_images > 0, "a batch needs room for an image");
  Chase::Looks looks;
  {
    py::gil_scoped_release released;
    looks = chase.plan(due, max_images);
  }
  return py::make_tuple(looks.are_whole, to_array<int32_t>(looks.patches));
}

void report_boxes(Chase& chase, const Array<int64_t>& images, const Array<float>& box_array,
                  const Array<float>& scores, const Array<int32_t>& labels) {
  const auto boxes = checked_boxes(box_array);
  require(
      images.size() == std::ssize(boxes) && scores.size() == images.size() && labels.size() == images.size(),
      "each box needs an image, a score and a label");
  for (const int32_t label : values(labels))
    require(static_cast<size_t>(label) < chase.label_count(), "a label has no family");
  py::gil_scoped_release released;
  chase.report(values(images), boxes, values(scores), values(labels));
}

py::tuple release_frames(Chase& chase, int stop) {
  const Selected found = chase.release(stop);
  return py::make_tuple(to_array<int64_t>(found.image), to_array<float>(found.boxes),
                        to_array<float>(found.scores), to_array<int32_t>(found.labels));
}

}  // namespace

void bind_packing(py::module_ module) {
  module.def("lay_out", lay_out_boxes);
  module.def("map_back", map_boxes_back);
  py::class_<Chase>(module, "Chase")
      .def(py::init(&make_chase))
      .def("add", add_frames)
      .def("anchor_newest", &Chase::want_whole)
      .def("plan", plan_looks)
      .def("report", report_boxes)
      .def("release", release_frames);
}

}  // namespace otif
