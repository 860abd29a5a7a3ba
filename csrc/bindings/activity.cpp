#include "activity.h"

#include <pybind11/stl.h>

#include "bindings/arrays.h"

namespace otif {
namespace {

void require_pictures(const Array<uint8_t>& pictures) {
  require(pictures.ndim() == 4 && pictures.shape(3) == 3, "pictures must be (count, height, width, 3)");
}

Array<uint8_t> thumbnails(const Array<uint8_t>& pictures) {
  require_pictures(pictures);
  const auto count = pictures.shape(0), height = pictures.shape(1), width = pictures.shape(2);
  Array<uint8_t> small({count, height / kThumbnailStep, width / kThumbnailStep, py::ssize_t{3}});
  uint8_t* out = small.mutable_data();
  {
    py::gil_scoped_release release;
    for (py::ssize_t i = 0; i < count; ++i)
      shrink(pictures.data() + i * height * width * 3, width, height, out + i * (small.size() / count));
  }
  return small;
}

Array<uint8_t> median_picture(const std::vector<Array<uint8_t>>& pictures) {
  require(!pictures.empty(), "there must be a picture");
  std::vector<const uint8_t*> starts;
  for (const auto& picture : pictures) {
    require(picture.size() == pictures[0].size(), "pictures must be of one size");
    starts.push_back(picture.data());
  }
  Array<uint8_t> middle(std::vector(pictures[0].shape(), pictures[0].shape() + pictures[0].ndim()));
  const std::span out(middle.mutable_data(), middle.size());
  {
    py::gil_scoped_release release;
    median(starts, out);
  }
  return middle;
}

py::tuple changes(const Array<uint8_t>& pictures, const Array<uint8_t>& background) {
  require_pictures(pictures);
  require(pictures.size() > 0 && pictures.size() == pictures.shape(0) * background.size(),
          "there must be pictures, each of the background's size");
  std::vector<int64_t> picture;
  std::vector<Box> boxes;
  std::vector<float> strengths;
  {
    py::gil_scoped_release release;
    const auto found =
        find_changes(pictures.data(), pictures.shape(0), background.data(), pictures.shape(2), pictures.shape(1));
    for (size_t i = 0; i < found.size(); ++i) {
      for (const auto& [box, strength] : found[i]) {
        picture.push_back(i);
        boxes.push_back(box);
        strengths.push_back(strength);
      }
    }
  }
  return py::make_tuple(to_array<int64_t>(picture), to_array<float>(boxes), to_array<float>(strengths));
}

}  // namespace

void bind_activity(py::module_ module) {
  module.attr("THUMBNAIL_STEP") = kThumbnailStep;
  module.def("thumbnails", &thumbnails);
  module.def("median", &median_picture);
  module.def("changes", &changes);
}

}  // namespace otif
