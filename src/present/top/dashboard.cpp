#include "present/top/dashboard.h"

#include <algorithm>

#include "base/text.h"

namespace truestack {

Dashboard::Dashboard(Profile& source, const History& history, Mode mode, bool knows_tasks)
    : profile_(source),
      history_(history),
      modes_{Mode::Wall, Mode::Cpu, Mode::Gil, Mode::GilWait, Mode::Exception},
      question_{.mode = mode} {
  if (knows_tasks) modes_.push_back(Mode::Tasks);
}

void Dashboard::refresh() {
  if (is_paused_) return;
  recent_ = history_.recent();
  if (shows_whole_) whole_ = history_.whole();
  answer();
}

size_t Dashboard::row_count() const {
  return pane_ == Pane::Threads ? figures_.threads.size() : figures_.code.size();
}

uint64_t Dashboard::identity_of(size_t row) const {
  if (pane_ == Pane::Threads) return index_of(figures_.threads[row].thread);
  const Figures::Code& code = figures_.code[row];
  return uint64_t{index_of(code.function)} << 32U | static_cast<uint32_t>(code.line);
}

void Dashboard::answer() {
  // Of a running process, only the pages may be known.
  const std::optional<HeapInfo>& heap = profile_.info.heap;
  if (is_of_memory(question_.mode) && heap && !heap->has(question_.mode))
    question_.mode = Mode::Growth;
  figures_ = work_out(profile_, stretch(), question_);
  cursor_ = followed_ && row_count() > 0 ? std::min(cursor_, row_count() - 1) : 0;
  for (size_t row = 0; followed_ && row < row_count(); ++row) {
    if (identity_of(row) == followed_) cursor_ = row;
  }
}

bool Dashboard::move(Key key, size_t page) {
  size_t row = cursor_;
  switch (key) {
    case kKeyUp:
    case 'k':
      row -= std::min<size_t>(row, 1);
      break;
    case kKeyDown:
    case 'j':
      ++row;
      break;
    case kKeyPageUp:
      row -= std::min(row, page);
      break;
    case kKeyPageDown:
      row += page;
      break;
    case kKeyHome:
      row = 0;
      break;
    case kKeyEnd:
      row = SIZE_MAX;
      break;
    default:
      return false;
  }
  cursor_ = row_count() == 0 ? 0 : std::min(row, row_count() - 1);
  followed_ = cursor_ == 0 ? std::nullopt : std::optional(identity_of(cursor_));
  return true;
}

void Dashboard::type(Key key) {
  std::string& filter = question_.filter;
  if (key == kKeyEscape) filter.clear();
  if (key == kKeyEscape || key == kKeyEnter) {
    is_typing_ = false;
  } else if (key == kKeyBackspace) {
    while (!filter.empty() && (static_cast<uint8_t>(filter.back()) & 0xC0U) == 0x80)
      filter.pop_back();
    if (!filter.empty()) filter.pop_back();
  } else if (key >= ' ' && key < kKeyUp) {
    append_utf8(filter, key);
  }
}

void Dashboard::show(Pane pane) {
  pane_ = pane;
  followed_.reset();
}

void Dashboard::open_row() {
  if (cursor_ >= row_count()) return;
  if (pane_ == Pane::Threads) {
    const ThreadId thread = figures_.threads[cursor_].thread;
    question_.thread = thread == question_.thread ? ThreadId::None : thread;
  } else {
    question_.trail.push_back(figures_.code[cursor_].function);
  }
  show(Pane::Code);
}

void Dashboard::go_back() {
  if (pane_ == Pane::Code) {
    if (!question_.trail.empty()) {
      question_.trail.pop_back();
    } else if (!question_.filter.empty()) {
      question_.filter.clear();
    } else {
      question_.thread = ThreadId::None;
    }
  }
  show(Pane::Code);
}

void Dashboard::next_mode() {
  std::vector<Mode> modes = modes_;
  for (const Mode mode : kMemoryModes) {
    if (profile_.info.heap && profile_.info.heap->has(mode)) modes.push_back(mode);
  }
  const auto index = std::ranges::find(modes, question_.mode) - modes.begin();
  question_.mode = modes[(static_cast<size_t>(index) + 1) % modes.size()];
}

bool Dashboard::change_question(Key key) {
  switch (key) {
    case 'l':
      question_.by_line = !question_.by_line;
      question_.trail.clear();
      return true;
    case 'f':
      question_.folds_libraries = !question_.folds_libraries;
      return true;
    case 'o':
      question_.sort = question_.shown_sort();
      question_.sort = static_cast<SortKey>((static_cast<int>(question_.sort) + 1) %
                                            (static_cast<int>(SortKey::Name) + 1));
      return true;
    case 'm':
      next_mode();
      return true;
    case '/':
      is_typing_ = true;
      question_.trail.clear();
      return true;
    default:
      return false;
  }
}

Request Dashboard::press(Key key, size_t page) {
  message.clear();
  if (is_typing_) {
    type(key);
  } else if (key == 'q') {
    return Request::Quit;
  } else if (key == 'd' && has_running_command) {
    return Request::Detach;
  } else if (key == 's') {
    return Request::Save;
  } else if (pane_ == Pane::Help || change_question(key)) {
    show(Pane::Code);
  } else if (move(key, page)) {
    return Request::None;
  } else if (key == kKeyEnter || key == kKeyRight || key == 'c') {
    open_row();
  } else if (key == kKeyEscape || key == kKeyLeft || key == kKeyBackspace) {
    go_back();
  } else if (key == 't' || key == '\t') {
    show(pane_ == Pane::Threads ? Pane::Code : Pane::Threads);
  } else if (key == '?' || key == 'h') {
    show(Pane::Help);
  } else if (key == 'w') {
    shows_whole_ = !shows_whole_;
    refresh();
  } else if (key == ' ' || key == 'p') {
    whole_ = history_.whole();  // so that both windows stop at the same moment
    is_paused_ = !is_paused_;
    refresh();
  }
  answer();
  return Request::None;
}

}  // namespace truestack
