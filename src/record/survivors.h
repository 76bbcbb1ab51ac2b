#pragma once

#include "record/books/books.h"

namespace truestack {

// The Python descendants that are still there when the recorded process has ended.
class Survivors {
 public:
  explicit Survivors(const Books& books) : books_(books) {}

  // Helpers such as multiprocessing's resource tracker end just after their parent, and a daemon
  // may have yet to start Python. Whether those have had their time.
  bool has_waited_enough(int64_t waited_ns);

  // A sentence that names them, as of the end of the wait. Nothing if there are none.
  std::optional<std::string> describe() const;

 private:
  const Books& books_;
  std::vector<std::string> names_;
  int64_t next_look_ns_ = 0;
};

}  // namespace truestack
