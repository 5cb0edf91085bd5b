#include "shardseg/predictor.h"

#include <utility>

#include "core/config/asked.h"
#include "core/digest.h"
#include "core/fail.h"
#include "core/files.h"
#include "core/log.h"
#include "core/packing.h"
#include "core/progress.h"
#include "core/stop.h"
#include "core/text.h"
#include "data/dataset/inputs.h"
#include "data/dataset/problems.h"
#include "data/dataset/sidecar.h"
#include "dist/job/agree.h"
#include "infer/array_prediction.h"
#include "infer/case_prediction.h"
#include "infer/output/output_bucket.h"
#include "infer/output/output_folder.h"
#include "infer/output/recipe.h"
#include "infer/segment/segmenter.h"
#include "io/fields.h"
#include "io/held.h"
#include "io/identity.h"
#include "io/objects.h"

namespace shardseg {
namespace {

using Outcome = CaseOutcome::State;

/// Slower than this, the user hears that more memory would help.
constexpr double kNotableSlowdown = 1.5;

/// Each rank fills in some of the texts, and then all have all.
void share(const Group& world, std::vector<std::string>& texts) {
  std::vector<size_t> places;
  std::vector<std::string> filled;
  for (size_t i = 0; i < texts.size(); ++i) {
    if (texts[i].empty()) continue;
    places.push_back(i);
    filled.push_back(std::exchange(texts[i], ""));
  }
  Packer mine;
  mine(places, filled);
  for (const std::string& bytes : world.all_gather(mine.bytes)) {
    Unpacker theirs(bytes);
    theirs(places, filled);
    for (size_t k = 0; k < places.size(); ++k) texts[places[k]] += filled[k];
  }
}

void announce(const infer::Segmenter& segmenter, const infer::Member& member, const infer::BlockPlan& plan) {
  inform("{} mode: tiles of {}{}, in {} block{}, within {} per rank",
         member.mode == PredictMode::exact ? "exact" : "tiles", to_string(plan.footprints[0].tile),
         segmenter.team_size() > 1 ? fmt::format(" sharded over {} ranks", segmenter.team_size()) : "",
         plan.blocks(), plan.blocks() == 1 ? "" : "s", format_bytes(plan.bytes));
  if (plan.slowdown > kNotableSlowdown)
    inform("With more memory this could be {:.1f}x as fast.", plan.slowdown);
}

void announce_filter(const std::vector<infer::Member>& members, const PredictConfig& predict) {
  std::vector<std::string> names;
  for (const int number : infer::classes_kept_whole(members, predict))
    names.push_back("'" + members[0].model->labels.names[number] + "'");
  if (names.empty() || predict.largest_component != LargestComponent::automatic) return;
  inform("The model keeps only the largest component of {}. To keep all, give --largest-component none.",
         data::some_of(names));
}

/// What a result depends on, though the digest of its files would not show it. Mostly nothing.
std::string beside_the_voxels(const data::CaseFiles& files) {
  const fs::path sidecar = data::sidecar_of(files.images[0]);
  return sidecar.empty() ? "" : Digest().add(read_file(sidecar)).text();
}

std::string digest_of_options(const PredictOptions& options, const Group& world) {
  const bool newest = lowercase(options.format).ends_with("ome.zarr");
  if (!options.region && options.mask.empty() && !newest) return "";
  Digest digest;
  digest.add(pack(options.region.value_or(Box()))).add(newest ? 1 : 0);
  dist::agree(world, [&] {
    if (world.is_root() && !options.mask.empty()) digest.add(io::identity_of({options.mask}));
  });
  return world.broadcast(digest.text());
}

/// Refuses what the user asked for in vain.
void require_settings_to_matter(const Config& config, const std::vector<infer::Member>& members) {
  const auto resamples = [](const infer::Member& member) { return member.preprocessing.spacing.has_value(); };
  if (!config.predict.spacing.empty() && std::none_of(members.begin(), members.end(), resamples))
    refuse("--spacing has no effect, since the model resamples nothing. Leave it out.");
  const bool instances = members[0].model->labels.instances;
  if (config.predict.merge_threshold && !instances)
    refuse("predict.merge_threshold is for a model of instances, and this one has classes. Leave it out.");
  const LargestComponent largest = config.predict.largest_component;
  if (instances && (largest == LargestComponent::each || largest == LargestComponent::foreground))
    refuse("--largest-component is for a model of classes. To drop small objects, give --min-size.");
  const bool shapes_tiles =
      config.predict.patch != Int3{} || config.predict.overlap != PredictConfig().overlap;
  if (config.predict.mode == PredictMode::exact && shapes_tiles)
    refuse("--overlap and predict.patch have no effect in exact mode. Leave them out, or use --mode tiles.");
}

/// One call of `predict`. Its lists have an entry per case.
struct Batch {
  const Group& world;
  const std::vector<infer::Member>& members;
  std::vector<data::CaseFiles> cases;
  std::string recipe;
  std::string selection;  // Stands for the options. Empty without any.
  const infer::Destination& folder;
  std::vector<std::string> origins = std::vector<std::string>(cases.size());  // Empty if it is finished.
  std::vector<std::string> problems = origins;
  std::vector<std::string> warnings = origins;  // That the root has not printed yet.
  std::vector<std::string> doubts = origins;    // The same for those about the input, each ended by a zero.
  data::Warnings doubts_heard;

  /// The first of a kind is printed at once, and the others together at the end.
  void voice_doubts(size_t index) {
    for (const std::string& doubt : io::split(std::exchange(doubts[index], ""), {"\0", 1})) {
      if (doubts_heard.add(cases[index].images[0].string(), doubt)) warn("{}", doubt);
    }
  }

  void find_unfinished() {
    for (size_t i = world.rank(); i < cases.size(); i += world.size()) {
      try {
        if (!cases[i].problem.empty()) throw InputError(cases[i].problem);
        folder.check_name(cases[i]);
        const std::string origin =
            recipe + io::identity_of(cases[i].images) + beside_the_voxels(cases[i]) + selection;
        if (!folder.holds(cases[i], origin)) origins[i] = origin;
      } catch (const InputError& error) {
        problems[i] = error.what();
      }
    }
    share(world, origins);
  }

  void outdate_earlier_results() {
    for (size_t i = world.rank(); i < cases.size(); i += world.size()) {
      stop_if_requested();
      if (origins[i].empty() && problems[i].empty()) {
        folder.remove_draft(cases[i]);  // A kill may have come just after the result.
        continue;
      }
      // An input that cannot be read may well be unchanged, so then only the recipe counts.
      folder.outdate(cases[i], origins[i].empty() ? recipe : origins[i]);
    }
    world.barrier();
  }

  void note(size_t index, const infer::CasePrediction::Remarks& remarks) {
    for (const std::string& doubt : remarks.on_input) doubts[index] += doubt + '\0';
    if (world.is_root()) voice_doubts(index);
    warnings[index] = join(remarks.on_files, "\nwarning: ");
    if (world.is_root() && !warnings[index].empty()) warn("{}", std::exchange(warnings[index], ""));
  }

  void predict(const infer::CasePrediction& prediction, const std::vector<size_t>& indices) {
    const infer::Segmenter& segmenter = prediction.segmenter;
    const int64_t count = std::ssize(indices);
    // With one case for each crew, cases would show no progress.
    const bool counts_within = count <= segmenter.crews();
    std::optional<Progress> progress;
    for (int64_t k = 0; k < count; ++k) {
      if (!segmenter.takes(k)) continue;
      const size_t i = indices[k];
      int64_t shown = -1;
      const auto show = [&](const infer::Segmenter::Status& status) {
        if (!progress) {
          announce(segmenter, members[0], status.plan);
          progress.emplace(counts_within ? status.unit : "case", counts_within ? status.total : count,
                           counts_within ? status.done : 0);
          shown = status.done;
        }
        if (std::exchange(shown, status.done) == status.done) return;
        if (counts_within) progress->update(status.done, cases[i].name);
        if (counts_within || k == 0) return;
        progress->update(k,
                         fmt::format("{}, {} {}/{}", cases[i].name, status.unit, status.done, status.total));
      };
      try {
        const infer::CasePrediction::Remarks remarks = prediction.run(cases[i], origins[i], show);
        if (segmenter.crew().is_root()) note(i, remarks);
      } catch (const InputError& error) {
        if (segmenter.crew().is_root()) problems[i] = error.what();
      }
    }
    if (progress && !counts_within) progress->update(count);
  }

  std::vector<CaseOutcome> outcomes() {
    share(world, problems);
    share(world, warnings);
    share(world, doubts);
    for (size_t i = 0; i < cases.size(); ++i) voice_doubts(i);
    for (const std::string& line : doubts_heard.repeats()) warn("{}", line);
    std::vector<CaseOutcome> all;
    for (size_t i = 0; i < cases.size(); ++i) {
      if (world.is_root() && !problems[i].empty()) warnings[i] = folder.withdraw(cases[i]);
      if (!warnings[i].empty()) warn("{}", warnings[i]);
      const Outcome done = origins[i].empty() ? Outcome::skipped : Outcome::predicted;
      all.push_back({cases[i].name, folder.files_of(cases[i])[0],
                     problems[i].empty() ? done : Outcome::failed, problems[i]});
    }
    return all;
  }
};

}  // namespace

struct Predictor::State {
  Runtime& runtime;
  Config config;
  MemoryScope scope;
  std::deque<nn::Model> models;
  std::vector<infer::Member> members;
  std::optional<infer::Segmenter> resident;  // For arrays.
  std::string resident_for;
};

Predictor::Predictor(Runtime& runtime, Config config, const std::vector<fs::path>& models, MemoryScope scope)
    : state_(new State{runtime, as_asked(std::move(config)), scope}) {
  std::optional<DType>& precision = state_->config.hardware.precision;
  if (!precision) precision = runtime.world.all_gather_value(runtime.device->info().fastest_type)[0];
  std::vector<const nn::Model*> loaded;
  for (const fs::path& path : models) loaded.push_back(&state_->models.emplace_back(nn::load_model(path)));
  state_->members = infer::make_members(loaded, state_->config);
  require_settings_to_matter(state_->config, state_->members);
}

Predictor::~Predictor() = default;

ModelInterface Predictor::model_interface() const {
  const nn::Model& first = state_->models[0];
  return {first.channels, first.labels.names, first.labels.values};
}

std::vector<CaseOutcome> Predictor::predict(const fs::path& input, const fs::path& out,
                                            const std::string& format) {
  return predict(input, out, PredictOptions{format});
}

std::vector<CaseOutcome> Predictor::predict(const fs::path& given_input, const fs::path& given_out,
                                            const PredictOptions& given) {
  const fs::path input = io::without_secrets(given_input);
  const fs::path out = io::without_secrets(given_out);
  const PredictOptions options{given.format, given.region, io::without_secrets(given.mask)};
  io::forget_metadata();
  state_->resident.reset();
  const Config& config = state_->config;
  const nn::Model& model = state_->models[0];
  const std::optional<data::TrainedOn>& trained_on = state_->members[0].preprocessing.trained_on;
  data::Warnings listing;
  const std::vector<data::CaseFiles> cases = data::find_inputs(
      input, {model.channels, config.data.image_key, trained_on ? trained_on->image_key : ""}, listing);
  for (const std::string& line : listing.lines()) warn("{}", line);
  if (!out.empty() && fs::is_directory(input) && resolved(out) == resolved(input))
    refuse("--out {} holds the inputs, and results would be mistaken for them. Choose another folder.",
           out.string());
  const Group& world = state_->runtime.world;
  const std::string recipe = infer::digest_of_recipe(state_->members, config);
  const std::string selection = digest_of_options(options, world);
  std::unique_ptr<infer::Destination> folder;
  if (io::is_url(out)) {
    folder = std::make_unique<infer::OutputBucket>(out, model, config.predict, cases, options.format);
  } else {
    folder = std::make_unique<infer::OutputFolder>(out, model, config.predict, cases, recipe, world,
                                                   options.format, options.mask);
  }
  Batch batch{world, state_->members, cases, recipe, selection, *folder};
  batch.find_unfinished();

  std::vector<size_t> indices;
  std::vector<data::CaseFiles> unfinished;
  for (size_t i = 0; i < cases.size(); ++i) {
    if (batch.origins[i].empty()) continue;
    indices.push_back(i);
    unfinished.push_back(cases[i]);
  }
  infer::Segmenter segmenter(state_->runtime, config, state_->members, unfinished, state_->scope,
                             options.mask);
  if (!indices.empty() && !io::is_url(out)) make_folder(out);
  announce_filter(state_->members, config.predict);
  batch.outdate_earlier_results();
  if (options.region && segmenter.filters())
    inform(
        "The largest component is that of the whole volume, so all of it is predicted, and then cut to the "
        "region.");
  if (options.region && infer::finds_objects(model, config.predict))
    inform("Objects are found and measured within the region, so those that cross its faces are cut.");
  batch.predict({segmenter, *folder, model, config.predict, options}, indices);
  return batch.outcomes();
}

ArrayPrediction Predictor::predict(const Array& image) {
  const io::HeldArray held(image, "image");
  const data::CaseFiles files{"image", {held.path()}};
  // How many ranks share a tile depends on the volume.
  const std::string grid =
      state_->runtime.world.size() == 1 ? "" : pack(image.shape) + pack(image.spacing.value_or(Double3{}));
  if (std::exchange(state_->resident_for, grid) != grid || !state_->resident)
    state_->resident.emplace(state_->runtime, state_->config, state_->members, std::vector{files},
                             state_->scope);
  return infer::predict_into_arrays(*state_->resident, state_->config.predict, files);
}

}  // namespace shardseg
