// What a fixed camera usually shows, and where a picture differs from that.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "box.h"

namespace otif {

constexpr int kThumbnailStep = 4;

// RGB in and out. `small` has a pixel for each whole block of `kThumbnailStep` squared.
void shrink(const uint8_t* picture, int width, int height, uint8_t* small);

// The middle level of each byte; the upper one where there are two.
void median(std::span<const uint8_t* const> pictures, std::span<uint8_t> middle);

struct Change {
  Box box;
  float strength;  // mean difference, in units of what that place usually varies by
};

// The patches of each RGB picture that differ from `background`. Changes of light are taken out, and places
// that are never still, such as trees in the wind, need a larger difference.
std::vector<std::vector<Change>> find_changes(const uint8_t* pictures, int count, const uint8_t* background,
                                              int width, int height);

}  // namespace otif
