#include <gtest/gtest.h>

#include "formats/counter/image.h"
#include "formats/counter/process.h"

namespace truestack {
namespace {

using namespace std::string_literals;

template <typename Record>
std::string bytes_of(Record record, std::string tail = "") {
  while ((sizeof record + tail.size()) % image::kAlignment != 0) tail += '\0';
  record.prefix = {Record::kKind, static_cast<uint32_t>(sizeof record + tail.size())};
  return std::string(reinterpret_cast<const char*>(&record), sizeof record) + tail;
}

// Of a process with the functions f1 to f3, and these calls in progress.
CountedProcess process_with(image::Place last, const std::vector<image::Edge>& calls) {
  std::string bytes =
      bytes_of(image::Header{.pid = 7, .command_size = 10, .folder_size = 4, .last_place = last},
               "python\0a b/srv"s);
  for (uint32_t id = 1; id <= 3; ++id) {
    bytes += bytes_of(image::Function{.id = id, .name_size = 2, .file_size = 6},
                      "f" + std::to_string(id) + "app.py");
  }
  for (image::Edge edge : calls) {
    edge.is_open = 1;
    bytes += bytes_of(edge);
  }
  Input input = Input::from_bytes(bytes);
  return read_counted_process(input);
}

TEST(CountedProcess, SaysWhatRanWhere) {
  const CountedProcess process = process_with({}, {});
  EXPECT_EQ(process.pid, 7);
  EXPECT_EQ(process.command, "python 'a b'");
  EXPECT_EQ(process.working_folder, "/srv");
  EXPECT_EQ(process.files, std::set{CountedFile{"app.py"}});
  EXPECT_EQ(process.last_seen, "");
}

TEST(CountedProcess, IsLastSeenInItsInnermostOpenFunction) {
  const std::vector<image::Edge> calls{{.callee = 1}, {.caller = 1, .callee = 2}};
  EXPECT_EQ(process_with({2, 12}, calls).last_seen, "f2 (app.py:12)");
  EXPECT_EQ(process_with({3, 12}, calls).last_seen, "f2 (app.py)");  // f3 has returned
  EXPECT_EQ(process_with({1, 12}, calls).last_seen, "f2 (app.py)");  // f2 has only begun
}

TEST(CountedProcess, IsLastSeenInARecursion) {
  const std::vector<image::Edge> calls{
      {.callee = 1}, {.caller = 1, .callee = 2}, {.caller = 2, .callee = 1}};
  EXPECT_EQ(process_with({1, 5}, calls).last_seen, "f1 (app.py:5)");
}

TEST(CountedProcess, IsLastSeenInTheThreadThatRanLast) {
  const std::vector<image::Edge> calls{{.callee = 1, .clock = 1}, {.callee = 3, .clock = 2}};
  EXPECT_EQ(process_with({3, 9}, calls).last_seen, "f3 (app.py:9)");
}

}  // namespace
}  // namespace truestack
