#pragma once

#include <sys/types.h>

#include "os/io/descriptor.h"

namespace truestack {

// Tells a signal sent to us alone, which a launched command must be given, from one sent to our
// whole process group, which it already has. A second Ctrl-C makes many programs quit at once, and
// nothing in a signal says which kind it is. So an idle child sits in the group and is asked.
class SignalWitness {
 public:
  SignalWitness();
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  bool also_received(int signal);
  pid_t pid() const { return pid_; }

 private:
  pid_t pid_ = 0;
  Descriptor socket_;
};

}  // namespace truestack
