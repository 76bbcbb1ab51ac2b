#pragma once

namespace truestack {

struct DumpOptions {
  bool locals = false;
  bool native = false;
  bool tasks = false;
  bool may_stop = true;  // a thread that is running
};

}  // namespace truestack
