#include "outlines.h"

#include <pybind11/complex.h>

#include "bindings/arrays.h"

namespace otif {
namespace {

using Complex = std::complex<double>;

OutlineImage outline_of(const Array<float>& edges) {
  require(edges.ndim() == 2 && edges.size() > 0 && edges.size() < 1 << 24 &&
              edges.shape(0) % kOutlineBlock == 0 && edges.shape(1) % kOutlineBlock == 0,
          "an outline is a small image of whole blocks");
  return {values(edges), static_cast<int>(edges.shape(1)), static_cast<int>(edges.shape(0))};
}

py::tuple fitted(const Array<float>& edges, const Array<float>& within, Complex turn, Complex shift,
                 double good_share, double tolerance_px) {
  const OutlineImage a = outline_of(edges), b = outline_of(within);
  require(a.width == b.width && a.height == b.height, "the outlines must have one size");
  OutlineFit fit;
  {
    py::gil_scoped_release release;
    fit = fit_outline(a, b, {turn, shift}, good_share, tolerance_px);
  }
  return py::make_tuple(fit.pose.turn, fit.pose.shift, fit.share, fit.likeness);
}

}  // namespace

void bind_outlines(py::module_ module) {
  module.attr("BLOCK") = kOutlineBlock;
  module.attr("LEAST_BLOCKS") = kLeastOutlineBlocks;
  module.def("blocks_with_edges", [](const Array<float>& edges) { return blocks_with_edges(outline_of(edges)); });
  module.def("turned", [](const Array<float>& edges, Complex turn) {
    return to_array<float>(warped(outline_of(edges), {turn, 0})).reshape({edges.shape(0), edges.shape(1)});
  });
  module.def("fit", &fitted);
}

}  // namespace otif
