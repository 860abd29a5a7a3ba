// The packing of Pack and Detect: up to four regions of one frame on one small canvas.
#pragma once

#include <vector>

#include "patch.h"

namespace otif {

// Patches of image 0 on canvas 0 that hold all of `boxes` at their own scale, with as much of their
// surroundings as fits. No boxes need no patches; there is no answer if the layout cannot take them.
std::optional<std::vector<Patch>> lay_out(std::span<const Box> boxes, Size frame, Size canvas);

}  // namespace otif
