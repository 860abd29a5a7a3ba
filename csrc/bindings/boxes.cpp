#include "bindings/arrays.h"
#include "detections.h"
#include "moves.h"

namespace otif {
namespace {

py::tuple selected_arrays(const Array<float>& boxes, const Array<float>& scores, const Array<int32_t>& classes,
                 bool sum_families, float min_score) {
  require(scores.ndim() == 3 && boxes.ndim() == 2 && boxes.shape(0) == scores.shape(0) * scores.shape(1),
          "boxes must be (images x queries, 4) and scores (images, queries, classes)");
  const auto centred = rows<CentredBox>(boxes);
  const auto tracked = rows<TrackedClass>(classes);
  const auto queries = scores.shape(1), columns = scores.shape(2);
  require(!tracked.empty(), "at least one class must be tracked");
  for (const auto& c : tracked) require(c.column >= 0 && c.column < columns, "a class has no column of scores");
  Selected selected;
  {
    py::gil_scoped_release release;
    selected = select_boxes(centred, values(scores), queries, columns, tracked, sum_families, min_score);
  }
  return py::make_tuple(to_array<int64_t>(selected.image), to_array<float>(selected.boxes),
                        to_array<float>(selected.scores), to_array<int32_t>(selected.labels));
}

Array<int64_t> kept_rows(const Array<int64_t>& frame, const Array<float>& boxes, const Array<float>& scores,
                         const Array<int32_t>& family, float max_iou) {
  const auto corners = rows<Box>(boxes);
  require(frame.size() == boxes.shape(0) && scores.size() == frame.size() && family.size() == frame.size(),
          "each box needs a frame, a score and a family");
  std::vector<int64_t> kept;
  {
    py::gil_scoped_release release;
    kept = suppress(values(frame), corners, values(scores), values(family), max_iou);
  }
  return to_array<int64_t>(kept);
}

Array<float> moved_boxes(const Array<float>& boxes, const Array<double>& times_s, const Array<double>& from_s,
                         const Array<double>& matrices) {
  const auto corners = rows<Box>(boxes);
  const auto moves = rows<Move>(matrices);
  require(times_s.size() == boxes.shape(0) && from_s.size() == matrices.shape(0), "each box and move needs a time");
  Array<float> moved({boxes.shape(0), boxes.shape(1)});
  Box* first = reinterpret_cast<Box*>(moved.mutable_data());
  {
    py::gil_scoped_release release;
    move_boxes(corners, values(times_s), values(from_s), moves, first);
  }
  return moved;
}

}  // namespace

void bind_boxes(py::module_ module) {
  module.def("select", &selected_arrays);
  module.def("suppress", &kept_rows);
  module.def("moved", &moved_boxes);
}

}  // namespace otif
