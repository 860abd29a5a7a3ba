// Packs any number of regions, from any frames, on canvases of one size.
#pragma once

#include <vector>

#include "patch.h"

namespace otif {

struct Region {
  int32_t image;
  Rect rect;
};

// Fills up to `max_canvases` with as many regions as fit, the earlier ones by preference. Each must fit an
// empty canvas. Room that is left over shows more of the regions' surroundings.
std::vector<Patch> pack_canvases(std::vector<Region> regions, Size frame, Size canvas, int max_canvases);

}  // namespace otif
