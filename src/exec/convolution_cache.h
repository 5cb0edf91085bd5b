#pragma once

#include <map>

#include "shardseg/convolution.h"

namespace shardseg::exec {

/// Plans each shape once.
class ConvolutionCache {
 public:
  explicit ConvolutionCache(ConvolutionPlanner& planner) : planner_(planner) {}

  Convolution& get(const ConvShape& shape, ConvDirection direction) {
    std::unique_ptr<Convolution>& plan = plans_[{shape, direction}];
    if (!plan) {
      plan = planner_.plan_convolution(shape, direction);
      shapes_[plan.get()] = shape;
    }
    return *plan;
  }
  const ConvShape& shape_of(const Convolution& plan) const { return shapes_.at(&plan); }
  const ConvolutionPlanner& planner() const { return planner_; }
  size_t slab_bytes() const { return planner_.slab_bytes(); }

 private:
  ConvolutionPlanner& planner_;
  std::map<std::pair<ConvShape, ConvDirection>, std::unique_ptr<Convolution>> plans_;
  std::map<const Convolution*, ConvShape> shapes_;
};

}  // namespace shardseg::exec
