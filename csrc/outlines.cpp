#include "outlines.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace otif {
namespace {

constexpr int kBlock = kOutlineBlock;
constexpr float kLeastEnergy = 0.25f;  // The mean square of a block; near 1 where edges stand far above the noise.
constexpr float kAgreeing = 0.6f, kClearGain = 0.02f;
constexpr int kMostSteps = 16, kLongestStride = 3;

using Values = std::vector<float>;
using Lanes = std::array<float, kBlock>;  // A sum for each column of a block, which compilers vectorise.
using Change = std::array<double, 4>;     // Of zoom, roll, x and y.
using Normal = std::array<Change, 4>;

float total(const Lanes& lanes) {
  float sum = 0;
  for (const float value : lanes) sum += value;
  return sum;
}

template <class Visit>
void for_each_block(const OutlineImage& outline, Visit visit) {
  int block = 0;
  for (int top = 0; top < outline.height; top += kBlock)
    for (int left = 0; left < outline.width; left += kBlock) visit(block++, top * outline.width + left);
}

Values block_mean_products(const OutlineImage& shape, const float* a, const float* b) {
  Values means;
  for_each_block(shape, [&](int, int first) {
    Lanes sums{};
    for (int row = 0, at = first; row < kBlock; ++row, at += shape.width)
      for (int i = 0; i < kBlock; ++i) sums[i] += a[at + i] * b[at + i];
    means.push_back(total(sums) / (kBlock * kBlock));
  });
  return means;
}

// How the edges change with each part of a `Change`.
std::array<Values, 4> slopes_of(const OutlineImage& outline) {
  const auto [edges, width, height] = outline;
  std::array<Values, 4> slopes;
  slopes.fill(Values(edges.size()));
  for (int row = 0, at = 0; row < height; ++row)
    for (int column = 0; column < width; ++column, ++at) {
      const int left = column > 0, right = column < width - 1, up = row > 0, under = row < height - 1;
      const float across = (edges[at + right] - edges[at - left]) * (left && right ? 0.5f : 1);
      const float down = (edges[at + under * width] - edges[at - up * width]) * (up && under ? 0.5f : 1);
      const float x = column - (width - 1) / 2.0f, y = row - (height - 1) / 2.0f;
      slopes[0][at] = across * x + down * y;
      slopes[1][at] = down * x - across * y;
      slopes[2][at] = across;
      slopes[3][at] = down;
    }
  return slopes;
}

struct Equations {
  Normal normal{};
  Change pull{};
};

Equations equations_of(const OutlineImage& outline, const std::array<Values, 4>& slopes, const Values& other,
                       const Values& alike) {
  Equations sums;
  for_each_block(outline, [&](int block, int first) {
    if (alike[block] <= 0) return;
    constexpr int kArea = kBlock * kBlock;
    std::array<std::array<float, kArea>, 5> terms;  // The slopes, and then the error.
    for (int row = 0, at = first; row < kBlock; ++row, at += outline.width) {
      for (int j = 0; j < 4; ++j) std::copy_n(&slopes[j][at], kBlock, &terms[j][row * kBlock]);
      for (int i = 0; i < kBlock; ++i) terms[4][row * kBlock + i] = outline.edges[at + i] - other[at + i];
    }
    std::array<float, kArea> weights, weighted;
    for (int i = 0; i < kArea; ++i) weights[i] = alike[block] / (1 + 2 * terms[4][i] * terms[4][i]);
    for (int j = 0; j < 4; ++j) {
      for (int i = 0; i < kArea; ++i) weighted[i] = weights[i] * terms[j][i];
      for (int k = j; k < 5; ++k) {
        Lanes lanes{};
        for (int at = 0; at < kArea; at += kBlock)
          for (int i = 0; i < kBlock; ++i) lanes[i] += weighted[at + i] * terms[k][at + i];
        (k < 4 ? sums.normal[j][k] : sums.pull[j]) += total(lanes);
      }
    }
  });
  for (int j = 0; j < 4; ++j)
    for (int k = 0; k < j; ++k) sums.normal[j][k] = sums.normal[k][j];
  return sums;
}

// Damped, since a straight road says nothing of a move along it. That also spares the elimination its pivoting.
Change solved(Equations sums, double pixels) {
  auto& [normal, pull] = sums;
  const double damping = 1e-3 * (normal[2][2] + normal[3][3]) + 1e-3;
  for (int j = 0; j < 4; ++j) normal[j][j] += damping * (j < 2 ? pixels / 6 : 1);
  for (int j = 0; j < 4; ++j)
    for (int k = 0; k < 4; ++k) {
      if (k == j) continue;
      const double factor = normal[k][j] / normal[j][j];
      for (int i = 0; i < 4; ++i) normal[k][i] -= factor * normal[j][i];
      pull[k] -= factor * pull[j];
    }
  for (int j = 0; j < 4; ++j) pull[j] /= normal[j][j];
  return pull;
}

// The furthest that the two put a corner apart.
double distance_px(const Pose& a, const Pose& b, const OutlineImage& outline) {
  double furthest = 0;
  for (const double x : {-0.5 * outline.width, 0.5 * outline.width})
    for (const double y : {-0.5 * outline.height, 0.5 * outline.height})
      furthest = std::max(furthest, std::abs((a.turn - b.turn) * std::complex(x, y) + a.shift - b.shift));
  return furthest;
}

}  // namespace

int blocks_with_edges(const OutlineImage& outline) {
  const Values energy = block_mean_products(outline, outline.edges.data(), outline.edges.data());
  return static_cast<int>(std::ranges::count_if(energy, [](float value) { return value > kLeastEnergy; }));
}

std::vector<float> warped(const OutlineImage& outline, const Pose& pose) {
  const auto [edges, width, height] = outline;
  const int stride = width + 3;
  Values padded(stride * (height + 3)), moved(edges.size()), across(width), down(width);
  std::vector<int> places(width);
  for (int row = 0; row < height; ++row) std::copy_n(&edges[row * width], width, &padded[(row + 1) * stride + 1]);
  const std::complex<double> middle((width - 1) / 2.0, (height - 1) / 2.0);
  const std::complex<float> step(pose.turn);
  const float right = width + 1.0f, bottom = height + 1.0f;
  for (int row = 0; row < height; ++row) {
    const std::complex<float> first(pose.turn * (std::complex<double>(0, row) - middle) + pose.shift + middle);
    for (int i = 0; i < width; ++i) {
      // In this order, what is not a number becomes 0.
      const float x = std::min(right, std::max(0.0f, first.real() + 1 + i * step.real()));
      const float y = std::min(bottom, std::max(0.0f, first.imag() + 1 + i * step.imag()));
      const int left = static_cast<int>(x), top = static_cast<int>(y);
      across[i] = x - left, down[i] = y - top, places[i] = top * stride + left;
    }
    for (int i = 0; i < width; ++i) {
      const float* at = &padded[places[i]];
      const float upper = at[0] + across[i] * (at[1] - at[0]);
      const float lower = at[stride] + across[i] * (at[stride + 1] - at[stride]);
      moved[row * width + i] = upper + down[i] * (lower - upper);
    }
  }
  return moved;
}

OutlineFit fit_outline(const OutlineImage& outline, const OutlineImage& within, const Pose& start,
                       double good_share, double tolerance_px) {
  const float* edges = outline.edges.data();
  const Values energy = block_mean_products(outline, edges, edges);
  const auto slopes = slopes_of(outline);
  OutlineFit fit{start, 0, 0}, first_fit = fit;
  Values alike, first_alike;
  Change last_change{};
  int steps = 0, stride = 1;
  while (steps < kMostSteps) {
    const Values other = warped(within, fit.pose);
    const Values other_energy = block_mean_products(outline, other.data(), other.data());
    alike = block_mean_products(outline, edges, other.data());
    double shared = 0, agreeing = 0, summed = 0;
    for (size_t block = 0; block < alike.size(); ++block) {
      const bool in_both = std::min(energy[block], other_energy[block]) > kLeastEnergy;
      alike[block] = in_both ? alike[block] / std::sqrt(energy[block] * other_energy[block]) : 0;
      shared += in_both, agreeing += alike[block] > kAgreeing, summed += alike[block];
    }
    shared = std::max<double>(shared, kLeastOutlineBlocks);
    fit.share = agreeing / shared, fit.likeness = summed / shared;
    if (steps++ == 0) first_fit = fit, first_alike = alike;

    const Equations sums = equations_of(outline, slopes, other, alike);
    const Change change = solved(sums, static_cast<double>(outline.edges.size()));
    // Blocks that are still far apart hardly pull, so steps that keep their direction are lengthened.
    double onwards = 0;
    for (int j = 0; j < 4; ++j)
      for (int k = 0; k < 4; ++k) onwards += change[j] * sums.normal[j][k] * last_change[k];
    stride = onwards > 0 ? std::min(stride + 1, kLongestStride) : 1;
    last_change = change;
    const Pose step{{1 + stride * change[0], stride * change[1]}, {stride * change[2], stride * change[3]}};
    fit.pose = {fit.pose.turn * step.turn, fit.pose.turn * step.shift + fit.pose.shift};
    // Far from the answer the steps are short, so a picture that has moved gets more of them.
    const bool at_rest = fit.share >= good_share && distance_px(fit.pose, start, outline) < tolerance_px;
    if (distance_px(step, {}, outline) < tolerance_px / (at_rest ? 4 : 12)) break;
  }
  // A tree that fills one side can pass for a zoom, but then the rest of the picture fits worse.
  int better = 0, worse = 0;
  for (size_t block = 0; block < alike.size(); ++block) {
    better += alike[block] > first_alike[block] + kClearGain;
    worse += alike[block] < first_alike[block] - kClearGain;
  }
  return 2 * worse > better && steps > 2 ? first_fit : fit;
}

}  // namespace otif
