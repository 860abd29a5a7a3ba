// The greedy choice of the few window sizes that get an engine.
#pragma once

#include "cells.h"

namespace otif {

// Up to `count` indices into `candidates`: the whole frame, then each time the size that most lowers the
// detector time for covering `cells`, as long as one does. No candidate is larger than the whole frame.
std::vector<int32_t> choose_sizes(const Grid& grid, Cells cells, std::span<const Size> candidates,
                                  std::span<const double> seconds, int count);

}  // namespace otif
