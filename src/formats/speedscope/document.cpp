#include "formats/speedscope/document.h"

// Its stack adds to a null pointer while it is empty, which clang's sanitizer would stop at.
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#endif
#include <rapidjson/reader.h>
#ifdef __clang__
#pragma clang attribute pop
#endif

#include <charconv>
#include <cmath>

#include "base/out_of_memory.h"
#include "base/text.h"
#include "formats/common/naming.h"
#include "formats/common/units.h"
#include "formats/io/limits.h"
#include "formats/io/lines.h"

namespace truestack::speedscope {
namespace {

// RapidJSON calls these methods by its own names, and none is virtual.
// NOLINTBEGIN(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)

// RapidJSON would go on with a null pointer where memory runs out.
struct Allocator : rapidjson::CrtAllocator {
  void* Realloc(void* block, size_t old_size, size_t size) {
    void* moved = CrtAllocator::Realloc(block, old_size, size);
    if (moved == nullptr && size != 0) throw OutOfMemory();
    return moved;
  }
};

// Throws Malformed at the end, so that a number that was cut short is not taken for a whole one.
struct Stream {
  using Ch = char;

  char Peek() {
    if (rest.empty()) refill();
    return rest.front();
  }
  char Take() {
    const char next = Peek();
    rest.remove_prefix(1);
    kLineLimit.check(++token_bytes, input.name());
    return next;
  }

  [[gnu::noinline]] void refill() {
    rest = input.take(input.peek_some().size());
    if (rest.empty()) throw Malformed(true);
  }

  // These are only for messages and for parsing in place, which we don't use.
  static size_t Tell() { return 0; }
  static char* PutBegin() { return nullptr; }
  static void Put(char /*byte*/) {}
  static size_t PutEnd(char* /*begin*/) { return 0; }

  Input& input;
  std::string_view rest;
  uint64_t token_bytes = 0;  // since the last value
};

class Handler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
 public:
  Handler(Stream& stream, Document& document)
      : stream_(stream), name_(stream.input.name()), document_(document) {}

  bool Default() { return accept(); }
  bool StartObject() { return open(); }
  bool StartArray() { return open(); }
  bool EndObject(size_t /*members*/) { return close(); }
  bool EndArray(size_t /*items*/) { return close(); }

  bool RawNumber(const char* digits, size_t size, bool /*copy*/) {
    double value = 0;
    expect(std::from_chars(digits, digits + size, value).ec == std::errc());
    return number(value);
  }

  bool Key(const char* bytes, size_t size, bool /*copy*/) {
    key_.assign(bytes, size);
    return accept();
  }

  bool String(const char* bytes, size_t size, bool /*copy*/) {
    const std::string text = valid_utf8({bytes, size});
    if (text != std::string_view(bytes, size) && !std::exchange(is_malformed_, true))
      stream_.input.warnings.push_back(not_utf8(name_));
    const Place place = here();
    if (place == Place::Top && key_ == "exporter") document_.exporter = text;
    if (place == Place::Frame && key_ == "name") frame_.name = text;
    if (place == Place::Frame && key_ == "file") frame_.file = text;
    if (place == Place::Profile && key_ == "name") timeline().name = text;
    if (place == Place::Profile && key_ == "unit") timeline().unit = text;
    if (place == Place::Event && key_ == "type") event_.opens = text == "O";
    expect(place != Place::Sample && place != Place::Weights);
    kWholeFileLimit.check(held_bytes_ += place == Place::Event ? 0 : text.size(), name_);
    return accept();
  }

  // NOLINTEND(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)

 private:
  enum class Place : uint8_t {
    Outside,
    Top,
    Shared,
    Frames,
    Frame,
    Profiles,
    Profile,
    Samples,
    Sample,
    Weights,
    Events,
    Event,
    Other
  };

  struct Event {
    bool opens = false;
    FrameId frame{};
    double at = 0;
  };

  Place here() const { return places_.empty() ? Place::Outside : places_.back(); }
  Document::Timeline& timeline() { return document_.timelines.back(); }

  bool accept() {
    stream_.token_bytes = 0;
    return true;
  }

  Place inner_place() const {
    switch (here()) {
      case Place::Outside:
        return Place::Top;
      case Place::Top:
        if (key_ == "shared") return Place::Shared;
        return key_ == "profiles" ? Place::Profiles : Place::Other;
      case Place::Shared:
        return key_ == "frames" ? Place::Frames : Place::Other;
      case Place::Frames:
        return Place::Frame;
      case Place::Profiles:
        return Place::Profile;
      case Place::Profile:
        if (key_ == "samples") return Place::Samples;
        if (key_ == "weights") return Place::Weights;
        return key_ == "events" ? Place::Events : Place::Other;
      case Place::Samples:
        return Place::Sample;
      case Place::Events:
        return Place::Event;
      default:
        return Place::Other;
    }
  }

  bool open() {
    const Place place = places_.emplace_back(inner_place());
    kNestingLimit.check(places_.size(), name_);
    if (place == Place::Frame) frame_ = {};
    if (place == Place::Event) event_ = {};
    if (place == Place::Profile) {
      document_.timelines.emplace_back();
      kTimelineLimit.check(document_.timelines.size(), name_);
    }
    if (place == Place::Profile || place == Place::Sample) {
      stack_ = StackId::None;
      depth_ = 0;
    }
    return accept();
  }

  bool close() {
    const Place place = here();
    places_.pop_back();
    if (place == Place::Frame) document_.frames.push_back(frame_);
    if (place == Place::Sample) timeline().stacks.push_back(stack_);
    if (place == Place::Event) apply_event();
    if (place == Place::Sample || place == Place::Event) kHeldSampleLimit.check(++samples_, name_);
    kTableLimit.check(document_.frames.size(), name_);
    return accept();
  }

  bool number(double value) {
    const Place place = here();
    expect(std::abs(value) < 1e30 || place == Place::Other);
    if (place == Place::Sample) push(frame_at(value));
    if (place == Place::Weights) {
      timeline().weights.push_back(value);
      kHeldSampleLimit.check(++weights_, name_);
    }
    if (place == Place::Event && key_ == "frame") event_.frame = frame_at(value);
    if (place == Place::Event && key_ == "at") event_.at = value;
    if (place == Place::Frame && key_ == "line")
      frame_.line = line_or_unknown(nearest_integer(value));
    if (place == Place::Top && key_ == kPeriodKey && value >= 1) document_.period_ns = value;
    return accept();
  }

  static FrameId frame_at(double index) {
    expect(index >= 0 && index < static_cast<double>(kTableLimit.most));
    return FrameId{static_cast<uint32_t>(index) + 1};
  }

  void push(FrameId frame) {
    kDepthLimit.check(++depth_, name_);
    stack_ = document_.paths.push(stack_, frame);
    kStackLimit.check(document_.paths.stack_count() - 1, name_);
  }

  void apply_event() {
    Document::Timeline& line = timeline();
    if (!line.first_event) line.first_event = time_ = event_.at;
    expect(event_.at >= time_ && event_.frame != FrameId::None);
    if (event_.at > time_) {
      line.stacks.push_back(stack_);
      line.weights.push_back(event_.at - std::exchange(time_, event_.at));
    }
    if (event_.opens) {
      push(event_.frame);
      return;
    }
    expect(document_.paths[stack_].frame == event_.frame);
    stack_ = document_.paths[stack_].caller;
    --depth_;
  }

  Stream& stream_;
  const std::string& name_;
  Document& document_;
  std::vector<Place> places_;
  std::string key_;
  Document::NamedFrame frame_;
  Event event_;
  StackId stack_{};
  uint64_t depth_ = 0;
  double time_ = 0;
  uint64_t samples_ = 0;
  uint64_t weights_ = 0;
  uint64_t held_bytes_ = 0;
  bool is_malformed_ = false;
};

}  // namespace

Document parse_document(Input& input) {
  Document document;
  Stream stream{input};
  Handler handler(stream, document);
  // RapidJSON's own conversion of numbers is inexact, and its exact one can read out of bounds.
  constexpr unsigned kFlags =
      unsigned{rapidjson::kParseNumbersAsStringsFlag} | unsigned{rapidjson::kParseStopWhenDoneFlag};
  try {
    rapidjson::GenericReader<rapidjson::UTF8<>, rapidjson::UTF8<>, Allocator> parser;
    expect(!parser.Parse<kFlags>(stream, handler).IsError());
  } catch (const Malformed& problem) {
    document.problem = problem;
  }
  return document;
}

}  // namespace truestack::speedscope
