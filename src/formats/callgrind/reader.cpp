#include <fmt/core.h>

#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/quantity.h"
#include "formats/callgrind/callgrind.h"
#include "formats/callgrind/descriptions.h"
#include "formats/callgrind/events.h"
#include "formats/common/naming.h"
#include "formats/common/thread_ids.h"
#include "formats/io/bytes.h"
#include "formats/io/limits.h"
#include "formats/io/lines.h"
#include "formats/transform/omissions.h"
#include "os/process/proc.h"

namespace truestack {
namespace callgrind {
namespace {

constexpr size_t kNone = std::string_view::npos;

// `(7) name` defines a number, and `(7)` refers to it.
class Names {
 public:
  StringId read(std::string_view text, Stacks& stacks) {
    text = trim(text);
    const size_t close = text.find(')');
    const auto number = text.starts_with('(') && close != kNone
                            ? parse_integer<uint64_t>(text.substr(1, close - 1))
                            : std::nullopt;
    if (number) text = trim(text.substr(close + 1));
    if (number && text.empty()) {
      expect(names_.contains(*number));
      return names_[*number];
    }
    const StringId id = text == "???" ? StringId::None : stacks.intern(text);
    if (number) names_[*number] = id;
    return id;
  }

  size_t size() const { return names_.size(); }

 private:
  std::unordered_map<uint64_t, StringId> names_;
};

class Reader {
 public:
  Reader(Input& input, Profile& profile) : input_(input), profile_(profile) {}

  void read() {
    LineReader lines(input_);
    while (const auto line = lines.next()) {
      if (!lines.was_terminated() && !line->starts_with("totals:")) {
        is_cut_off_ = ends_with_totals_ || input_.was_cut_off();
        if (is_cut_off_) break;
        has_open_line_ = true;
      }
      try {
        const std::string_view text = trim(*line);
        read_line(text);
        if (!text.empty()) stray_.note_data();
      } catch (const Malformed&) {
        // What comes before the header is a title.
        if (!lines.was_terminated()) is_cut_off_ = true;
        if (lines.was_terminated() && !events_.is_empty()) stray_.add(lines.number());
      }
      kTableLimit.check(records_.size(), input_.name());
      kTableLimit.check(functions_.size() + files_.size() + objects_.size(), input_.name());
    }
    if (!lines.was_terminated() && has_totals_ &&
        last_totals_ * 5 < records_.total(events_.shown())) {
      is_cut_off_ = true;  // they have lost a digit
    }
    conclude();
  }

 private:
  struct Call {
    uint64_t count;
    int32_t line;
  };

  std::string about_input(std::string_view text) const {
    return fmt::format("{} {}", input_.name(), text);
  }

  void read_line(std::string_view line) {
    if (line.starts_with(kTotal) && has_function_) {
      events_.state_totals(place_.function, line.substr(kTotal.size()));
    }
    if (line.empty() || line.starts_with('#') || line.starts_with("====")) return;  // Xdebug's rule
    if (std::string_view("0123456789+-*").find(line[0]) != kNone) {
      read_costs(line);
      return;
    }
    const size_t mark = line.find_first_of("=:");
    expect(mark != kNone);
    if (line[mark] == '=') {
      read_specification(line.substr(0, mark), line.substr(mark + 1));
    } else {
      read_header(line.substr(0, mark), trim(line.substr(mark + 1)));
    }
  }

  void read_header(std::string_view key, std::string_view value) {
    if (key == "events") {
      events_.declare(value, input_.name());
    } else if (key == "positions") {
      line_column_ = kNone;
      for (columns_ = 0; !value.empty(); ++columns_) {
        if (take_word(value) == "line") line_column_ = columns_;
      }
    } else if (key == "creator") {
      ends_with_totals_ = value.starts_with("callgrind-") || value.starts_with("truestack");
      ends_with_summary_ = value.starts_with("xdebug");
      lacks_last_line_end_ = value == "yappi";
    } else if (key == "cmd") {
      profile_.info.command = masked_command(value);
    } else if (key == "thread") {
      threads_.thread(0, parse_number(take_word(value)));
    } else if (key == "summary") {
      summary_ = summary_.value_or(0) + parse_cost(take_word(value));
    } else if (key == "totals") {
      has_totals_ = true;
      last_totals_ = parse_cost(take_word(value));
    } else if (key == "desc") {
      read_description(value);
    }
  }

  void read_description(std::string_view text) {
    const std::string_view value = trim(text.substr(text.find(':') + 1));
    if (text.starts_with(kUnit)) events_.declare_unit(value);
    if (text == kUncounted) calls_are_counted_ = false;
    if (text.starts_with(kMode))
      profile_.info.measure().mode = find_mode(value).value_or(Mode::Wall);
    if (text.starts_with(kPeriod) && parse_integer<int64_t>(value) > 0) {
      profile_.info.measure().period_ns = parse_integer<int64_t>(value);
    }
  }

  void read_specification(std::string_view key, std::string_view value) {
    Stacks& stacks = profile_.stacks;
    if (key == "ob") {
      object_ = objects_.read(value, stacks);
    } else if (key == "fl") {
      place_.file = file_ = files_.read(value, stacks);
    } else if (key == "fi" || key == "fe") {
      place_.file = files_.read(value, stacks);
      is_file_unused_ = key == "fi";
    } else if (key == "fn") {
      // lsprofcalltree gives a function's file with `fi=`, which is meant for inlined lines.
      if (std::exchange(is_file_unused_, false)) file_ = place_.file;
      has_function_ = false;  // if the name is not sound, its costs must not go to the one before
      place_ = {.function = {object_, file_, function_name(value)}, .file = file_};
      records_.define(place_.function);
      has_function_ = true;
      has_totals_ = false;
    } else if (key == "cob") {
      callee_object_ = objects_.read(value, stacks);
    } else if (key == "cfi" || key == "cfl") {
      callee_file_ = files_.read(value, stacks);
    } else if (key == "cfn") {
      callee_name_ = StringId::None;
      callee_name_ = function_name(value);
    } else if (key == "calls") {
      call_ = Call{0, kUnknown};  // even if this line is not sound, the next is no self cost
      call_->count = parse_number(take_word(value));
      // The target may be relative, but doesn't move the position.
      uint64_t line = line_;
      if (!trim(value).empty()) call_->line = take_line(value, line);
    } else if (key == "jfi") {
      files_.read(value, stacks);
    } else if (key == "jfn") {
      function_name(value);
    } else {
      expect(key == "jump" || key == "jcnd" || key == "rec" || key == "frfn");
    }
  }

  StringId function_name(std::string_view text) {
    const StringId name = functions_.read(text, profile_.stacks);
    return name == StringId::None ? profile_.stacks.intern("[unknown]") : name;
  }

  // Removes the positions from `text`, of which only the line matters to us.
  int32_t take_line(std::string_view& text, uint64_t& line) const {
    for (size_t column = 0; column < columns_ && !text.empty(); ++column) {
      const std::string_view word = take_word(text);
      if (word == "*") continue;
      const bool is_relative = word.starts_with('+') || word.starts_with('-');
      const uint64_t number = parse_number(word.substr(is_relative ? 1 : 0));
      if (column != line_column_) continue;
      if (!is_relative) line = 0;
      line = word.starts_with('-') ? line - number : line + number;
    }
    return line_or_unknown(static_cast<int64_t>(line));
  }

  void read_costs(std::string_view text) {
    const std::optional<Call> call = std::exchange(call_, std::nullopt);
    expect(has_function_ && !events_.is_empty());
    place_.line = take_line(text, line_);
    is_file_unused_ = false;
    ++cost_lines_;
    if (!call) {
      events_.add_costs(records_.add_self(place_), text);
      return;
    }
    const std::optional<StringId> file = std::exchange(callee_file_, std::nullopt);
    const std::optional<StringId> object = std::exchange(callee_object_, std::nullopt);
    expect(callee_name_ != StringId::None);
    const Symbol callee{object.value_or(object_), file.value_or(place_.file), callee_name_};
    events_.add_costs(records_.add_call(place_, callee, file.has_value(), call->line, call->count),
                      text);
  }

  // The format allows a summary above the sum of the costs, so that alone shows no cut.
  bool lacks_end() const {
    if (has_totals_) return false;
    if (ends_with_totals_ || (ends_with_summary_ && !summary_)) return true;
    const bool is_short =
        summary_ > records_.total(events_.shown()) || (has_open_line_ && lacks_last_line_end_);
    return is_short && (cost_lines_ == 0 || records_.lacks_callees());
  }

  // Writers round each cost down, and leave their own work out.
  bool falls_far_short() const {
    constexpr double kUsualShare = 0.9;
    return !has_totals_ && summary_ && events_.shown() == 0 &&
           records_.total(events_.shown()) + static_cast<double>(cost_lines_) <
               *summary_ * kUsualShare;
  }

  void describe_gaps() {
    if (is_cut_off_) {
      note_damage(profile_, about_input("is cut off. It was read up to its last whole line."));
    } else if (falls_far_short()) {
      note_damage(profile_,
                  about_input(fmt::format("has costs for only {:.0f}% of the total in its summary.",
                                          100 * records_.total(events_.shown()) / *summary_)));
    } else if (has_open_line_ && !lacks_last_line_end_) {
      profile_.warnings.emplace_back(about_input(
          "has no line end after its last line. If it was cut off, that line's cost may be too "
          "small."));
    }
    if (stray_.count() == 0) return;
    stray_.tell(
        profile_,
        about_input(fmt::format(
            "has {} not in callgrind's format, from line {} on, which were left out.",
            format_count(stray_.count(), "line that is", "lines that are"), stray_.first())));
  }

  void conclude() {
    is_cut_off_ = is_cut_off_ || call_ || lacks_end();
    if (events_.is_empty() || (records_.size() == 0 && is_cut_off_)) {
      throw Error(about_input("is cut off before its first cost. Copy or record it again."));
    }
    describe_gaps();
    events_.conclude(profile_, calls_are_counted_, input_.name());
  }

  Input& input_;
  Profile& profile_;
  Records records_;
  Names objects_;
  Names files_;
  Names functions_;

  Events events_{input_.wanted, records_};
  size_t columns_ = 1;
  size_t line_column_ = 0;
  uint64_t cost_lines_ = 0;
  std::optional<double> summary_;  // of the first event
  double last_totals_ = 0;
  bool calls_are_counted_ = true;
  bool ends_with_totals_ = false;  // the file's creator always writes them
  bool ends_with_summary_ = false;
  bool lacks_last_line_end_ = false;  // and never writes that
  bool has_totals_ = false;
  bool has_open_line_ = false;

  StringId object_{};
  StringId file_{};
  Place place_;
  uint64_t line_ = 0;
  bool has_function_ = false;
  bool is_file_unused_ = false;  // no cost has come since `fi=`
  std::optional<StringId> callee_object_;
  std::optional<StringId> callee_file_;
  StringId callee_name_{};
  std::optional<Call> call_;

  StrayLines stray_;
  bool is_cut_off_ = false;
  ThreadFinder threads_{profile_};
};

}  // namespace
}  // namespace callgrind

bool looks_like_callgrind(std::string_view start) {
  bool has_events = false;
  for (const std::string& whole_line : first_lines(start, 200)) {
    const std::string_view line = trim(whole_line);
    if (line == "# callgrind format" || line.starts_with("creator: callgrind")) return true;
    has_events = has_events || line.starts_with("events:");
    if (has_events && (line.starts_with("fn=") || line.starts_with("fl="))) return true;
  }
  return false;
}

void read_callgrind(Input& input, Profile& profile, Sink& /*sink*/) {
  callgrind::Reader(input, profile).read();
  // A file that names no thread is that of one.
  if (profile.threads.size() == 1) profile.threads.add({});
}

}  // namespace truestack
