#pragma once

namespace truestack {

// Asks for punctual wake-ups and many descriptors. Children inherit these, so launch them first.
void tune_self_for_sampling();

}  // namespace truestack
