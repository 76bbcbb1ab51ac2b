// Plays an agent that writes anything into its channel. Nothing may come out but samples.
//
// An input is a list of changes to a lane of good records, three bytes each: a place and a value.

#include "../support/made_channel.h"

namespace truestack {
namespace {

void read_changed_lane(std::span<const uint8_t> changes) {
  static MadeChannel made;
  made.header().lanes = {};
  std::string capture(offsetof(ts_capture, stack) + 64, '\0');
  capture[0] = TS_CAPTURE;
  for (const std::string& record : {MadeChannel::code(), capture, MadeChannel::event(0)})
    made.write(0, record);
  const std::span<char> lane =
      made.bytes().subspan(sizeof(timer::Header), made.header().lanes[0].written);
  for (; changes.size() >= 3; changes = changes.subspan(3))
    lane[(changes[0] << 8U | changes[1]) % lane.size()] = static_cast<char>(changes[2]);
  if (changes.size() == 2) made.header().lanes[0].written = changes[0] << 8U | changes[1];

  UnreadableMemory memory;
  static const Layout layout = make_layout({made.header().version});
  AgentChannel(made.bytes(), false).drain(layout, memory, [](const OwnSample& sample) {
    for (const ThreadStack& stack : sample.reading.stacks) {
      visit_shown(
          stack, false, [](const PythonFrame& frame) { frame.code->code.line_at(frame.unit); },
          [](std::string_view) {});
    }
  });
}

}  // namespace
}  // namespace truestack

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  truestack::read_changed_lane({data, size});
  return 0;
}
