#include "activity.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

namespace otif {
namespace {

constexpr size_t kChunkBytes = 1024;
constexpr int kNoisePictures = 15;
constexpr float kLeastChangeOfBrightness = 0.12f;  // of the background's mean level
constexpr int kLeastChangeLevels = 4;
constexpr int kTimesUsualChange = 4;
constexpr int kLeastPixels = 3;

float mean_level(std::span<const uint8_t> picture) {
  return std::reduce(picture.begin(), picture.end(), 1u, std::plus<uint32_t>()) / static_cast<float>(picture.size());
}

// The median ratio of levels, which traffic does not move.
float gain_between(std::span<const uint8_t> picture, std::span<const uint8_t> background) {
  std::vector<float> ratios;
  for (size_t at = 0; at < picture.size(); at += picture.size() / 199 + 1)
    ratios.push_back((background[at] + 1.0f) / (picture[at] + 1.0f));
  const auto middle = ratios.begin() + ratios.size() / 2;
  std::ranges::nth_element(ratios, middle);
  return std::clamp(*middle, 0.125f, 8.0f);
}

// For each byte, its distance from the background once the picture is lit like it.
void differences(std::span<const uint8_t> picture, std::span<const uint8_t> background, uint8_t* out) {
  const auto gain_32nds = static_cast<uint16_t>(std::min(32 * gain_between(picture, background) + 0.5f, 255.0f));
  const uint8_t *from = picture.data(), *usual = background.data();
  for (size_t at = 0, size = picture.size(); at < size; ++at) {
    const auto lit = static_cast<int16_t>(static_cast<uint16_t>(from[at] * gain_32nds) >> 5);
    const auto level = static_cast<uint8_t>(std::min<int16_t>(lit, 255));
    out[at] = std::max(level, usual[at]) - std::min(level, usual[at]);
  }
}

// Fills the 8-connected patch around `seed`, and clears it from `excess`.
Change take_patch(std::vector<float>& excess, int seed, int width, int height, std::vector<int>& patch) {
  patch.assign(1, seed);
  float total = std::exchange(excess[seed], 0.0f);
  int left = width, top = height, right = 0, bottom = 0;
  for (size_t next = 0; next < patch.size(); ++next) {
    const int x = patch[next] % width, y = patch[next] / width;
    left = std::min(left, x), right = std::max(right, x + 1);
    top = std::min(top, y), bottom = std::max(bottom, y + 1);
    for (int near_y = std::max(y - 1, 0); near_y <= std::min(y + 1, height - 1); ++near_y) {
      for (int near_x = std::max(x - 1, 0); near_x <= std::min(x + 1, width - 1); ++near_x) {
        if (float& value = excess[near_y * width + near_x]; value > 0) {
          total += std::exchange(value, 0.0f);
          patch.push_back(near_y * width + near_x);
        }
      }
    }
  }
  return {{1.0f * left, 1.0f * top, 1.0f * right, 1.0f * bottom}, total / patch.size()};
}

}  // namespace

void shrink(const uint8_t* picture, int width, int height, uint8_t* small) {
  // The middle four pixels of each block: half of the rows are never read.
  for (int y = 0; y < height / kThumbnailStep; ++y) {
    const uint8_t* upper = picture + static_cast<size_t>(y * kThumbnailStep + 1) * width * 3 + 3;
    const uint8_t* lower = upper + width * 3;
    for (int x = 0; x < width / kThumbnailStep; ++x, upper += 3 * kThumbnailStep, lower += 3 * kThumbnailStep) {
      for (int c = 0; c < 3; ++c) *small++ = (upper[c] + upper[c + 3] + lower[c] + lower[c + 3] + 2) / 4;
    }
  }
}

void median(std::span<const uint8_t* const> pictures, std::span<uint8_t> middle) {
  const size_t count = pictures.size();
  std::vector<uint8_t> rows(count * kChunkBytes);
  for (size_t start = 0; start < middle.size(); start += kChunkBytes) {
    const size_t length = std::min(kChunkBytes, middle.size() - start);
    for (size_t i = 0; i < count; ++i) std::copy_n(pictures[i] + start, length, &rows[i * kChunkBytes]);
    // A selection sort of whole rows has no branches, and so is vectorised.
    for (size_t i = 0; i <= count / 2; ++i) {
      for (size_t j = i + 1; j < count; ++j) {
        uint8_t *low = &rows[i * kChunkBytes], *high = &rows[j * kChunkBytes];
        for (size_t at = 0; at < kChunkBytes; ++at) {
          const uint8_t a = low[at], b = high[at];
          low[at] = a < b ? a : b, high[at] = a < b ? b : a;
        }
      }
    }
    std::copy_n(&rows[count / 2 * kChunkBytes], length, &middle[start]);
  }
}

std::vector<std::vector<Change>> find_changes(const uint8_t* pictures, int count, const uint8_t* background,
                                              int width, int height) {
  const size_t bytes = static_cast<size_t>(width) * height * 3;
  const std::span usual(background, bytes);
  const int samples = std::min(count, kNoisePictures);
  std::vector<uint8_t> sampled(samples * bytes), limits(bytes), changed(bytes);
  std::vector<const uint8_t*> starts;
  for (int i = 0; i < samples; ++i) {
    differences({pictures + i * count / samples * bytes, bytes}, usual, &sampled[i * bytes]);
    starts.push_back(&sampled[i * bytes]);
  }
  median(starts, limits);
  const int least = std::max(kLeastChangeLevels, static_cast<int>(kLeastChangeOfBrightness * mean_level(usual)));
  for (uint8_t& limit : limits) limit = std::min(least + kTimesUsualChange * limit, 255);

  std::vector<std::vector<Change>> changes(count);
  std::vector<float> excess(bytes / 3);
  std::vector<int> seeds, patch;
  for (int picture = 0; picture < count; ++picture) {
    differences({pictures + picture * bytes, bytes}, usual, changed.data());
    seeds.clear();
    for (size_t at = 0; at < bytes; ++at) {
      if (changed[at] <= limits[at]) continue;
      float& most = excess[at / 3];
      if (most == 0) seeds.push_back(static_cast<int>(at / 3));
      most = std::max(most, static_cast<float>(changed[at]) / limits[at]);
    }
    for (const int seed : seeds) {
      if (excess[seed] == 0) continue;
      const Change change = take_patch(excess, seed, width, height, patch);
      if (patch.size() >= kLeastPixels) changes[picture].push_back(change);
    }
  }
  return changes;
}

}  // namespace otif
