#pragma once

#include <string>

#include "base/json_writer.h"
#include "os/io/output_file.h"

namespace truestack {

// JSON on its way to a file.
class JsonOutput {
 public:
  explicit JsonOutput(OutputFile& output) : output_(output) {}

  // Hands on what has been written so far.
  JsonWriter* operator->() {
    if (text_.size() >= 64 * 1024) {
      output_.write(text_);
      text_.clear();
    }
    return &writer_;
  }

  void finish() { output_.write(text_ + '\n'); }

 private:
  OutputFile& output_;
  std::string text_;
  JsonWriter writer_{text_};
};

}  // namespace truestack
