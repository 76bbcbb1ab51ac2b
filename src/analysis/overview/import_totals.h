#pragma once

#include <string>
#include <vector>

#include "analysis/code/own_code.h"
#include "analysis/selection/selection.h"

namespace truestack {

struct Imports {
  // A library's package with all that it imports in turn, or a module of the user's without that.
  struct Module {
    std::string name;
    FrameId importer{};  // the line of the user's that led to most of it, if any
    double weight = 0;
  };

  double total = 0;
  std::vector<Module> modules;  // largest first
};

Imports import_totals(const Selection& selection, const OwnCode& own);

}  // namespace truestack
