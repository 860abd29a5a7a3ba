// The loops are written for the compiler to vectorise: 16-bit arithmetic, no branches, no aliasing.
#include "scaling.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define OTIF_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#elif defined(__x86_64__) && defined(__GLIBC__) && (!defined(__clang__) || __clang_major__ >= 14)
#define OTIF_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define OTIF_VECTORISED
#endif

namespace otif {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int kTaps = 4;        // Applied in one pass; across a row, that is one 32-bit load.
constexpr int kColourBits = 5;  // Leaves room in 16 bits for the levels that are out of range.

// One pass of a filter. The sums start from a half, and the last pass narrows them.
template <class Term>
inline void accumulate(Term term, int count, bool is_first, bool is_last, uint16_t* __restrict sums,
                       uint8_t* __restrict out) {
  if (is_first && is_last) {
    for (int x = 0; x < count; ++x) out[x] = static_cast<uint16_t>(term(x) + 128) >> 8;
  } else if (is_first) {
    for (int x = 0; x < count; ++x) sums[x] = term(x) + 128;
  } else if (is_last) {
    for (int x = 0; x < count; ++x) out[x] = static_cast<uint16_t>(term(x) + sums[x]) >> 8;
  } else {
    for (int x = 0; x < count; ++x) sums[x] += term(x);
  }
}

OTIF_VECTORISED void blend_rows(std::array<const uint8_t*, kTaps> rows, const uint16_t* weights, int count,
                                bool is_first, bool is_last, uint16_t* sums, uint8_t* out) {
  const uint8_t *a = rows[0], *b = rows[1], *c = rows[2], *d = rows[3];
  const uint16_t wa = weights[0], wb = weights[1], wc = weights[2], wd = weights[3];
  const auto term = [=](int x) -> uint16_t { return a[x] * wa + b[x] * wb + c[x] * wc + d[x] * wd; };
  accumulate(term, count, is_first, is_last, sums, out);
}

// The same for samples of two bytes, each rounded to 8 bits.
OTIF_VECTORISED void blend_deep_rows(std::array<const uint8_t*, kTaps> rows, int bits, const uint16_t* weights,
                                     int count, bool is_first, bool is_last, uint16_t* sums, uint8_t* out) {
  const uint8_t *a = rows[0], *b = rows[1], *c = rows[2], *d = rows[3];
  const uint16_t wa = weights[0], wb = weights[1], wc = weights[2], wd = weights[3];
  const uint16_t gain = 1 << (16 - bits), highest = 255 << (bits - 8);
  const auto at = [=](const uint8_t* row, int x) -> uint16_t {
    uint16_t sample;
    std::memcpy(&sample, row + 2 * x, sizeof sample);
    return static_cast<uint16_t>((sample < highest ? sample : highest) * gain + 128) >> 8;
  };
  const auto term = [=](int x) -> uint16_t { return at(a, x) * wa + at(b, x) * wb + at(c, x) * wc + at(d, x) * wd; };
  accumulate(term, count, is_first, is_last, sums, out);
}

// Not vectorised on purpose: plain loads are faster than gather instructions.
void gather(const uint8_t* row, const int32_t* first, int count, uint16_t* __restrict lanes) {
  for (int x = 0; x < count; ++x) std::memcpy(lanes + 2 * x, row + first[x], kTaps);
}

// Each result has two lanes of two bytes. `weights` holds those of all low bytes, then of all high ones.
OTIF_VECTORISED void blend_lanes(const uint16_t* lanes, const uint16_t* weights, int count, bool is_first,
                                 bool is_last, uint16_t* sums, uint8_t* out) {
  const uint16_t* high_weights = weights + 2 * count;
  const auto lane = [=](int i) -> uint16_t {
    return (lanes[i] & 255) * weights[i] + (lanes[i] >> 8) * high_weights[i];
  };
  const auto term = [=](int x) -> uint16_t { return lane(2 * x) + lane(2 * x + 1); };
  accumulate(term, count, is_first, is_last, sums, out);
}

// What colour adds to one channel, for the two pixels that share each sample.
OTIF_VECTORISED void tint(const uint8_t* u, const uint8_t* v, std::array<int16_t, 3> gains, int count,
                          int16_t* __restrict out) {
  for (int x = 0; x < count; ++x) {
    const int16_t by_u = static_cast<int16_t>((u[x] - 128) * 256) * gains[0] >> 16;
    const int16_t by_v = static_cast<int16_t>((v[x] - 128) * 256) * gains[1] >> 16;
    out[2 * x] = out[2 * x + 1] = by_u + by_v + gains[2];
  }
}

inline uint8_t level(int16_t fixed) { return std::min<int16_t>(std::max<int16_t>(fixed >> kColourBits, 0), 255); }

OTIF_VECTORISED void pack_rgb(const uint8_t* y, uint16_t gain, const int16_t* tints, int stride, int count,
                              uint8_t* __restrict rgb) {
  const int16_t *red = tints, *green = tints + stride, *blue = tints + 2 * stride;
  for (int x = 0; x < count; ++x) {
    const int16_t light = uint32_t{static_cast<uint16_t>(y[x] << 8)} * gain >> 16;
    rgb[3 * x] = level(light + red[x]);
    rgb[3 * x + 1] = level(light + green[x]);
    rgb[3 * x + 2] = level(light + blue[x]);
  }
}

Extent half_of(Extent extent) { return {(extent.width + 1) / 2, (extent.height + 1) / 2}; }

int16_t fixed_point(double value, int bits) { return static_cast<int16_t>(std::lround(value * (1 << bits))); }

}  // namespace

Filter::Filter(int from, int to) {
  const double step = static_cast<double>(from) / to, radius = std::max(step, 1.0);
  taps = static_cast<int>(std::ceil(2 * radius / kTaps)) * kTaps;
  std::vector<double> shares(taps);
  for (int i = 0; i < to; ++i) {
    const double centre = std::clamp((i + 0.5) * step - 0.5, 0.0, from - 1.0);
    const int start = std::max(static_cast<int>(std::floor(centre - radius)) + 1, 0);
    double total = 0;
    for (int tap = 0; tap < taps; ++tap) {
      if (start + tap < from) total += std::max(radius - std::abs(start + tap - centre), 0.0);
      shares[tap] = total;
    }
    // Rounding the running total keeps the sum exact.
    long given = 0;
    for (const double share : shares) {
      weights.push_back(static_cast<uint16_t>(std::lround(256 * share / total) - given));
      given += weights.back();
    }
    first.push_back(start);
  }
}

PlaneScaler::PlaneScaler(Extent from, Extent to)
    : from_(from),
      to_(to),
      down_(from.height, to.height),
      across_(from.width, to.width),
      sums_(std::max(from.width, to.width)),
      lanes_(2 * to.width),
      blended_(from.width + across_.taps) {
  for (int pass = 0; pass < across_.taps; pass += kTaps)
    for (const int byte : {0, 1})
      for (int x = 0; x < to.width; ++x)
        for (const int lane : {0, 1})
          lane_weights_.push_back(across_.weights[x * across_.taps + pass + 2 * lane + byte]);
}

void PlaneScaler::scale_row(PlaneView plane, int row, uint8_t* out) {
  const bool keeps_width = from_.width == to_.width;
  for (int pass = 0; pass < down_.taps; pass += kTaps) {
    std::array<const uint8_t*, kTaps> rows;
    for (int tap = 0; tap < kTaps; ++tap)
      rows[tap] = plane.data + std::min(down_.first[row] + pass + tap, from_.height - 1) * plane.pitch;
    const uint16_t* weights = &down_.weights[row * down_.taps + pass];
    const bool is_first = pass == 0, is_last = pass + kTaps == down_.taps;
    uint8_t* blended = keeps_width ? out : blended_.data();
    if (plane.bits == 8)
      blend_rows(rows, weights, from_.width, is_first, is_last, sums_.data(), blended);
    else
      blend_deep_rows(rows, plane.bits, weights, from_.width, is_first, is_last, sums_.data(), blended);
  }
  if (keeps_width) return;
  for (int pass = 0; pass < across_.taps; pass += kTaps) {
    gather(blended_.data() + pass, across_.first.data(), to_.width, lanes_.data());
    blend_lanes(lanes_.data(), &lane_weights_[static_cast<size_t>(pass) * to_.width], to_.width, pass == 0,
                pass + kTaps == across_.taps, sums_.data(), out);
  }
}

YuvScaler::YuvScaler(Extent luma, Extent chroma, Extent to, const std::array<double, 12>& to_rgb)
    : luma(luma),
      chroma(chroma),
      to(to),
      luma_scaler_(luma, to),
      chroma_scaler_(chroma, half_of(to)),
      luma_gain_(fixed_point(to_rgb[0], kColourBits + 8)),
      y_(to.width),
      u_(half_of(to).width),
      v_(u_.size()),
      tints_(6 * u_.size()) {
  for (int channel = 0; channel < 3; ++channel) {
    const double by_u = to_rgb[4 * channel + 1], by_v = to_rgb[4 * channel + 2];
    const double at_grey = to_rgb[4 * channel + 3] + 128 * (by_u + by_v) + 0.5;
    tint_gains_[channel] = {fixed_point(by_u, kColourBits + 8), fixed_point(by_v, kColourBits + 8),
                            fixed_point(at_grey, kColourBits)};
  }
}

void YuvScaler::scale(const std::array<PlaneView, 3>& planes, uint8_t* rgb) {
  const int samples = static_cast<int>(u_.size());
  for (int row = 0; row < to.height; ++row, rgb += 3 * to.width) {
    if (row % 2 == 0) {
      chroma_scaler_.scale_row(planes[1], row / 2, u_.data());
      chroma_scaler_.scale_row(planes[2], row / 2, v_.data());
      for (int channel = 0; channel < 3; ++channel)
        tint(u_.data(), v_.data(), tint_gains_[channel], samples, &tints_[2 * samples * channel]);
    }
    luma_scaler_.scale_row(planes[0], row, y_.data());
    pack_rgb(y_.data(), luma_gain_, tints_.data(), 2 * samples, to.width, rgb);
  }
}

}  // namespace otif
