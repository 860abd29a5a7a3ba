#include <pybind11/stl.h>

#include "bindings/arrays.h"
#include "example_recorder.h"
#include "tracker.h"

namespace otif {
namespace {

py::tuple to_arrays(const TrackColumns& tracks) {
  return py::make_tuple(to_array<int64_t>(tracks.track), to_array<int64_t>(tracks.frame),
                        to_array<double>(tracks.time_s), to_array<float>(tracks.boxes),
                        to_array<float>(tracks.scores), to_array<int32_t>(tracks.labels));
}

template <class Work>
auto without_gil(Work work) {
  py::gil_scoped_release release;
  return work();
}

using FrameSize = std::array<int, 2>;

Vec2 checked(FrameSize size) {
  require(size[0] > 0 && size[1] > 0, "the frame size must be positive");
  return {static_cast<float>(size[0]), static_cast<float>(size[1])};
}

Tracker make_tracker(const Array<int32_t>& families, FrameSize size, float threshold,
                     std::shared_ptr<Matcher> matcher) {
  require(matcher != nullptr, "a tracker needs a matcher");
  std::vector<Family> by_label;
  for (const int32_t family : values(families)) by_label.push_back(static_cast<Family>(family));
  return Tracker(std::move(by_label), checked(size), threshold, std::move(matcher));
}

py::tuple update(Tracker& tracker, const Array<int64_t>& frames, const Array<double>& times_s,
                 const Array<int64_t>& starts, const Array<float>& boxes, const Array<float>& scores,
                 const Array<int32_t>& labels) {
  const DetectionColumns detections{values(frames),   values(times_s), values(starts),
                                    rows<Box>(boxes), values(scores),  values(labels)};
  require(times_s.size() == frames.size() && starts.size() == frames.size() + 1,
          "each frame needs a time and a start");
  require(scores.size() == boxes.shape(0) && labels.size() == boxes.shape(0),
          "each box needs a score and a label");
  require(std::ranges::is_sorted(detections.starts) && detections.starts.front() >= 0 &&
              detections.starts.back() <= boxes.shape(0),
          "boxes must be ordered by frame");
  return to_arrays(without_gil([&] { return tracker.update(detections); }));
}

Array<int32_t> assign_table(const Array<float>& gains) {
  require(gains.ndim() == 2, "gains must be a table");
  const int height = static_cast<int>(gains.shape(0)), width = static_cast<int>(gains.shape(1));
  std::vector<Pairing> pairings;
  for (int cell = 0; cell < height * width; ++cell) {
    require(std::isfinite(gains.data()[cell]), "gains must be finite");
    pairings.push_back({cell / width, cell % width, gains.data()[cell]});
  }
  return to_array<int32_t>(without_gil([&] { return assign(pairings, height, width); }));
}

Network make_network(const std::array<std::pair<Array<float>, Array<float>>, Network::kLayers>& layers) {
  std::array<LayerWeights, Network::kLayers> weights;
  for (size_t i = 0; i < layers.size(); ++i) weights[i] = {values(layers[i].first), values(layers[i].second)};
  return Network(weights);
}

// One row of the ONNX graph: the next memory, the pair's score and the no-match score.
auto evaluate(const Network& network, const Memory& memory, const StepFeatures& step,
              const TrackFeatures& track, const PairFeatures& pair) {
  const Memory next = network.remember(memory, step);
  const Network::Summary summary = network.summarise(next, track);
  return std::tuple(next, network.score(summary, pair), summary.no_match);
}

std::span<const PathPoint> path_points(const Array<float>& paths) {
  const auto points = rows<PathPoint>(paths);
  require(std::ranges::all_of(values(paths), [](float value) { return std::abs(value) < 1e9f; }) &&
              std::ranges::all_of(
                  points, [](auto& point) { return point.box.width() > 0 && point.box.height() > 0; }),
          "paths need finite numbers and boxes with an area");
  return points;
}

py::tuple examples_of(const ExampleRecorder& recorder) {
  const Examples& examples = recorder.examples();
  return py::make_tuple(to_array<float>(examples.steps), to_array<int64_t>(examples.step_places),
                        to_array<float>(examples.choices), to_array<int64_t>(examples.choice_places),
                        to_array<float>(examples.pairs), to_array<int64_t>(examples.pair_links));
}

void bind_recurrent(py::module_ module) {
  module.attr("STEP_FEATURES") = kStepFeatures;
  module.attr("TRACK_FEATURES") = kTrackFeatures;
  module.attr("PAIR_FEATURES") = kPairFeatures;
  module.attr("WIDTHS") = py::make_tuple(kMemorySize, kSummarySize, kFirstWidth, kSecondWidth);
  py::class_<Network>(module, "Network").def(py::init(&make_network)).def("evaluate", &evaluate);
  py::class_<RecurrentMatcher, Matcher, std::shared_ptr<RecurrentMatcher>>(module, "RecurrentMatcher")
      .def(py::init([](const Network& network, const Array<float>& paths, FrameSize size) {
        return std::make_shared<RecurrentMatcher>(network, path_points(paths), checked(size));
      }));
  py::class_<ExampleRecorder, Matcher, std::shared_ptr<ExampleRecorder>>(module, "ExampleRecorder")
      .def(py::init([](const Network& network, const Array<float>& paths, FrameSize size,
                       const Array<int64_t>& truth, float guidance) {
        return std::make_shared<ExampleRecorder>(network, path_points(paths), checked(size),
                                                 std::vector(truth.data(), truth.data() + truth.size()),
                                                 guidance);
      }))
      .def("examples", &examples_of);
}

}  // namespace

void bind_tracking(py::module_ module) {
  module.def("assign", &assign_table);
  py::class_<Matcher, std::shared_ptr<Matcher>>(module, "Matcher");
  py::class_<MotionMatcher, Matcher, std::shared_ptr<MotionMatcher>>(module, "MotionMatcher").def(py::init());
  py::class_<Tracker>(module, "Tracker")
      .def(py::init(&make_tracker))
      .def("update", &update)
      .def("release",
           [](Tracker& tracker, double before_s) {
             return to_arrays(without_gil([&] { return tracker.release(before_s); }));
           })
      .def("finish",
           [](Tracker& tracker) { return to_arrays(without_gil([&] { return tracker.finish(); })); });
  bind_recurrent(module);
}

}  // namespace otif
