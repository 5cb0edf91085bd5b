// Which axis of the network the thick slices go on, and how thick they look.

#include <cmath>

#include "core/fail.h"
#include "data/preprocess/upright.h"
#include "data/study/chooser.h"
#include "data/study/sided_names.h"

namespace shardseg::data {
namespace {

constexpr size_t kFewestSlants = 6;
/// The cosine below which slices are not axial, coronal or sagittal.
constexpr double kObliqueBelow = 0.95;
/// The mean cosine between two cases' slices, squared. It is 1 for parallel ones, and a third for any at all.
constexpr double kScatteredBelow = 0.5;

}  // namespace

bool PreprocessingChooser::slices_face_every_way() const {
  std::array<Double3, 3> products{};
  size_t thick_cases = 0;
  size_t oblique = 0;
  for (const CaseSurvey* found : cases) {
    const std::optional<int> thick = thick_file_axis(found->geometry, appearance_of(found->image, chosen));
    if (!thick || !found->geometry.direction) continue;
    const Double3& normal = (*found->geometry.direction)[*thick];
    ++thick_cases;
    oblique +=
        std::ranges::all_of(normal, [](double part) { return std::abs(part) < kObliqueBelow; }) ? 1 : 0;
    for (int i = 0; i < 9; ++i) products[i / 3][i % 3] += normal[i / 3] * normal[i % 3];
  }
  // Named sides are told apart by the world's directions alone.
  if (thick_cases < kFewestSlants || 2 * oblique <= cases.size() || !sided_name(study.labels).empty())
    return false;
  double over_pairs = 0;
  for (int i = 0; i < 9; ++i) over_pairs += products[i / 3][i % 3] * products[i / 3][i % 3];
  const auto count = static_cast<double>(thick_cases);
  return over_pairs - count < kScatteredBelow * count * (count - 1);
}

void PreprocessingChooser::choose_thick_axis(bool open, bool keeps_order) const {
  constexpr auto kFirstAxis = static_cast<int64_t>(ThickAxis::d);
  const auto setting = [&] {
    if (!chosen.thick_axis) return ThickAxis::none;
    return static_cast<ThickAxis>(kFirstAxis +
                                  (std::ranges::find(chosen.axes, chosen.thick_axis) - chosen.axes.begin()));
  };
  const bool asked = data.thick_axis != ThickAxis::automatic;
  if (data.thick_axis == ThickAxis::none) chosen.thick_axis.reset();
  if (asked ? data.thick_axis != setting() : open) {
    std::vector<int64_t> lying_on;
    for (const CaseSurvey* found : cases) {
      const std::optional<int> thick = thick_file_axis(found->geometry, appearance_of(found->image, chosen));
      const Int3 axes = upright(*found).axes;
      if (thick) lying_on.push_back(std::ranges::find(axes, thick) - axes.begin());
    }
    if (asked || 2 * lying_on.size() > cases.size()) {
      int64_t axis = asked ? static_cast<int64_t>(data.thick_axis) - kFirstAxis : 0;
      const int64_t usual = lying_on.empty() ? axis : most_common(lying_on);
      if (!asked && keeps_order) axis = usual;
      chosen.thick_axis = chosen.axes[usual];
      const Int3 order = order_with({usual, axis});
      chosen.axes = per_axis([&](int a) { return chosen.axes[order[a]]; });
      if (!asked) {
        note(fmt::format("data.thick_axis {}: {} of {} cases have thick slices, which all go on one axis",
                         "dhw"[axis], lying_on.size(), cases.size()));
      }
    }
  }
  data.thick_axis = setting();
}

Double3 PreprocessingChooser::apparent_proportions() const {
  std::array<std::vector<double>, 3> steps;
  for (const CaseSurvey* found : cases) {
    const Int3 axes = upright(*found).axes;
    for (int a = 0; a < 3; ++a) steps[a].push_back(found->image.apparent_spacing[axes[a]]);
  }
  return {quantile(steps[0]), quantile(steps[1]), quantile(steps[2])};
}

}  // namespace shardseg::data
