#include "driver/code_cache.h"

#include <gtest/gtest.h>

#include "frit/error.h"
#include "frit/runtime.h"

namespace frit::test {
namespace {

/// The "code" of a key is a copy of it.
std::shared_ptr<const std::string> code_for(const std::string& key, Device device = {}) {
  const driver::Recipe recipe{
      [&](std::size_t /*unit*/) { return key; },
      [](std::size_t /*unit*/, const std::string& image) { return std::make_shared<std::string>(image); }};
  return driver::find_or_compile<std::string>(device, {key}, recipe)[0];
}

TEST(CodeCache, FreesWhatWasUsedLongestAgo) {
  const std::weak_ptr forgotten = code_for("forgotten");
  const std::weak_ptr favourite = code_for("favourite");
  for (int i = 0; i < 3000; ++i) {
    EXPECT_EQ(*code_for(std::to_string(i)), std::to_string(i));
    EXPECT_EQ(code_for("favourite"), favourite.lock());
  }
  EXPECT_TRUE(forgotten.expired());
  EXPECT_EQ(cache_info().kernels, 1024);
}

TEST(CodeCache, LoadsAKeyOnceForEachDevice) {
  EXPECT_EQ(code_for("key", Device::cuda(1)), code_for("key", Device::cuda(1)));
  EXPECT_NE(code_for("key", Device::cuda(1)), code_for("key", Device::cuda(0)));
}

TEST(CodeCache, KeepsNothingOfAFailure) {
  const driver::Recipe failing{[](std::size_t /*unit*/) -> std::string { throw MemoryError("none"); }, {}};
  EXPECT_THROW(static_cast<void>(driver::find_or_compile_any({}, {"a", "b", "c"}, failing)), MemoryError);
  EXPECT_EQ(*code_for("b"), "b");
}

}  // namespace
}  // namespace frit::test
