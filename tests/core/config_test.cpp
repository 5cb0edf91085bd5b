#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/config/asked.h"
#include "core/files.h"
#include "core/table.h"
#include "core/text.h"
#include "shardseg/config.h"
#include "tests/support/environment.h"

namespace shardseg::test {
namespace {

using testing::HasSubstr;

std::string refusal_of(const std::string& json) {
  return refusal([&] { Config().merge(json, "my.json"); });
}

TEST(Config, RoundTripsThroughItsJson) {
  const Config config = Config::load(
      "", {"model.widths=[8,16]", "optimizer.lr=auto", "precision=fp16", "model.init=a b.safetensors",
           R"(train.loss_scale={"initial":8})", "loss.class_weights=[1,0.5]"});
  EXPECT_EQ(config.model.init, "a b.safetensors");
  EXPECT_EQ(config.train.loss_scale.initial, 8);
  EXPECT_TRUE(config.optimizer.auto_lr && config.is_given("model.widths") && !config.is_given("data.patch"));
  Config copy;
  copy.merge(config.to_json(), "copy");
  EXPECT_EQ(copy.to_json(), config.to_json());
}

TEST(Config, ReadsFilesAsPeopleSaveThem) {
  const std::string plain = R"({"train": {"steps": 7}})";
  std::string utf16 = "\xff\xfe";
  for (const char letter : plain) utf16 += {letter, '\0'};
  for (const std::string& text : std::vector<std::string>{
           "\xef\xbb\xbf" + plain, utf16, "// caf\xe9, \"x\r\n{\"train\": {\"steps\": 7.0, /* , */ },\r\n}",
           R"({"train.steps": 0.7e1})"}) {
    Config config;
    config.merge(text, "my.json");
    EXPECT_EQ(config.train.steps, 7);
  }
  EXPECT_EQ(Config::load("", {R"(model.init="a,]")"}).model.init, "a,]");
}

TEST(Config, RefusalsNameTheCauseAndTheRemedy) {
  EXPECT_THAT(refusal_of(R"({"optimiser": {}})"), HasSubstr("Did you mean 'optimizer'"));
  EXPECT_THAT(refusal_of(R"({"train": {"lr": 1}})"), HasSubstr("Did you mean 'optimizer.lr'"));
  EXPECT_THAT(refusal_of(R"({"train": {"steps": 1.5}})"), HasSubstr("train.steps must be a whole number"));
  EXPECT_THAT(refusal_of(R"({"model": {"norm": "layer"}})"), HasSubstr("one of batch, instance, group"));
  EXPECT_THAT(refusal_of(R"({"data": {"patch": [8, 8]}})"), HasSubstr("three whole numbers"));
  EXPECT_THAT(refusal_of(R"({"train": {}, "train": {}})"), HasSubstr("twice"));
  EXPECT_THAT(refusal_of("{\n\"train\" {}}"), HasSubstr("line 2"));
  EXPECT_THAT(refusal_of("[]"), HasSubstr("must be an object"));
  EXPECT_THAT(refusal_of(R"({"version": 2})"), HasSubstr("Upgrade"));
  EXPECT_THAT(refusal_of(std::string(5000, '[')), HasSubstr("nested too deeply"));
  EXPECT_THAT(refusal([] { Config().set("train.steps"); }), HasSubstr("key=value"));
  EXPECT_THAT(refusal([] { Config::load("absent.json"); }), HasSubstr("absent.json"));
}

TEST(Config, AKeyForAStringTakesAnyWord) {
  for (const std::string word : {"[a-z]+", "{x}", "2024", "true", "null", "[1]", "\"a\"b", "caf\xe9", ""})
    EXPECT_EQ(Config::load("", {"data.patient=" + word}).data.patient, word);
  EXPECT_THAT(refusal([] { Config().set("model.freeze=[encoder]"); }), HasSubstr("Single quotes"));
}

TEST(Config, AGraphIsReadAtOnceFromBesideTheConfig) {
  const ScratchFolder folder;
  write_file(folder / "net.json", "{\"layers\": [1, 2], // why\n}");
  write_file(folder / "config.json", R"({"model": {"graph": "net.json"}})");
  const Config config = Config::load(folder / "config.json");
  EXPECT_EQ(config.model.graph, R"({"layers":[1,2]})");
  EXPECT_EQ(Config::load("", {"model.graph=" + (folder / "net.json").string()}).to_json(), config.to_json());
  EXPECT_EQ(Config::load(folder / "config.json", {"model.graph=null"}).to_json(), Config().to_json());

  fs::remove(folder / "net.json");
  Config copy;
  copy.merge(config.to_json(), "copy");
  EXPECT_EQ(copy.model.graph, config.model.graph);
  EXPECT_THAT(refusal([&] { Config::load(folder / "config.json"); }), HasSubstr("model.graph names a file"));
  EXPECT_THAT(refusal_of(R"({"model": {"graph": [1]}})"), HasSubstr("must be an object"));
}

TEST(Config, AssignedFieldsCountAsGiven) {
  EXPECT_TRUE(as_asked(Config()).given.empty());
  Config config = Config::load("", {"data.batch=5", "data.batch=auto", "train.recompute=false"});
  config.train.steps = 20;
  config.optimizer.kind = OptimizerKind::sgd;
  config.data.augment.mirror = {true, false, false};
  const Config asked = as_asked(config);
  EXPECT_THAT(asked.given, testing::ElementsAre("data.augment.mirror", "optimizer.kind", "train.recompute",
                                                "train.steps"));
  EXPECT_EQ(asked.to_json(), config.to_json());
  config.data.batch = 0;
  EXPECT_THAT(refusal([&] { as_asked(config); }), HasSubstr("data.batch must be a whole number from 1"));
}

TEST(Text, SizesArePowersOf1024) {
  EXPECT_EQ(parse_bytes("2G"), 2ULL << 30);
  EXPECT_EQ(parse_bytes("1.5 MiB"), 3ULL << 19);
  for (const char* bad : {"", "G", "-1G", "2X", "nan", "1e30"})
    EXPECT_THAT(refusal([&] { parse_bytes(bad); }), HasSubstr("not a size"));
}

TEST(Text, UsersTextStaysText) {
  EXPECT_EQ(shell_word("a b'$(c)"), R"x('a b'\''$(c)')x");
  EXPECT_EQ(printable("\033[2J"), "\\u001b[2J");
}

TEST(Text, TablesAlignByTheWidthOnScreen) {
  EXPECT_EQ(format_table({{"e\u0301", "1"}, {"\u809d", "2"}, {"\xff", "3"}, {"abc", "4"}}),
            "e\u0301    1\n\u809d   2\n\xff    3\nabc  4");
}

TEST(Files, APendingPathLeavesNothingUnlessCommitted) {
  const ScratchFolder folder;
  write_file(folder / "a", "old");
  {
    const PendingPath pending(folder / "a");
    append_file(pending.path(), "new");
  }
  EXPECT_EQ(read_file(folder / "a"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace shardseg::test
