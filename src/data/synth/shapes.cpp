#include <fmt/core.h>

#include <algorithm>

#include "data/synth/affine.h"
#include "data/synth/scene.h"

namespace shardseg::data::synth {
namespace {

enum class Form : uint8_t { ball, box, ring };
constexpr std::array kFormNames{"ball", "box", "ring"};

/// Each form lies within the unit ball.
bool inside(Form form, const Double3& p) {
  switch (form) {
    case Form::ball: return p[0] * p[0] + p[1] * p[1] + p[2] * p[2] < 0.7;
    case Form::box: return std::abs(p[0]) < 0.5 && std::abs(p[1]) < 0.55 && std::abs(p[2]) < 0.66;
    case Form::ring: break;
  }
  const double off_circle = std::sqrt(p[1] * p[1] + p[2] * p[2]) - 0.65;
  return off_circle * off_circle + p[0] * p[0] < 0.35 * 0.35;
}

void draw_form(Canvas& canvas, Form form, const Double3& centre, double radius, const Affine& turn) {
  const Box around{per_axis([&](int a) { return static_cast<int64_t>(centre[a] - radius); }),
                   per_axis([&](int a) { return static_cast<int64_t>(centre[a] + radius) + 1; })};
  const Box box = around.intersect(canvas.box);
  const auto local = [&](int64_t at, int a) { return (static_cast<double>(at) + 0.5 - centre[a]) / radius; };
  for_each_voxel(box, [&](const Int3& voxel) {
    if (inside(form, turn({local(voxel[0], 0), local(voxel[1], 1), local(voxel[2], 2)}))) canvas.mark(voxel);
  });
}

/// Of a few random places, the farthest from the others, so that figures touch but seldom hide each other.
Double3 find_room(Random random, const std::vector<Double3>& taken, double size, double radius) {
  Double3 best{};
  double widest_gap = -1;
  for (int attempt = 0; attempt < 12; ++attempt) {
    Double3 place{};
    for (int a = 0; a < 3; ++a) place[a] = radius + (size - 2 * radius) * random.uniform(3 * attempt + a);
    double gap = 2 * size;
    for (const Double3& other : taken) gap = std::min(gap, distance(place, other));
    if (gap > widest_gap) best = place;
    widest_gap = std::max(widest_gap, gap);
  }
  return best;
}

Scene make_scene(Random random, double size, int classes) {
  Scene scene{.background = 50, .noise = 16};
  std::vector<Double3> centres;
  for (int c = 0; c < classes; ++c) {
    const Random own = random.fork(c);
    const double radius = size * own.uniform(0, 0.24F, 0.32F) * std::cbrt(3.0 / std::max(classes, 3));
    const Double3 centre = find_room(own.fork("place"), centres, size, radius);
    centres.push_back(centre);
    const Affine turn = Affine::rotation(own.fork("turn"), kHalfTurn);
    const auto form = static_cast<Form>(c % kFormNames.size());
    const float brightness = 50 + 160 * static_cast<float>(c + 1) / static_cast<float>(classes);
    scene.figures.push_back({c + 1, {brightness + own.uniform(1, -6, 6)}, [=](Canvas& canvas) {
                               draw_form(canvas, form, centre, radius, turn);
                             }});
  }
  return scene;
}

}  // namespace

Generator shapes(int64_t size, int classes) {
  Generator generator;
  for (size_t c = 0; c < static_cast<size_t>(classes); ++c) {
    const char* form = kFormNames[c % kFormNames.size()];
    const size_t round = c / kFormNames.size();
    generator.class_names.push_back(round == 0 ? form : fmt::format("{} {}", form, round + 1));
  }
  generator.scene = [=](int64_t /*number*/, Random random) {
    return make_scene(random, static_cast<double>(size), classes);
  };
  return generator;
}

}  // namespace shardseg::data::synth
