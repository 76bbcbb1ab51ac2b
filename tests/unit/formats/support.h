#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <map>
#include <string>
#include <vector>

#include "app/formats.h"

namespace truestack {

struct Collector final : Sink {
  void add_sample(const Sample& sample) override { samples.push_back(sample); }
  void add_memory(const MemoryReading& reading) override { memory.push_back(reading); }

  std::vector<Sample> samples;
  std::vector<MemoryReading> memory;
};

// A profile with its samples.
struct Loaded {
  // Function names, outermost first, joined by '>'.
  std::string path_of(StackId stack) const {
    std::vector<FrameId> frames;
    profile.stacks.unfold(stack, frames);
    std::string path;
    for (const FrameId frame : frames) {
      if (!path.empty()) path += '>';
      path += name_of_function(profile.stacks[frame].function);
    }
    return path;
  }

  const std::string& name_of_function(FunctionId id) const {
    return profile.stacks[profile.stacks[id].name];
  }

  std::map<std::string, double> weights() const {
    std::map<std::string, double> sums;
    for (const Sample& sample : samples) sums[path_of(sample.stack)] += sample.weight;
    return sums;
  }

  Profile profile;
  std::vector<Sample> samples;
};

inline Loaded load_bytes(std::string bytes) {
  Loaded loaded;
  Collector collector;
  Input input = Input::from_bytes(std::move(bytes));
  read_profile(input, loaded.profile, collector);
  loaded.samples = std::move(collector.samples);
  return loaded;
}

inline std::string save_as(std::string_view format, Loaded loaded) {
  const std::string path = testing::TempDir() + "truestack-unit-" + std::to_string(getpid());
  OutputFile output(path);
  const auto writer = choose_output_format(format, "").make_writer(loaded.profile, output, {});
  for (const Sample& sample : loaded.samples) writer->add_sample(sample);
  writer->finish();
  output.publish();
  Input input(path);
  unlink(path.c_str());
  return std::string(input.take_rest());
}

}  // namespace truestack
