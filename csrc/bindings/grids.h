// Arrays of cells, for the bindings that take them.
#pragma once

#include "bindings/arrays.h"
#include "cells.h"

namespace otif {

inline Grid checked_grid(int frame_width, int frame_height, py::ssize_t columns, py::ssize_t rows) {
  require(frame_width > 0 && frame_height > 0, "the frame needs a positive width and height");
  require(columns > 0 && rows > 0, "the grid needs at least one column and one row");
  return {{frame_width, static_cast<int>(columns)}, {frame_height, static_cast<int>(rows)}};
}

inline Grid grid_of(const Array<bool>& cells, int frame_width, int frame_height) {
  require(cells.ndim() == 3, "cells must have the shape (images, rows, columns)");
  return checked_grid(frame_width, frame_height, cells.shape(2), cells.shape(1));
}

inline Cells cells_of(const Array<bool>& cells) {
  return {reinterpret_cast<const uint8_t*>(cells.data()), static_cast<size_t>(cells.size())};
}

}  // namespace otif
