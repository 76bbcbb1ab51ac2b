#pragma once

#include "formats/common/naming.h"
#include "formats/io/json_output.h"
#include "formats/transform/sample_log.h"
#include "model/profile.h"

namespace truestack {

// The base of writers whose format is one JSON object, with the samples thread by thread.
class JsonThreadsWriter : public SamplesByThread {
 public:
  JsonThreadsWriter(Profile& profile, OutputFile& output)
      : profile_(profile), stacks_(profile.stacks), json_(output) {}

  void finish() final {
    placeholder_ = placeholder(profile_.stacks);
    json_->begin_object();
    write_members();
    json_->end_object();
    json_.finish();
  }

 protected:
  // These formats would lose the weight of the empty stack.
  StackId never_empty(StackId stack) const { return stack == StackId::None ? placeholder_ : stack; }

  Profile& profile_;
  const Stacks& stacks_;
  JsonOutput json_;

 private:
  virtual void write_members() = 0;

  StackId placeholder_{};
};

}  // namespace truestack
