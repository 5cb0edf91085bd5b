// The fade is even along each axis. So cosines and sines serve as well as complex waves, and all is real.

#include "infer/membranes/fourier_resize.h"

#include <oneapi/dnnl/dnnl.h>

#include <cmath>
#include <numbers>

#include "core/fail.h"
#include "core/stop.h"
#include "infer/store/spill.h"

namespace shardseg::infer {
namespace {

constexpr int64_t kColumnValues = 1 << 22;
// In frequency bins, as membrain-seg has them: what the unfaded ellipsoid lacks of the whole, and the fade's
// width.
constexpr double kFadeMargin = 25;
constexpr double kFadeWidth = 12;

using Values = std::vector<float>;

/// Waves are the constant, and then the cosine and sine of each frequency.
int64_t frequency_of(int64_t wave) { return (wave + 1) / 2; }

/// [wave][voxel]. To analyse, each is scaled by the inverse of its power.
Values waves_on(int64_t voxels, int64_t waves, bool analyses) {
  Values table;
  for (int64_t wave = 0; wave < waves; ++wave) {
    const bool has_partner = wave > 0 && 2 * frequency_of(wave) < waves;
    const double scale = analyses ? (has_partner ? 2 : 1) / static_cast<double>(voxels) : 1;
    for (int64_t i = 0; i < voxels; ++i) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(frequency_of(wave) * i % voxels) /
                           static_cast<double>(voxels);
      table.push_back(
          static_cast<float>(scale * (wave > 0 && wave % 2 == 0 ? std::sin(angle) : std::cos(angle))));
    }
  }
  return table;
}

/// [rows][inner] times [inner][columns], where 'T' says that a factor is stored the other way round.
Values multiply(char left_form, const Values& left, char right_form, const Values& right, int64_t inner) {
  const int64_t rows = std::ssize(left) / inner;
  const int64_t columns = std::ssize(right) / inner;
  Values result(rows * columns);
  if (dnnl_sgemm(left_form, right_form, rows, columns, inner, 1, left.data(), left_form == 'T' ? rows : inner,
                 right.data(), right_form == 'T' ? inner : columns, 0, result.data(),
                 columns) != dnnl_success) {
    fail("oneDNN could not multiply two matrices. Check that there is memory left.");
  }
  return result;
}

float fade_at(const Int3& wave, const Int3& waves) {
  double radius = 0;
  double slope = 0;
  for (int a = 0; a < 3; ++a) {
    const auto length = static_cast<double>(waves[a]);
    const double half = std::max(length - kFadeMargin, length / 2) / 2;
    const double share = static_cast<double>(frequency_of(wave[a])) / half;
    radius += share * share;
    slope += share * share / (half * half);
  }
  if (radius <= 1) return 1;
  const double beyond =
      (radius - std::sqrt(radius)) / std::sqrt(slope);  // The ellipsoid's distance, to first order.
  return static_cast<float>((1 + std::cos(std::numbers::pi * std::min(beyond / kFadeWidth, 1.0))) / 2);
}

void analyse_planes(io::VolumeReader& reader, int64_t channel, const Int3& waves, const std::string& origin,
                    Spill& spectra) {
  const Int3& size = reader.info().shape;
  const Values down = waves_on(size[1], waves[1], true);
  const Values across = waves_on(size[2], waves[2], true);
  Values plane(size[1] * size[2]);
  for (int64_t d = 0; d < size[0]; ++d) {
    stop_if_requested();
    reader.read(Box::of_size(size).planes(d, d + 1), channel, plane.data());
    if (!std::ranges::all_of(plane, [](float value) { return std::isfinite(value); }))
      refuse("{} has NaN or infinite voxels in plane {}, which would spread everywhere. Replace them.",
             origin, d);
    spectra.append(multiply('N', down, 'N', multiply('N', plane, 'T', across, size[2]), size[1]));
  }
}

/// Returns where each batch of columns lies in `resized`, as [plane][column].
std::vector<Spill::Extent> resize_columns(const Spill& spectra, int64_t depth, int64_t new_depth,
                                          const Int3& waves, bool smooths, Spill& resized) {
  const Values analysis = waves_on(depth, waves[0], true);
  const Values synthesis = waves_on(new_depth, waves[0], false);
  const int64_t all = waves[1] * waves[2];
  const int64_t at_once = kColumnValues / std::max(depth, new_depth);
  std::vector<Spill::Extent> batches;
  for (int64_t first = 0; first < all; first += at_once) {
    stop_if_requested();
    const int64_t count = std::min(at_once, all - first);
    Values columns(depth * count);
    for (int64_t d = 0; d < depth; ++d)
      spectra.read((d * all + first) * int64_t{sizeof(float)}, &columns[d * count], count * sizeof(float));
    columns = multiply('N', analysis, 'N', columns, depth);
    for (int64_t i = 0; smooths && i < std::ssize(columns); ++i) {
      const int64_t column = first + i % count;
      columns[i] *= fade_at({i / count, column / waves[2], column % waves[2]}, waves);
    }
    batches.push_back(resized.append(multiply('T', synthesis, 'N', columns, waves[0])));
  }
  return batches;
}

}  // namespace

void resize_by_fourier(io::VolumeReader& reader, int64_t channel, const Int3& shape, bool smooths,
                       const std::filesystem::path& scratch, const std::string& origin,
                       io::VolumeWriter& writer) {
  const Int3 size = reader.info().shape;
  const Int3 waves = per_axis([&](int a) { return std::min(size[a], shape[a]); });
  Spill spectra(scratch);
  Spill resized(scratch);
  analyse_planes(reader, channel, waves, origin, spectra);
  const std::vector<Spill::Extent> batches =
      resize_columns(spectra, size[0], shape[0], waves, smooths, resized);
  const Values down = waves_on(shape[1], waves[1], false);
  const Values across = waves_on(shape[2], waves[2], false);
  Values spectrum(waves[1] * waves[2]);
  for (int64_t d = 0; d < shape[0]; ++d) {
    float* to = spectrum.data();
    for (const Spill::Extent& batch : batches) {
      const int64_t bytes = batch.bytes / shape[0];
      resized.read(batch.offset + d * bytes, to, bytes);
      to += bytes / int64_t{sizeof(float)};
    }
    writer.append(multiply('N', multiply('T', down, 'N', spectrum, waves[1]), 'N', across, waves[2]).data(),
                  shape[1]);
  }
}

}  // namespace shardseg::infer
