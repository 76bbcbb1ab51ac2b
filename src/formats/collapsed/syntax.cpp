#include "formats/collapsed/syntax.h"

#include <algorithm>

#include "formats/io/lines.h"

namespace truestack::collapsed {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<double> parse_weight(std::string_view text) {
  if (const auto whole = parse_integer<int64_t>(text)) return static_cast<double>(*whole);
  return parse_decimal(text);
}

// py-spy: `process 12:"python app.py"`, once for each ancestor too. A command may hold semicolons.
bool take_process(std::string_view& stack, Owner& owner) {
  std::string_view rest = stack;
  if (!take_prefix(rest, "process ")) return false;
  const size_t quote = rest.find(":\"");
  const auto pid = parse_integer<int64_t>(rest.substr(0, quote));
  if (!pid || quote == kNotFound) return false;
  rest.remove_prefix(quote + 2);
  const size_t end = rest.find("\";");
  if (end == kNotFound && !rest.ends_with('"')) return false;
  owner.pid = *pid;
  owner.command = rest.substr(0, std::min(end, rest.size() - 1));
  stack = end == kNotFound ? "" : rest.substr(end + 2);
  return true;
}

// py-spy: `thread (12)`, `thread (0x7F12): name`. Tachyon: `tid:12`.
bool parse_thread(std::string_view item, Owner& owner) {
  std::optional<uint64_t> tid;
  if (take_prefix(item, "tid:")) {
    tid = parse_integer<uint64_t>(item);
  } else if (take_prefix(item, "thread (") && item.find(')') != kNotFound) {
    const int base = take_prefix(item, "0x") ? 16 : 10;
    tid = parse_integer<uint64_t>(item.substr(0, item.find(')')), base);
    item.remove_prefix(item.find(')') + 1);
    if (tid && take_prefix(item, ":")) owner.thread_name = trim(item);
  }
  owner.tid = tid.value_or(0);
  return tid.has_value();
}

// Austin: `P12;T0:13`, or `P12;T7f13` before it knew interpreters.
bool take_austin_owner(std::string_view& stack, Owner& owner) {
  std::string_view rest = stack;
  if (!take_prefix(rest, "P")) return false;
  const auto pid = parse_integer<int64_t>(take_until(rest, ';'));
  if (!pid || !take_prefix(rest, "T")) return false;
  const std::string_view thread = take_until(rest, ';');
  const size_t colon = thread.find(':');
  const std::string_view number = thread.substr(colon + 1);
  auto tid = parse_integer<uint64_t>(number);
  if (!tid) tid = parse_integer<uint64_t>(number, 16);
  if (!tid) return false;
  owner = {.pid = *pid, .tid = *tid, .is_austin = true};
  if (colon != kNotFound)
    owner.interpreter = parse_integer<uint32_t>(thread.substr(0, colon)).value_or(0);
  stack = rest;
  return true;
}

// Where the " (" is that the final ')' closes. Names and files may both hold parentheses.
size_t find_opening(std::string_view text) {
  int depth = 0;
  for (size_t at = text.size(); at-- > 1;) {
    if (text[at] == ')') ++depth;
    if (text[at] == '(' && --depth == 0 && text[at - 1] == ' ') return at - 1;
  }
  return text.find(" (");
}

// Removes a final `:12` from `text`.
std::optional<int32_t> take_line(std::string_view& text) {
  const size_t colon = text.rfind(':');
  if (colon == kNotFound) return std::nullopt;
  const auto line = parse_integer<int32_t>(text.substr(colon + 1));
  if (!line) return std::nullopt;
  text = text.substr(0, colon);
  return *line > 0 ? *line : kUnknown;
}

}  // namespace

std::optional<Row> parse_row(std::string_view line, Counts counts) {
  const size_t blank = line.find_last_of(" \t");
  if (blank == kNotFound) return std::nullopt;
  Row row{.stack = trim(line.substr(0, blank))};
  std::string_view metrics = line.substr(blank + 1);
  if (const size_t comma = metrics.find(','); comma != kNotFound) {
    const std::string_view flag = metrics.substr(comma, 3);
    if (flag != ",0," && flag != ",1,") return std::nullopt;
    row.idle = flag == ",1,";
    metrics = metrics.substr(0, comma);
  }
  const auto weight = parse_weight(metrics);
  if (!weight) return std::nullopt;
  row.weight = *weight;
  if (counts == Counts::One) return row;
  const auto earlier = parse_row(row.stack);
  if (!earlier || earlier->stack.empty()) return std::nullopt;
  row.stack = earlier->stack;
  return row;
}

Owner take_owner(std::string_view& stack) {
  Owner owner;
  if (take_austin_owner(stack, owner)) return owner;
  while (take_process(stack, owner)) {
  }
  if (std::string_view rest = stack; parse_thread(take_until(rest, ';'), owner)) stack = rest;
  return owner;
}

Label parse_label(std::string_view text) {
  // The suffixes of flamegraph.pl's own tools.
  if (text.ends_with("_[k]"))
    return {text.substr(0, text.size() - 4), {}, kUnknown, FrameKind::Kernel};
  if (text.ends_with("_[j]"))
    return {text.substr(0, text.size() - 4), {}, kUnknown, FrameKind::Jit};

  if (const size_t open = text.ends_with(')') ? find_opening(text) : kNotFound; open != kNotFound) {
    Label label{.name = text.substr(0, open), .file = text.substr(open + 2)};
    label.file.remove_suffix(1);
    label.line = take_line(label.file).value_or(kUnknown);
    return label;
  }

  // `file:name:line`, where the file may start with a drive letter.
  std::string_view rest = text;
  const auto line = take_line(rest);
  const size_t colon = rest.rfind(':');
  if (line && colon != kNotFound && !rest.substr(0, colon).ends_with(':')) {
    return {.name = rest.substr(colon + 1), .file = rest.substr(0, colon), .line = *line};
  }

  // CPython's perf trampolines: `py::name:file`.
  rest = text;
  if (take_prefix(rest, "py::") && rest.find(':') != kNotFound) {
    return {rest.substr(0, rest.find(':')), rest.substr(rest.find(':') + 1), kUnknown,
            FrameKind::Python};
  }
  return {.name = text};
}

}  // namespace truestack::collapsed
