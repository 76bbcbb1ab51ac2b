#pragma once

#include <vector>

#include "analysis/selection/selection.h"
#include "present/page/code_tables.h"
#include "present/page/payload.h"

namespace truestack {

// Whether a thread waits. A suspended task is no thread.
bool is_waiting(const Sample& sample, const Info& info);

// Writes a row for each stack of `order` and each reason that it waited for, with the place that
// is to blame, both as the stack is and with libraries folded.
void write_waits(const std::vector<Sample>& samples, const Selection& selection,
                 const std::vector<StackId>& order, CodeTables& code, Payload& payload);

}  // namespace truestack
