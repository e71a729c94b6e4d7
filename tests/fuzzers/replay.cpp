// Runs the fuzzers' seeds, and the inputs with which they once found a fault, in an ordinary build.

#include <gtest/gtest.h>

#include <filesystem>

#include "formats/files.h"
#include "parsers.h"

namespace frit::fuzzers {
namespace {

TEST(Fuzzers, SeedsAreAcceptedAndFindingsAreHarmless) {
  for (const Parser& parser : kParsers) {
    int seeds = 0;
    for (const auto& file :
         std::filesystem::directory_iterator(std::filesystem::path(FRIT_INPUTS) / parser.name)) {
      SCOPED_TRACE(file.path());
      const bool is_refused = file.path().filename().string().starts_with("refused_");
      EXPECT_EQ(parser.feed(formats::read_file(file.path())), !is_refused);
      seeds += is_refused ? 0 : 1;
    }
    EXPECT_GT(seeds, 0) << parser.name;
  }
}

}  // namespace
}  // namespace frit::fuzzers
