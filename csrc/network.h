// The recurrent tracker's small network. otif/learn/tracker_network.py defines it, and holds the same layers.
//
// It sees a few dozen rows a frame, far too few to repay a call into an inference runtime.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "track.h"

namespace otif {

constexpr int kStepFeatures = 16, kTrackFeatures = 12, kPairFeatures = 54;
constexpr int kSummarySize = 32, kFirstWidth = 64, kSecondWidth = 32;

using StepFeatures = std::array<float, kStepFeatures>;
using TrackFeatures = std::array<float, kTrackFeatures>;
using PairFeatures = std::array<float, kPairFeatures>;

// A row-major (outputs, inputs) table and a bias, as ONNX's Gemm holds them.
struct LayerWeights {
  std::span<const float> weight, bias;
};

template <size_t Inputs, size_t Outputs>
class Dense {
 public:
  explicit Dense(const LayerWeights& weights);
  std::array<float, Outputs> operator()(const std::array<float, Inputs>& input) const;

 private:
  std::vector<std::array<float, Outputs>> by_input_;
  std::array<float, Outputs> bias_;
};

class Network {
 public:
  static constexpr size_t kLayers = 9;

  // What all of a track's pairs share.
  struct Summary {
    std::array<float, kFirstWidth> for_pairs;
    float no_match;
  };

  // In the order of the members below. Throws std::invalid_argument if a size is wrong.
  explicit Network(const std::array<LayerWeights, kLayers>& layers);

  Memory remember(const Memory& memory, const StepFeatures& step) const;
  Summary summarise(const Memory& memory, const TrackFeatures& track) const;
  float score(const Summary& summary, const PairFeatures& pair) const;

 private:
  Dense<kStepFeatures, 3 * kMemorySize> step_gates_;
  Dense<kMemorySize, 3 * kMemorySize> memory_gates_;
  Dense<kMemorySize, kSummarySize> from_memory_;
  Dense<kTrackFeatures, kSummarySize> from_track_;
  Dense<kSummarySize, 1> no_match_;
  Dense<kSummarySize, kFirstWidth> from_summary_;
  Dense<kPairFeatures, kFirstWidth> from_pair_;
  Dense<kFirstWidth, kSecondWidth> second_;
  Dense<kSecondWidth, 1> score_;
};

}  // namespace otif
