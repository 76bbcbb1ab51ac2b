#include <fmt/core.h>

#include <cctype>
#include <set>

#include "base/error.h"
#include "base/quantity.h"
#include "formats/io/limits.h"
#include "formats/io/lines.h"
#include "formats/perf/names.h"
#include "formats/perf/perf.h"
#include "formats/perf/sample_builder.h"
#include "formats/transform/omissions.h"

namespace truestack {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// COMMAND [PID/]TID [[CPU]] [SECONDS:] [PERIOD] [EVENT:] [FRAME]
struct Header {
  std::string_view command;
  int64_t pid = 0;
  int64_t tid = 0;
  std::optional<int64_t> time_ns;
  uint64_t period = 0;
  std::string_view event;
  std::string_view rest;
};

// ADDRESS SYMBOL[+OFFSET] [(OBJECT)]
struct FrameLine {
  uint64_t address = 0;
  std::string_view symbol;
  std::string_view object;
  bool has_object = false;  // which may be empty
};

std::optional<int64_t> parse_time(std::string_view word) {
  const size_t point = word.find_first_of(".,");
  if (!word.ends_with(':') || point == kNowhere) return std::nullopt;
  std::string fraction(word.substr(point + 1, word.size() - point - 2));
  fraction.resize(9, '0');
  const auto seconds = parse_integer<uint32_t>(word.substr(0, point));
  const auto nanoseconds = parse_integer<uint32_t>(fraction);
  if (!seconds || !nanoseconds) return std::nullopt;
  return *seconds * kSecond + *nanoseconds;
}

bool is_event(std::string_view word) {
  return word.ends_with(':') && std::isalpha(static_cast<unsigned char>(word.front())) != 0;
}

std::optional<Header> parse_from_thread(std::string_view text) {
  const std::string_view ids = take_word(text);
  const size_t slash = ids.find('/');
  const auto pid = slash == kNowhere ? 0 : parse_integer<int32_t>(ids.substr(0, slash));
  const auto tid = parse_integer<int32_t>(ids.substr(slash + 1));
  if (!pid || !tid) return std::nullopt;
  Header header{.pid = *pid, .tid = *tid, .rest = text};

  std::string_view word = take_word(text);
  const auto advance = [&] {
    header.rest = text;
    word = take_word(text);
  };
  if (word.starts_with('[') && word.ends_with(']')) advance();
  header.time_ns = parse_time(word);
  if (header.time_ns) advance();
  // A number that no event follows is the address of a frame, unless it ends the line.
  std::string_view ahead = text;
  if (const auto period = parse_integer<uint64_t>(word);
      period && (text.empty() || is_event(take_word(ahead)))) {
    header.period = *period;
    advance();
  }
  if (is_event(word)) {
    header.event = word.substr(0, word.size() - 1);
    advance();
  }
  if (!header.time_ns && header.event.empty()) return std::nullopt;
  return header;
}

// A command may hold spaces and numbers, so each word is tried as the thread's id.
std::optional<Header> parse_header(std::string_view line) {
  constexpr int kMostWordsInCommand = 16;
  std::string_view text = line;
  for (int words = 0; words <= kMostWordsInCommand && !text.empty(); ++words, take_word(text)) {
    std::optional<Header> header = parse_from_thread(text);
    if (!header || (words == 0 && !header->time_ns)) continue;
    header->command = trim(line.substr(0, line.size() - text.size()));
    return header;
  }
  return std::nullopt;
}

// Where the parenthesis that ends `text` opens.
size_t last_group(std::string_view text) {
  int open = 0;
  for (size_t i = text.size(); text.ends_with(')') && i-- > 0;) {
    if (text[i] == ')') ++open;
    if (text[i] == '(' && --open == 0) return i;
  }
  return kNowhere;
}

std::optional<FrameLine> parse_frame(std::string_view text) {
  const auto address = parse_integer<uint64_t>(take_word(text), 16);
  if (!address) return std::nullopt;
  FrameLine frame{*address, trim(text)};
  const size_t open = last_group(frame.symbol);
  if (open != kNowhere && (open == 0 || frame.symbol[open - 1] == ' ')) {
    frame.has_object = true;
    frame.object = frame.symbol.substr(open + 1, frame.symbol.size() - open - 2);
    frame.symbol = trim(frame.symbol.substr(0, open));
  }
  const size_t plus = frame.symbol.rfind("+0x");
  if (plus != kNowhere && parse_integer<uint64_t>(frame.symbol.substr(plus + 3), 16))
    frame.symbol = frame.symbol.substr(0, plus);
  return frame;
}

// COMMAND TID ... DEFERRED CALLCHAIN [cookie: HEX]
struct ChainHeader {
  int64_t tid;
  uint64_t cookie;
};

std::optional<ChainHeader> parse_chain_header(std::string_view line) {
  constexpr std::string_view kTitle = " DEFERRED CALLCHAIN [cookie: ";
  const size_t at = line.ends_with(']') ? line.rfind(kTitle) : kNowhere;
  if (at == kNowhere) return std::nullopt;
  const std::string as_sample = std::string(line.substr(0, at)) + " event:";
  const auto header = parse_header(as_sample);
  line.remove_suffix(1);
  const auto cookie = parse_integer<uint64_t>(line.substr(at + kTitle.size()), 16);
  return header && cookie ? std::optional(ChainHeader{header->tid, *cookie}) : std::nullopt;
}

// What --show-mmap-events and the like add.
bool is_other_record(std::string_view line) {
  return !line.starts_with('\t') &&
         (line.starts_with("PERF_RECORD_") || line.find(" PERF_RECORD_") != kNowhere);
}

// What `-F +srcline` puts under a frame: FILE:LINE or OBJECT[ADDRESS].
bool is_source_line(std::string_view line) {
  if (!line.starts_with("  ")) return false;
  const std::string_view place = take_word(line);
  return (line.empty() || line == " (inlined)") &&
         (place.ends_with(']') || place.find(':') != kNowhere);
}

class ScriptReader {
 public:
  ScriptReader(Input& input, Profile& profile, Sink& sink)
      : input_(input), profile_(profile), builder_(profile, sink) {}

  void read() {
    LineReader lines(input_);
    while (const auto line = lines.next()) {
      if (line->empty() && lines.was_terminated()) is_after_blank_ = true;
      if (line->empty() || line->starts_with('#')) continue;
      const bool is_understood = read_line(*line, lines.was_terminated());
      if (!lines.was_terminated() && !is_understood) {
        is_cut_off_ = true;
      } else if (!is_understood && has_begun_ && !is_source_line(*line)) {
        stray_.add(lines.number());
      } else if (is_understood) {
        stray_.note_data();
      }
    }
    finish();
  }

 private:
  bool read_line(std::string_view line, bool is_terminated) {
    if (is_other_record(line)) return is_terminated;
    if (const auto header = parse_chain_header(line)) {
      begin_entry(true);
      chain_ = header;
      return true;
    }
    if (const auto header = line.starts_with('\t') ? std::nullopt : parse_header(line)) {
      const auto frame = parse_frame(header->rest);
      if (!is_terminated && !(frame && is_whole(*frame))) return false;
      begin_sample(*header);
      return true;
    }
    const auto frame = has_begun_ ? parse_frame(line) : std::nullopt;
    if (!frame) return false;
    // Without its object, a frame differs from a sentence only by its place.
    const bool is_in_chain = is_terminated && (line.starts_with('\t') || line.starts_with(' ') ||
                                               frame->symbol == perf::kNoName);
    if (!is_whole(*frame) && !is_in_chain) return false;
    // A tracepoint's fields, after the event, may have passed for a frame.
    if (std::exchange(is_one_line_, false)) sample_.frames.clear();
    is_after_blank_ = false;
    add_frame(*frame);
    return true;
  }

  bool is_whole(const FrameLine& frame) {
    has_objects_ = has_objects_ || frame.has_object;
    return !has_objects_ || frame.has_object;
  }

  void begin_entry(bool is_kept) {
    end_entry();
    has_begun_ = true;
    is_after_blank_ = false;
    is_one_line_ = false;
    is_kept_ = is_kept;
  }

  void begin_sample(const Header& header) {
    begin_entry(builder_.keeps(header.event));
    sample_.command = header.command;
    sample_.pid = header.pid;
    sample_.tid = header.tid;
    sample_.time_ns = header.time_ns;
    sample_.period = header.period;
    const auto frame = parse_frame(header.rest);
    is_one_line_ = frame && is_whole(*frame);
    if (is_one_line_) add_frame(*frame);
  }

  void add_frame(const FrameLine& frame) {
    if (!is_kept_) return;
    if (frame.symbol == "(cookie)" || (frame.symbol.empty() && frame.object == "cookie")) {
      sample_.cookie = frame.address;
      return;
    }
    kDepthLimit.check(sample_.frames.size() + 1, input_.name());
    Stacks& stacks = profile_.stacks;
    const bool in_kernel = perf::is_kernel_address(frame.address);
    if (frame.symbol.empty() || frame.symbol == perf::kNoName) {
      sample_.frames.push_back(perf::unnamed_frame(stacks, frame.address, frame.object, in_kernel));
      return;
    }
    const FunctionId function =
        frame.object == "inlined"
            ? perf::function_of(stacks, std::string(frame.symbol) + " (inlined)", "", in_kernel)
            : perf::function_of(stacks, frame.symbol, frame.object, in_kernel);
    sample_.frames.push_back(stacks.intern(Frame{.function = function}));
  }

  void end_entry() {
    if (chain_) {
      builder_.add_user_chain(chain_->tid, chain_->cookie, sample_.frames);
    } else if (is_kept_) {
      builder_.add(sample_);
    }
    if (!sample_.frames.empty() && !sample_.cookie) roots_.insert(sample_.frames.back());
    sample_.frames.clear();
    sample_.cookie.reset();
    chain_.reset();
  }

  // perf ends a call chain with a blank line, which editors and clipboards often drop. A chain
  // without one is still whole if it ends where another did.
  bool is_last_sample_whole() const {
    if (is_one_line_ || !is_kept_) return true;
    if (is_after_blank_ || sample_.cookie) return true;
    if (sample_.frames.empty() || is_cut_off_) return false;
    return roots_.empty() || roots_.contains(sample_.frames.back());
  }

  void finish() {
    const bool is_whole = is_last_sample_whole();
    if (is_whole) end_entry();
    builder_.finish(input_.name());
    if (builder_.truncated() > 0) profile_.info.quality.truncated = builder_.truncated();
    if (builder_.count() == 0)
      throw Error(fmt::format("{} is cut off before its first sample ends.", input_.name()));
    if (!is_whole || is_cut_off_) {
      note_damage(profile_, fmt::format("{} is cut off. It was read up to its last whole sample.",
                                        input_.name()));
    }
    if (stray_.count() > 0) {
      stray_.tell(profile_,
                  fmt::format("{} has {} neither a sample nor a frame.", input_.name(),
                              format_count(stray_.count(), "line that is", "lines that are")));
    }
  }

  Input& input_;
  Profile& profile_;
  perf::SampleBuilder builder_;
  perf::Observation sample_;
  std::optional<ChainHeader> chain_;  // set if the frames are not a sample's
  std::set<FrameId> roots_;
  StrayLines stray_;
  bool has_begun_ = false;
  bool has_objects_ = false;
  bool is_kept_ = false;
  bool is_one_line_ = false;
  bool is_after_blank_ = false;
  bool is_cut_off_ = false;
};

}  // namespace

bool looks_like_perf_script(std::string_view start) {
  bool is_after_header = false;
  for (const std::string& line : first_lines(start)) {
    if (line.empty() || line.starts_with('#')) continue;
    const auto frame = parse_frame(line);
    if (is_after_header && frame && (line.starts_with('\t') || frame->has_object)) return true;
    const auto header = parse_header(line);
    if (header && header->time_ns && !header->event.empty()) return true;
    const auto own_frame = header ? parse_frame(header->rest) : std::nullopt;
    if (own_frame && own_frame->has_object) return true;
    is_after_header = header.has_value();
  }
  return false;
}

void read_perf_script(Input& input, Profile& profile, Sink& sink) {
  ScriptReader(input, profile, sink).read();
}

}  // namespace truestack
