#include "bindings/arrays.h"

namespace otif {
void bind_boxes(py::module_ module);
void bind_windows(py::module_ module);
void bind_packing(py::module_ module);
void bind_tracking(py::module_ module);
void bind_scaling(py::module_ module);
void bind_activity(py::module_ module);
void bind_outlines(py::module_ module);
}  // namespace otif

PYBIND11_MODULE(_core, module) {
  otif::bind_boxes(module.def_submodule("boxes"));
  otif::bind_windows(module.def_submodule("windows"));
  otif::bind_packing(module.def_submodule("packing"));
  otif::bind_tracking(module.def_submodule("tracking"));
  otif::bind_scaling(module.def_submodule("scaling"));
  otif::bind_activity(module.def_submodule("activity"));
  otif::bind_outlines(module.def_submodule("outlines"));
}
