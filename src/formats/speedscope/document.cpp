#include "formats/speedscope/document.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <nlohmann/json.hpp>

#include "formats/common/naming.h"
#include "formats/common/units.h"
#include "formats/io/limits.h"

namespace truestack::speedscope {
namespace {

struct Stream {
  explicit Stream(Input& input) : name(input.name()), reader(input) {}

  const std::string& name;
  ByteReader reader;
  uint64_t token_bytes = 0;  // the parser holds all that it has read since the last value
};

// Just what the parser asks of an iterator: it reads each position once.
struct Cursor {
  using difference_type = std::ptrdiff_t;
  using value_type = char;
  using pointer = const char*;
  using reference = char;
  using iterator_category = std::input_iterator_tag;

  char operator*() const {
    kLineLimit.check(++stream->token_bytes, stream->name);
    return static_cast<char>(stream->reader.byte());
  }
  Cursor& operator++() { return *this; }
  bool operator==(const Cursor& /*end*/) const { return stream->reader.at_end(); }

  Stream* stream;
};

class Handler {
 public:
  Handler(Stream& stream, Document& document) : stream_(stream), document_(document) {}

  bool null() { return accept(); }
  bool boolean(bool) { return accept(); }
  bool binary(nlohmann::json::binary_t&) { return accept(); }
  bool number_integer(int64_t value) { return number(static_cast<double>(value)); }
  bool number_unsigned(uint64_t value) { return number(static_cast<double>(value)); }
  bool number_float(double value, const std::string&) { return number(value); }
  bool start_object(size_t) { return open(); }
  bool start_array(size_t) { return open(); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(std::string& name) {
    key_ = name;
    return accept();
  }

  bool string(std::string& text) {
    const Place place = here();
    if (place == Place::Top && key_ == "exporter") document_.exporter = text;
    if (place == Place::Frame && key_ == "name") frame_.name = text;
    if (place == Place::Frame && key_ == "file") frame_.file = text;
    if (place == Place::Profile && key_ == "name") timeline().name = text;
    if (place == Place::Profile && key_ == "unit") timeline().unit = text;
    if (place == Place::Event && key_ == "type") event_.opens = text == "O";
    expect(place != Place::Sample && place != Place::Weights);
    kWholeFileLimit.check(held_bytes_ += place == Place::Event ? 0 : text.size(), stream_.name);
    return accept();
  }

  bool parse_error(size_t, const std::string&, const nlohmann::json::exception&) {
    document_.problem = Malformed(stream_.reader.at_end());
    return false;
  }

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
    kNestingLimit.check(places_.size(), stream_.name);
    if (place == Place::Frame) frame_ = {};
    if (place == Place::Event) event_ = {};
    if (place == Place::Profile) {
      document_.timelines.emplace_back();
      kTimelineLimit.check(document_.timelines.size(), stream_.name);
    }
    if (place == Place::Profile || place == Place::Sample) {
      stack_ = StackId::None;
      depth_ = 0;
    }
    return true;
  }

  bool close() {
    const Place place = here();
    places_.pop_back();
    if (place == Place::Frame) document_.frames.push_back(frame_);
    if (place == Place::Sample) timeline().stacks.push_back(stack_);
    if (place == Place::Event) apply_event();
    if (place == Place::Sample || place == Place::Event)
      kHeldSampleLimit.check(++samples_, stream_.name);
    kTableLimit.check(document_.frames.size(), stream_.name);
    return true;
  }

  bool number(double value) {
    const Place place = here();
    expect(std::abs(value) < 1e30 || place == Place::Other);
    if (place == Place::Sample) push(frame_at(value));
    if (place == Place::Weights) {
      timeline().weights.push_back(value);
      kHeldSampleLimit.check(++weights_, stream_.name);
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
    kDepthLimit.check(++depth_, stream_.name);
    stack_ = document_.paths.push(stack_, frame);
    kStackLimit.check(document_.paths.stack_count() - 1, stream_.name);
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
};

}  // namespace

Document parse_document(Input& input) {
  Document document;
  Stream stream(input);
  Handler handler(stream, document);
  try {
    nlohmann::json::sax_parse(Cursor{&stream}, Cursor{&stream}, &handler,
                              nlohmann::json::input_format_t::json, /*strict=*/false);
  } catch (const Malformed& problem) {
    document.problem = problem;
  }
  return document;
}

}  // namespace truestack::speedscope
