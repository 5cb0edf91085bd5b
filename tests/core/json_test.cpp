#include "core/json.h"

#include <gtest/gtest.h>

#include "core/random.h"

namespace shardseg {
namespace {

TEST(Json, AnyBytesComeBack) {
  const std::string alphabet("a\\u\"0\0\x7f\x80\xa9\xb3\xc3\xe9\xed\xf0\x9f\xff", 16);
  for (int64_t round = 0; round < 2000; ++round) {
    std::string bytes;
    for (int64_t i = 0; i < round % 9; ++i) bytes += alphabet[Random(round).bits(i) % alphabet.size()];
    const Json value{{bytes, Json::array({bytes, 1.5})}, {"other", round % 2 == 0 ? "\xe9" : ""}};
    EXPECT_EQ(parse_json(dump_json(value), "The test"), value);
  }
}

TEST(Json, StrayBytesAreSpeltAsPythonDoes) {
  EXPECT_EQ(dump_json("caf\xe9 caf\xc3\xa9"), "\"caf\\udce9 caf\xc3\xa9\"");
  // The second half of this pair looks like a stray byte.
  EXPECT_EQ(parse_json(R"("\ud83d\udce9")", "The test"), "\xf0\x9f\x93\xa9");
}

}  // namespace
}  // namespace shardseg
