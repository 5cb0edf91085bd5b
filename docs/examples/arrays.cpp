// Trains on a volume in memory, and predicts one into memory.
//
//   mpirun -np 2 arrays RUN

#include <shardseg/predictor.h>
#include <shardseg/trainer.h>

#include <iostream>

namespace {

constexpr shardseg::Int3 kShape{16, 16, 16};

void train_and_predict(const char* run, const shardseg::Group& world) {
  std::vector<float> image;
  std::vector<uint8_t> truth;
  for (int i = 0; i < 16 * 16 * 16; ++i) {
    truth.push_back(i % 16 > 9 && i / 256 > 4 ? 1 : 0);
    image.push_back(static_cast<float>(100 + 50 * truth.back() + i % 7));
  }
  const shardseg::Array volume = shardseg::Array::of(image.data(), kShape);

  shardseg::Config config;
  for (const char* key : {"model.widths=[8,16]", "train.steps=60", "data.validation=0"}) config.set(key);
  shardseg::TrainOptions options{.out = run, .overwrite = true};
  options.arrays = {{"block", volume, shardseg::Array::of(truth.data(), kShape)}};
  shardseg::Metrics last;
  options.on_step = [&](const shardseg::Metrics& line) { last = line; };
  shardseg::train(config, options, world);

  shardseg::Runtime runtime = shardseg::open_runtime(config, world);
  shardseg::Predictor predictor(runtime, config, {run});
  const shardseg::Array found = predictor.predict(volume).labels;
  std::vector<uint8_t> labels(truth.size());  // found.type is "uint8" for labels up to 255.
  found.read(shardseg::Box::of_size(kShape), 0, labels.data());

  size_t wrong = 0;
  for (size_t i = 0; i < labels.size(); ++i) wrong += labels[i] != truth[i] ? 1 : 0;
  if (!world.is_root()) return;
  std::cout << "step " << last["step"] << ", loss " << last["loss"] << ", " << wrong << " of "
            << labels.size() << " voxels are wrong\n";
}

}  // namespace

int main(int argc, char** argv) {
  shardseg::Job job;
  if (argc != 2) shardseg::Job::fail(2, "Usage: arrays RUN");
  try {
    job.together([&] { train_and_predict(argv[1], job.world()); });
  } catch (const std::exception& error) {
    if (job.world().is_root()) std::cerr << error.what() << "\n";  // Every rank has the same error.
    return 1;
  }
}
