#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/quantity.h"
#include "formats/collapsed/collapsed.h"
#include "formats/collapsed/syntax.h"
#include "formats/common/austin.h"
#include "formats/common/naming.h"
#include "formats/common/thread_ids.h"
#include "formats/common/units.h"
#include "formats/io/limits.h"
#include "formats/io/lines.h"
#include "formats/transform/omissions.h"
#include "os/process/proc.h"

namespace truestack {
namespace collapsed {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kOpeningBytes = 64 * 1024;

bool is_remark(std::string_view line) { return line.empty() || line.starts_with('#'); }

// Whether it is more than words and a number, which any sentence may be.
bool is_unmistakable(const Row& row) {
  std::string_view stack = row.stack;
  if (take_owner(stack).tid != 0) return true;
  const size_t semicolon = stack.find(';');
  if (semicolon != kNone && stack.substr(semicolon + 1, 1) != " ") return true;
  return parse_label(stack).line != kUnknown;
}

using Rows = std::vector<std::optional<Row>>;

// A title may end in a number too, like a row of one frame. It is words that no later row starts
// with, and that stand out: by their spaces, or by a blank line below where rows have none.
bool is_title(const std::vector<std::string>& lines, const Rows& rows, size_t at, size_t model) {
  const std::string_view words = rows[at]->stack;
  if (words.starts_with('[') || !parse_label(words).file.empty()) return false;
  const auto starts_alike = [&](const auto& row) { return row && row->stack.starts_with(words); };
  if (std::any_of(rows.begin() + static_cast<ptrdiff_t>(model), rows.end(), starts_alike))
    return false;

  std::string_view stack = rows[model]->stack;
  take_owner(stack);
  const Label usual = parse_label(take_until(stack, ';'));
  const bool spaces_are_usual = usual.file.empty() && usual.name.find(' ') != kNone;
  const auto is_set_off = [&](size_t i) { return i + 1 < lines.size() && lines[i + 1].empty(); };
  return (words.find(' ') != kNone && !spaces_are_usual) || (is_set_off(at) && !is_set_off(model));
}

// The stacks of the opening lines, from the first that can't be a title.
std::vector<std::string_view> opening_stacks(const std::vector<std::string>& lines) {
  std::vector<std::string_view> stacks;
  bool is_certain = false;
  for (const std::string& line : lines) {
    const auto row = is_remark(line) ? std::nullopt : parse_row(line);
    if (!row) continue;
    if (!is_certain && is_unmistakable(*row)) {
      is_certain = true;
      stacks.clear();
    }
    stacks.push_back(row->stack);
  }
  return stacks;
}

// A name may end in a number too. It is a count only if every row has one, and if the rows differ
// without it, as difffolded's do.
Counts find_counts(const std::vector<std::string>& lines, const std::string& input_name) {
  std::set<std::string_view> seen;
  bool has_more = true;
  for (const std::string_view stack : opening_stacks(lines)) {
    const auto rest = parse_row(stack);
    if (!rest || rest->stack.empty()) return Counts::One;
    has_more = has_more && parse_row(rest->stack);
    if (!seen.insert(rest->stack).second && !has_more) return Counts::One;
  }
  if (seen.empty()) return Counts::One;
  if (has_more && seen.size() > 1) {
    throw Error(fmt::format(
        "{} has three or more numbers at the end of each row. Keep only the one to be read.",
        input_name));
  }
  return Counts::Two;
}

// How many lines at the top are not rows.
size_t count_title_lines(const std::vector<std::string>& lines, Counts counts) {
  Rows rows(lines.size());
  size_t first_row = kNone;
  size_t model = kNone;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (!is_remark(lines[i])) rows[i] = parse_row(lines[i], counts);
    if (rows[i] && first_row == kNone) first_row = i;
    if (rows[i] && model == kNone && is_unmistakable(*rows[i])) model = i;
  }
  if (model == kNone) return first_row == kNone ? 0 : first_row;
  for (size_t at = model; at-- > 0;) {
    if (!is_remark(lines[at]) && (!rows[at] || is_title(lines, rows, at, model))) return at + 1;
  }
  return 0;
}

class Reader {
 public:
  Reader(Input& input, Profile& profile, Sink& sink)
      : input_(input), profile_(profile), sink_(sink), threads_(profile), austin_(profile.info) {}

  void read() {
    LineReader lines(input_);
    const std::string_view opening = input_.peek(kOpeningBytes);
    // A line without its end may have lost a count.
    const size_t last_end = opening.find_last_of("\r\n");
    const Counts counts = find_counts(first_lines(opening.substr(0, last_end)), input_.name());
    const size_t title_lines = count_title_lines(first_lines(opening), counts);
    if (counts == Counts::Two) {
      warn(fmt::format(
          "{} has two counts in each row, as difffolded writes them. The second was read. To "
          "compare, give the two original files to 'truestack diff'.",
          input_.name()));
    }
    while (const auto line = lines.next()) {
      if (is_remark(*line)) {
        if (lines.was_terminated() || !input_.was_cut_off()) read_remark(*line);
        continue;
      }
      const auto row = parse_row(*line, counts);
      if (lines.number() <= title_lines) {
        if (row)
          warn(fmt::format("line {} of {} was taken for a title, and left out.", lines.number(),
                           input_.name()));
      } else if (!lines.was_terminated()) {
        read_last_line(row);
      } else if (row) {
        read_row(*row);
        stray_.note_data();
      } else {
        skip(*line, lines.number());
      }
    }
    conclude();
  }

 private:
  struct TextHash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>{}(text); }
  };

  void warn(std::string message) { profile_.warnings.emplace_back(std::move(message)); }

  void read_remark(std::string_view line) {
    const size_t colon = line.find(':');
    if (colon == kNone) return;
    const std::string_view key = trim(line.substr(1, colon - 1));
    if (key == "austin" || austin_.has_started()) austin_.add(key, trim(line.substr(colon + 1)));
  }

  void read_last_line(const std::optional<Row>& row) {
    if (!row || input_.was_cut_off() || austin_.lacks_end()) {
      is_cut_off_ = true;
      return;
    }
    read_row(*row);
    warn(
        fmt::format("{} has no line end after its last row. If it was cut off, that row's count "
                    "may be too small.",
                    input_.name()));
  }

  void skip(std::string_view line, uint64_t number) {
    const std::string_view count = line.substr(line.find_last_of(" \t") + 1);
    if (line.find(';') != kNone && count.size() > 2 &&
        count.find_first_not_of("0123456789,.'") == kNone) {
      throw Error(
          fmt::format("line {} of {} has the count '{}', which can be read in two ways. "
                      "Write it without separators, and with a point for decimals.",
                      number, input_.name(), count));
    }
    stray_.add(number);
  }

  void read_row(Row row) {
    const Owner owner = take_owner(row.stack);
    if (rows_++ == 0 && (owner.is_austin || austin_.has_started())) austin_.start_samples();
    Sample sample = sample_of_total(profile_.info, read_stack(row.stack), row.weight);
    sample.thread = threads_.thread(owner.pid, owner.tid, owner.thread_name);
    sample.interpreter = owner.interpreter;
    if (!owner.command.empty() && owner.pid != 0) {
      const ProcessId process = threads_.process(owner.pid);
      profile_.processes[process].command = profile_.stacks.intern(masked_command(owner.command));
    }
    sample.state = austin_.state(false);
    if (row.idle) sample.state.set(StateBit::OnCpu, !*row.idle);
    if (row.weight != 0) sink_.add_sample(sample);
  }

  // Neighbouring rows mostly start alike, and that part is not looked up again.
  StackId read_stack(std::string_view text) {
    const auto common =
        static_cast<size_t>(std::ranges::mismatch(text, previous_).in1 - text.begin());
    while (!path_.empty() && path_.back().end > common) path_.pop_back();
    previous_ = text;
    StackId stack = path_.empty() ? StackId::None : path_.back().stack;
    for (std::string_view rest = text.substr(path_.empty() ? 0 : path_.back().end);
         !rest.empty();) {
      const size_t start = text.size() - rest.size();
      const std::string_view item = take_until(rest, ';');
      if (!trim(item).empty()) stack = profile_.stacks.push(stack, frame_of(trim(item)));
      path_.push_back({start + item.size() + 1, stack});
      kDepthLimit.check(path_.size(), input_.name());
    }
    return without_placeholder(profile_.stacks, stack);
  }

  FrameId frame_of(std::string_view text) {
    constexpr size_t kEntryBytes = 80;
    constexpr size_t kMostRememberedBytes = 64U << 20U;
    if (const auto found = frames_.find(text); found != frames_.end()) return found->second;
    Stacks& stacks = profile_.stacks;
    const Label label = parse_label(text);
    const FunctionId function = label.kind
                                    ? stacks.intern(Function{*label.kind, stacks.intern(label.name),
                                                             stacks.intern(label.file)})
                                    : intern_function(stacks, label.name, label.file);
    // It only saves time, and must not double the memory that many or long names take.
    remembered_bytes_ += text.size() + kEntryBytes;
    if (remembered_bytes_ > kMostRememberedBytes) {
      frames_.clear();
      remembered_bytes_ = 0;
    }
    return frames_[std::string(text)] = stacks.intern(Frame{function, label.line});
  }

  void conclude() {
    if (rows_ == 0 && austin_.has_started()) austin_.start_samples();
    is_cut_off_ = is_cut_off_ || austin_.lacks_end();
    if (rows_ == 0 && (is_cut_off_ || !austin_.has_started())) {
      throw Error(fmt::format("{} is cut off before its first whole row. Copy or record it again.",
                              input_.name()));
    }
    if (is_cut_off_) {
      note_damage(profile_, fmt::format("{} is cut off. It was read up to its last whole row.",
                                        input_.name()));
    }
    if (stray_.count() > 0) {
      stray_.tell(
          profile_,
          fmt::format("{} has {} without a count at the end, from line {} on, which were left out.",
                      input_.name(), format_count(stray_.count(), "line", "lines"),
                      stray_.first()));
    }
  }

  struct Step {
    size_t end;  // in previous_, after the item's semicolon
    StackId stack;
  };

  Input& input_;
  Profile& profile_;
  Sink& sink_;
  ThreadFinder threads_;
  AustinMetadata austin_;
  std::unordered_map<std::string, FrameId, TextHash, std::equal_to<>> frames_;
  size_t remembered_bytes_ = 0;
  std::string previous_;
  std::vector<Step> path_;
  uint64_t rows_ = 0;
  StrayLines stray_;
  bool is_cut_off_ = false;
};

}  // namespace
}  // namespace collapsed

bool looks_like_collapsed(std::string_view start) {
  if (start.find('\0') != std::string_view::npos) return false;
  std::vector<std::string> lines = first_lines(start);
  if (lines.empty()) return false;
  // One very deep stack, or a very long name, may fill all that we see.
  if (start.size() >= collapsed::kOpeningBytes && lines.size() == 1) {
    return start.substr(0, 2).find_first_of("{\"") == std::string_view::npos &&
           (std::ranges::count(start, ';') > 100 ||
            start.find(';') < start.find_first_of("{=\n\r"));
  }
  size_t rows = 0;
  size_t others = 0;
  bool is_certain = false;
  bool has_title = false;
  for (const std::string& line : lines) {
    if (line.starts_with("# austin:")) return true;
    if (collapsed::is_remark(line)) continue;
    if (const auto row = collapsed::parse_row(line)) {
      ++rows;
      is_certain = is_certain || collapsed::is_unmistakable(*row);
    } else if (rows == 0) {
      has_title = true;
    } else if (&line != &lines.back()) {
      ++others;
    }
  }
  return is_certain ? rows >= others : rows > 0 && others == 0 && (!has_title || rows > 2);
}

void read_collapsed(Input& input, Profile& profile, Sink& sink) {
  collapsed::Reader(input, profile, sink).read();
}

}  // namespace truestack
