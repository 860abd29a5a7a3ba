#include "scaling.h"

#include <pybind11/stl.h>

#include <algorithm>

#include "bindings/arrays.h"

namespace otif {
namespace {

using Sides = std::array<int, 2>;

Extent extent_of(Sides sides) {
  require(std::min(sides[0], sides[1]) > 0 && std::max(sides[0], sides[1]) <= 1 << 15, "a side is out of range");
  return {sides[0], sides[1]};
}

YuvScaler make_scaler(Sides luma, Sides chroma, Sides to, const Array<double>& to_rgb) {
  std::array<double, 12> matrix;
  require(to_rgb.size() == 12, "the colour matrix must be 3x4");
  std::copy_n(to_rgb.data(), 12, matrix.begin());
  return {extent_of(luma), extent_of(chroma), extent_of(to), matrix};
}

void scale(YuvScaler& scaler, const std::array<py::buffer, 3>& planes, const std::array<ptrdiff_t, 3>& pitches,
           py::array_t<uint8_t, py::array::c_style> out, int bits) {
  require(8 <= bits && bits <= 16, "samples must have from 8 to 16 bits");
  require(out.ndim() == 3 && out.shape(0) == scaler.to.height && out.shape(1) == scaler.to.width &&
              out.shape(2) == 3,
          "the result has the wrong shape");
  std::array<py::buffer_info, 3> held;
  std::array<PlaneView, 3> views;
  for (size_t i = 0; i < 3; ++i) {
    const Extent extent = i ? scaler.chroma : scaler.luma;
    const int row_bytes = extent.width * (bits > 8 ? 2 : 1);
    held[i] = planes[i].request();
    require(held[i].ndim == 1 && held[i].strides[0] == 1 && pitches[i] >= row_bytes &&
                pitches[i] <= 1 << 20 && held[i].size >= pitches[i] * (extent.height - 1) + row_bytes,
            "a plane is too small");
    views[i] = {static_cast<const uint8_t*>(held[i].ptr), pitches[i], bits};
  }
  uint8_t* rgb = out.mutable_data();
  py::gil_scoped_release released;
  scaler.scale(views, rgb);
}

}  // namespace

void bind_scaling(py::module_ module) {
  py::class_<YuvScaler>(module, "YuvScaler")
      .def(py::init(&make_scaler))
      .def("scale", &scale, py::arg("planes"), py::arg("pitches"), py::arg("out").noconvert(), py::arg("bits"));
}

}  // namespace otif
