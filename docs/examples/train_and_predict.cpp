// Trains a small network on a data set, and segments the data set's images with it.
//
//   mpirun -np 2 train_and_predict DATASET FOLDER

#include <shardseg/error.h>
#include <shardseg/predictor.h>
#include <shardseg/trainer.h>

#include <iostream>

namespace {

void train_and_predict(const std::filesystem::path& dataset, const std::filesystem::path& folder,
                       const shardseg::Group& world) {
  shardseg::Config config;
  config.set("model.widths=[8,16]");
  config.train.steps = 20;
  const shardseg::TrainResult result =
      shardseg::train(config, {.data = dataset, .out = folder / "run", .overwrite = true}, world);
  if (world.is_root() && result.dice) std::cout << "validation Dice " << *result.dice << "\n";

  config.set("predict.memory=1G");
  shardseg::Runtime runtime = shardseg::open_runtime(config, world);
  shardseg::Predictor predictor(runtime, config, {folder / "run"});
  for (const shardseg::CaseOutcome& outcome :
       predictor.predict(dataset / "imagesTr", folder / "predictions")) {
    if (outcome.state == shardseg::CaseOutcome::State::failed) throw shardseg::InputError(outcome.problem);
    if (world.is_root()) std::cout << outcome.name << " is in " << outcome.output << "\n";
  }
}

}  // namespace

int main(int argc, char** argv) {
  const shardseg::Job job;
  if (argc != 3) shardseg::Job::fail(2, "Usage: train_and_predict DATASET FOLDER");
  try {
    train_and_predict(argv[1], argv[2], job.world());
  } catch (const std::exception& error) {
    shardseg::Job::fail(1, error.what());  // Ends the other ranks too.
  }
}
