#pragma once

#include <optional>
#include <string>

#include "present/top/figures.h"
#include "present/top/history.h"
#include "present/top/keys.h"

namespace truestack {

enum class Pane : uint8_t { Code, Threads, Help };

// What a key asks of the program around the dashboard.
enum class Request : uint8_t { None, Save, Quit, Detach };

// What `top` shows, and how keys change that. dashboard_text.h draws it.
class Dashboard {
 public:
  Dashboard(Profile& source, const History& history, Mode mode, bool knows_tasks);

  // Takes up the latest samples, unless it is paused.
  void refresh();

  // `page` is how many rows Page Down moves.
  Request press(Key key, size_t page);

  const Profile& profile() const { return profile_; }
  const Question& question() const { return question_; }
  const Figures& figures() const { return figures_; }
  Pane pane() const { return pane_; }
  size_t cursor() const { return cursor_; }
  const Stretch& stretch() const { return shows_whole_ ? whole_ : recent_; }
  Coverage coverage() const { return history_.coverage(); }
  uint64_t resident_bytes() const { return history_.resident_bytes(); }
  bool shows_whole() const { return shows_whole_; }
  bool is_paused() const { return is_paused_; }
  bool is_typing() const { return is_typing_; }

  std::string message;  // until the next key
  std::string ending;   // why nothing more will come
  bool has_running_command = false;

 private:
  void answer();
  size_t row_count() const;
  uint64_t identity_of(size_t row) const;
  bool move(Key key, size_t page);
  void type(Key key);
  bool change_question(Key key);
  void next_mode();
  void open_row();
  void go_back();
  void show(Pane pane);

  Profile& profile_;
  const History& history_;
  std::vector<Mode> modes_;
  Stretch recent_;
  Stretch whole_;
  Question question_;
  Figures figures_;
  Pane pane_ = Pane::Code;
  size_t cursor_ = 0;
  std::optional<uint64_t> followed_;  // the row that the cursor was moved to, wherever it goes
  bool shows_whole_ = false;
  bool is_paused_ = false;
  bool is_typing_ = false;
};

}  // namespace truestack
