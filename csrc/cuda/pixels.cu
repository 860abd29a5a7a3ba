// Moves pixels on the GPU: one thread for each pixel that is written.
// otif/runtime/kernel_pixels.py packs these structs field by field.

struct Plane {
  const unsigned char* samples;
  int pitch;  // Bytes from one row to the next.
  int step;   // Bytes from one sample to the next.
  int width;
  int height;
};

struct Picture {
  Plane planes[3];
  float to_rgb[3][4];  // The last column is an offset.
};

struct Patch {
  int source_image, source_x, source_y, width, height;
  int target_image, target_x, target_y;
};

// The samples along one axis that make up one scaled pixel: a triangle, widened when it shrinks.
struct Taps {
  float centre, radius;
  int first, stop;

  __device__ Taps(int pixel, int scaled_length, int length) {
    const float scale = static_cast<float>(length) / scaled_length;
    centre = (pixel + 0.5f) * scale;
    radius = fmaxf(scale, 1.0f);
    first = static_cast<int>(fmaxf(centre - radius + 0.5f, 0.0f));
    stop = static_cast<int>(fminf(centre + radius + 0.5f, length));
  }

  __device__ float weight(int sample) const { return fmaxf(radius - fabsf(sample + 0.5f - centre), 0.0f); }
};

__device__ static float sample_scaled(const Plane& plane, int x, int y, int width, int height) {
  const Taps columns(x, width, plane.width), rows(y, height, plane.height);
  float sum = 0, total_weight = 0;
  for (int row = rows.first; row < rows.stop; ++row) {
    const unsigned char* samples = plane.samples + static_cast<long long>(row) * plane.pitch;
    const float row_weight = rows.weight(row);
    for (int column = columns.first; column < columns.stop; ++column) {
      const float weight = row_weight * columns.weight(column);
      sum += weight * samples[column * plane.step];
      total_weight += weight;
    }
  }
  return sum / total_weight;
}

// Scales a picture, turns it counter-clockwise and writes it as RGB. With RGB planes this is a plain resize.
extern "C" __global__ void resample(Picture source, unsigned char* target, int width, int height,
                                    int quarter_turns) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;

  int stored_x = x, stored_y = y, stored_width = width, stored_height = height;
  for (int turn = 0; turn < quarter_turns; ++turn) {
    const int old_x = stored_x, old_width = stored_width;
    stored_x = stored_height - 1 - stored_y;
    stored_y = old_x;
    stored_width = stored_height;
    stored_height = old_width;
  }

  float values[3];
#pragma unroll
  for (int plane = 0; plane < 3; ++plane)
    values[plane] = sample_scaled(source.planes[plane], stored_x, stored_y, stored_width, stored_height);

  unsigned char* pixel = target + (static_cast<long long>(y) * width + x) * 3;
#pragma unroll
  for (int channel = 0; channel < 3; ++channel) {
    const float* row = source.to_rgb[channel];
    const float level = row[0] * values[0] + row[1] * values[1] + row[2] * values[2] + row[3];
    pixel[channel] = static_cast<unsigned char>(fminf(fmaxf(level, 0.0f), 255.0f) + 0.5f);
  }
}

// Copies rectangles between two batches of RGB images, which both crops and packs.
// The grid's x counts patches, and its y covers the rows of the tallest. Threads stride along a row.
extern "C" __global__ void paste(const Patch* patches, const unsigned char* source, unsigned char* target,
                                 int source_width, int source_height, int target_width, int target_height) {
  const Patch patch = patches[blockIdx.x];
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= patch.height) return;

  const long long source_row = static_cast<long long>(patch.source_image) * source_height + patch.source_y + row;
  const long long target_row = static_cast<long long>(patch.target_image) * target_height + patch.target_y + row;
  const unsigned char* from = source + (source_row * source_width + patch.source_x) * 3;
  unsigned char* to = target + (target_row * target_width + patch.target_x) * 3;
  for (int byte = threadIdx.x; byte < patch.width * 3; byte += blockDim.x) to[byte] = from[byte];
}
