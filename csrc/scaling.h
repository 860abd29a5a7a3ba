// Scales planar YUV straight to packed RGB.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace otif {

struct PlaneView {
  const uint8_t* data;
  ptrdiff_t pitch;
  int bits;  // Samples of over 8 bits take two bytes.
};

struct Extent {
  int width, height;
};

// A triangle filter, widened when shrinking so that no source pixel is passed over. Weights sum to 256.
struct Filter {
  Filter(int from, int to);

  int taps;
  std::vector<int32_t> first;     // For each result, its first source sample.
  std::vector<uint16_t> weights;  // `taps` for each result; zero past the source's end.
};

class PlaneScaler {
 public:
  PlaneScaler(Extent from, Extent to);
  void scale_row(PlaneView plane, int row, uint8_t* out);

 private:
  Extent from_, to_;
  Filter down_, across_;
  std::vector<uint16_t> lane_weights_, sums_, lanes_;
  std::vector<uint8_t> blended_;
};

// For one thread. Colour is scaled to half the result's size, as in 4:2:0.
class YuvScaler {
 public:
  // `to_rgb` is 3x4: from Y, U, V and a 1.
  YuvScaler(Extent luma, Extent chroma, Extent to, const std::array<double, 12>& to_rgb);
  void scale(const std::array<PlaneView, 3>& planes, uint8_t* rgb);

  const Extent luma, chroma, to;

 private:
  PlaneScaler luma_scaler_, chroma_scaler_;
  int16_t luma_gain_;
  std::array<std::array<int16_t, 3>, 3> tint_gains_;
  std::vector<uint8_t> y_, u_, v_;
  std::vector<int16_t> tints_;
};

}  // namespace otif
