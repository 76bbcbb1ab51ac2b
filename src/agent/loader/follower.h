#pragma once

#include "agent/loader/journal.h"
#include "agent/loader/program.h"

namespace truestack::loader {

// Decides the environment of a program that is about to start: with the loader, or without it where
// that would be noticed. The launcher and the loader both use it. Safe after vfork.
class Follower {
 public:
  // `defaults` is as in the file of that name, and must outlive this.
  void begin(std::string_view folder, std::string_view defaults = "", Journal* journal = nullptr);
  void end() { is_following_ = false; }
  bool is_following() const { return is_following_; }

  // Only a count has a journal. The timer's recorder sees for itself what the agent has missed.
  Journal* journal() const { return journal_; }
  void note(Cause cause, const char* text) const {
    if (journal_ != nullptr) journal_->note(cause, text);
  }

  const char* folder() const { return value_in(folder_entry_.get(), kFolderVariable); }
  void find_library(const char* name, Path& path) const;

  // The bytes that environment_for() needs.
  size_t room_for(char* const* environment) const;

  // Makes it in `room`. Entries that stay as they are keep their address. If Python will run
  // unseen, the journal gets to know.
  char** environment_for(const Program& program, char* const* arguments, char* const* environment,
                         void* room) const;

  // The same for our own process: its environment as it would have been without us.
  char** environment_without_agent(char* const* environment, void* room) const {
    return rewrite(environment, false, room);
  }

 private:
  char** rewrite(char* const* environment, bool follows, void* room) const;
  void note_unseen_python(const Program& program, char* const* arguments, Cause obstacle) const;
  size_t most_entries(char* const* environment) const;
  Cause obstacle_for(const Program& program) const;
  char* write_preload(const char* old, bool follows, char* end) const;

  std::atomic<bool> is_following_ = false;
  Journal* journal_ = nullptr;
  Path folder_entry_;
  Path loader_;
  std::string_view defaults_;
};

}  // namespace truestack::loader
