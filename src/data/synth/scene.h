#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/random.h"
#include "core/voxels.h"

namespace shardseg::data::synth {

/// A box of a volume, which records the last figure that covered each voxel.
struct Canvas {
  Box box;
  std::vector<uint16_t> owners;  // 0 for none, else a figure's index plus 1.
  uint16_t pen = 0;

  /// Voxels outside the box are dropped.
  void mark(const Int3& voxel) {
    for (int a = 0; a < 3; ++a) {
      if (voxel[a] < box.low[a] || voxel[a] >= box.high[a]) return;
    }
    owners[offset_in(box, voxel)] = pen;
  }
};

struct Figure {
  int label = 0;
  std::vector<float> brightness;  // In each channel.
  /// Marks the same voxels however the volume is cut into canvases.
  std::function<void(Canvas&)> draw;
};

/// One case, described without its voxels.
struct Scene {
  float background = 0;
  float noise = 0;  // Its standard deviation.
  std::vector<Figure> figures;
};

/// A family of cases.
struct Generator {
  std::vector<std::string> class_names;  // Without the background.
  std::function<Scene(int64_t number, Random)> scene;
  std::vector<std::string> channel_names{"synthetic"};
};

/// Balls, boxes and rings, each class with a brightness of its own.
Generator shapes(int64_t size, int classes);
/// Attractors of one random iterated function system per class, which differ in shape alone.
Generator fractals(int64_t size, int classes, Random random);
/// Clouds of points from such systems, each class in a colour of its own, as in the ScaFFold benchmark.
Generator coloured_clouds(int64_t size, int classes, Random random);

}  // namespace shardseg::data::synth
