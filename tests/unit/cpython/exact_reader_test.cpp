#include "cpython/outside/exact_reader.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace truestack {
namespace {

using testing::ElementsAre;

// One thread of a CPython 3.13, made by hand. Functions are told apart by their first lines.
class StillThread : public testing::Test, public Memory {
 protected:
  static constexpr Address kStart{0x100000};
  static constexpr uint32_t kFrameSlots = 16;

  StillThread() {
    set(code_type + layout.type_name, allocate("code"));
    set(text_type + layout.type_flags, uint64_t{3} << 27U);  // passes for both str and bytes
    set(text + layout.object_type, text_type);
    set(text + layout.string_state, layout.string_kind_bit | layout.string_compact_bit);
    set(thread.address + layout.thread_interpreter, thread.interpreter.address);
    set(thread.address + layout.thread_handled, own_handler);
    set(thread.address + layout.thread_chunk, chunk);
    set(thread.address + layout.thread_chunk_top, chunk_top);
    set(chunk + layout.chunk_size, kPageBytes);
  }

  void read_all(std::span<Transfer> transfers) override {
    ++calls;
    for (Transfer& each : transfers) {
      each.done = Range{kStart, bytes.size()}.contains(each.from);
      if (each.done) std::memcpy(each.to, &bytes[each.from.start - kStart], each.from.size);
    }
  }

  Address allocate(std::string_view content = "") {
    const Address page = kStart + bytes.size();
    bytes.append(content).append(kPageBytes - content.size(), '\0');
    return page;
  }

  Address allocate_interpreter() {
    const Address start = allocate();
    while (kStart + bytes.size() <= start + layout.interpreter_executors) allocate();
    return start;
  }

  template <typename T>
  void set(Address at, T value) {
    std::memcpy(&bytes.at(at - kStart), &value, sizeof value);
  }

  Address make_code(Address code, int32_t line, uint64_t units = 10) {
    set(code, uint64_t{1});
    set(code + layout.object_type, code_type);
    set(code + layout.object_size, units);
    for (const int32_t field : {layout.code_name, layout.code_file, layout.code_lines})
      set(code + field, text);
    set(code + layout.code_first_line, line);
    set(code + layout.code_version, line);
    set(code + layout.code_frame_slots, kFrameSlots);
    return code;
  }

  Address link(Address frame, Address code, int32_t owner) {
    set(frame + layout.frame_code, code);
    set(frame + layout.frame_position, code + layout.code_instructions);
    set(frame + layout.frame_owner, static_cast<uint8_t>(owner));
    set(frame + layout.frame_previous, std::exchange(top, frame));
    set(thread.address + layout.thread_frame, frame);
    return frame;
  }

  Address call(Address code) {
    const Address frame = std::exchange(chunk_top, chunk_top + kFrameSlots * kPointerSize);
    set(thread.address + layout.thread_chunk_top, chunk_top);
    return link(frame, code, layout.owned_by_thread);
  }

  Address call(int32_t line) { return call(make_code(allocate(), line)); }

  Address resume_generator(int32_t line) {
    const Address handler = allocate();
    set(handler + layout.handled_previous, pointer(thread.address + layout.thread_handled));
    set(thread.address + layout.thread_handled, handler);
    return link(handler + layout.handled_to_frame, make_code(allocate(), line),
                layout.owned_by_generator);
  }

  std::vector<int32_t> read_lines() {
    calls = 0;
    codes.begin_sample();
    reader.read(thread, footprint, stack);
    reader.verify_old_code(stack);
    std::vector<int32_t> lines;
    lines.reserve(stack.frames.size());
    for (const PythonFrame& frame : stack.frames) lines.push_back(frame.code->header.first_line);
    return lines;
  }

  std::string bytes;
  size_t calls = 0;
  Layout layout = make_layout({0x030D00F0});
  Address code_type = allocate(), text_type = allocate(), text = allocate(), chunk = allocate();
  PythonThread thread{.address = allocate(),
                      .interpreter = {allocate_interpreter(), 0, allocate(), allocate()}};
  Address own_handler = thread.address + layout.thread_outermost_handled;
  Address chunk_top = chunk + layout.chunk_data + kPointerSize;
  Address top{};

  Objects objects{layout, *this};
  CodeCache codes{layout, *this, objects};
  ExactReader reader{layout, *this, objects, codes};
  Footprint footprint;
  ThreadStack stack;
};

TEST_F(StillThread, IsReadAgainWithOneCallForItsFramesAndOneForTheirCode) {
  call(1);
  resume_generator(2);
  resume_generator(3);
  call(4);
  read_lines();
  EXPECT_THAT(read_lines(), ElementsAre(1, 2, 3, 4));
  EXPECT_FALSE(stack.is_unsure);
  EXPECT_EQ(stack.handles_exception, false);
  EXPECT_EQ(calls, 2);
  for (const Range& extra : footprint.extras) EXPECT_GT(extra.start, thread.interpreter.collector);
}

TEST_F(StillThread, InTheMiddleOfAYieldHasTheStackWithoutThatGenerator) {
  call(1);
  resume_generator(2);
  set(resume_generator(3) + layout.frame_previous, Address::Null);
  EXPECT_THAT(read_lines(), ElementsAre(1, 2));
  EXPECT_FALSE(stack.is_unsure);
}

TEST_F(StillThread, WithAHalfMadeLinkHasOnlyTheFramesThatAreSure) {
  call(1);
  call(2);
  const Address newest = call(3);
  for (const Address wrong : {Address::Null, newest, Address{8}}) {
    set(newest + layout.frame_previous, wrong);
    EXPECT_THAT(read_lines(), ElementsAre(1, 2));
    EXPECT_TRUE(stack.is_unsure);
  }
}

TEST_F(StillThread, IsNotNamedAfterDeadCodeThatHadTheSameAddress) {
  const std::array addresses{allocate(), allocate(), allocate()};
  std::vector<Address> frames;
  frames.reserve(addresses.size());
  for (const Address code : addresses) frames.push_back(call(make_code(code, 1)));
  EXPECT_THAT(read_lines(), ElementsAre(1, 1, 1));

  // The outer two stand where their predecessors had no instruction.
  for (int i = 0; i < 3; ++i) make_code(addresses.at(i), 2 + i, 100);
  for (int i = 0; i < 2; ++i)
    set(frames[i] + layout.frame_position, addresses.at(i) + layout.code_instructions + 100);
  EXPECT_THAT(read_lines(), ElementsAre(2, 3, 4));
  EXPECT_FALSE(stack.is_unsure);
}

TEST_F(StillThread, HandlesAnExceptionFarBelowItsGenerators) {
  call(1);
  set(own_handler + layout.handled_value, text);
  for (int i = 0; i < 500; ++i) resume_generator(2);
  EXPECT_EQ(read_lines().size(), 501);
  EXPECT_EQ(stack.handles_exception, true);
}

}  // namespace
}  // namespace truestack
