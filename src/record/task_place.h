#pragma once

#include "model/copier.h"

namespace truestack {

// Which part of a thread's stack is the task that it runs, and where that belongs among the tasks.
struct TaskPlace {
  StackId parents{};          // the tasks that await it, ending in the task marker; or none
  uint32_t outer_frames = 0;  // Python frames of the thread that lie outside it
  TaskId task{};
  TaskId parent_task{};

  void renew(ProfileCopier& keep) {
    parents = keep(parents);
    task = keep(task);
    parent_task = keep(parent_task);
  }
};

// The task's side of a thread's sample. Whatever frames follow its coroutine stay, native ones too.
Sample as_task_sample(Stacks& stacks, Sample of_thread, const TaskPlace& place);

}  // namespace truestack
