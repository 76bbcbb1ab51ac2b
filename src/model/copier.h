#pragma once

#include <unordered_map>
#include <vector>

#include "model/profile.h"

namespace truestack {

// Copies rows from one profile to another when they are first asked for, with all that they refer
// to. Each call takes an id in the first and gives the id in the second.
class ProfileCopier {
 public:
  ProfileCopier(const Profile& from, Profile& to) : from_(from), to_(to) {}

  StringId operator()(StringId id);
  FunctionId operator()(FunctionId id);
  FrameId operator()(FrameId id);
  StackId operator()(StackId id);
  ProcessId operator()(ProcessId id);
  ThreadId operator()(ThreadId id);
  TaskId operator()(TaskId id);
  Sample operator()(const Sample& sample) { return renumbered(sample, *this); }

  // A thread's name, or a process's Python, may arrive or change after its row was copied.
  void update_names();

  // For when the first profile has been replaced by what `renewal` copied out of it.
  void follow(const ProfileCopier& renewal);

 private:
  template <typename Id>
  using Copies = std::unordered_map<Id, Id>;

  const Profile& from_;
  Profile& to_;
  Copies<FunctionId> functions_;
  Copies<FrameId> frames_;
  std::vector<StackId> stacks_;  // by index, since every sample asks
  Copies<ProcessId> processes_;
  Copies<ThreadId> threads_;
  Copies<TaskId> tasks_;
  std::vector<StackId> uncopied_;
};

}  // namespace truestack
