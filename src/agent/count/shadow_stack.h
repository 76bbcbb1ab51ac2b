#pragma once

// One thread's frames, and how far each has been counted.
//
// Every event is checked against the interpreter's own stack. Where the two differ, ours is made to
// match: counting began under running frames, a greenlet switched, or throw() linked a suspended
// generator in. All frames but the innermost are counted up to the instruction that they are in.

#include <unordered_map>
#include <vector>

#include "agent/count/ledger.h"

namespace truestack::counter {

struct Activation {
  const RawFrame* frame = nullptr;
  const Object* code = nullptr;
  const Object* counted_code = nullptr;  // `code`, unless its instructions don't count just now
  const Flow* flow = nullptr;
  const uint32_t* instruction_of_unit = nullptr;  // the flow's, one load nearer
  Site* sites = nullptr;
  Edge* edge = nullptr;              // that it was entered by; null if it is hidden
  Edge* through = nullptr;           // the C function between it and its caller
  Edge* builtin = nullptr;           // the C function that its current instruction has called
  const Object* receiver = nullptr;  // of that call
  Position position = Position::Lost;
  bool counts_calls = false;
  bool is_adopted = false;  // it has had no event since it was found running
  bool is_closing = false;  // only our monitoring makes it run
};

class ShadowStack {
 public:
  explicit ShadowStack(const Python& python) : python_(python) {}

  // Counts into a new ledger. A forked child goes on from where its parent was.
  void replace_ledger(std::unique_ptr<Ledger> ledger, bool keep_position);
  Ledger* ledger() const { return ledger_.get(); }

  // Forgets the frames, which have run on unseen.
  void clear();

  // Takes on the frames that are running now, from the instructions that they are in.
  void adopt(const RawFrame* frame);

  // The activation of the frame that has an event. Null if it doesn't count.
  Activation* find(const RawFrame* frame, const Object* code) {
    if (top_->frame == frame && top_->counted_code == code) [[likely]]
      return top_;
    return find_after_matching(frame, code);
  }

  // A function starts, or a generator goes on. Null if it doesn't count.
  Activation* enter(const RawFrame* frame, const Object* code, bool is_call) {
    const RawFrame* caller = python_.previous(frame);
    if (caller != top_->frame) caller = python_.visible(caller);
    if (caller != top_->frame) [[unlikely]]
      match(caller);
    if (!exclusions_.empty()) [[unlikely]]
      resume_exclusion(frame, is_call);
    return push(frame, code, is_call);
  }

  void leave(const RawFrame* frame) {
    if (top_->frame != frame) [[unlikely]]
      match(frame);
    if (top_->frame == frame) pop();
    if (!exclusions_.empty() && exclusions_.contains(frame)) [[unlikely]]
      apply_exclusions(python_.previous(frame));
  }

  // Counts all up to and with an instruction that has begun anew.
  void advance(Activation& active, uint32_t instruction) {
    const Segment* segment = active.sites[instruction].segments;
    if (segment != nullptr && segment->from == active.position) [[likely]]
      ledger_->run(*segment, *active.edge);
    else
      advance_by_search(active, instruction);
    active.position = within(instruction);
    active.builtin = nullptr;
  }

  // The same for an instruction that may have been counted already.
  void reach(Activation& active, uint32_t instruction) {
    if (active.position != within(instruction)) advance(active, instruction);
  }

  // Counts one instruction of code that has an event for each.
  void step(Activation& active, uint32_t instruction) {
    ledger_->run(ledger_->lone_segment(*active.edge->callee, instruction), *active.edge);
    active.position = within(instruction);
    active.builtin = nullptr;
  }

  // A C function is not pushed until it calls back into Python.
  void call(Activation& active, uint32_t instruction, const Object* callable,
            const Object* first_argument = nullptr) {
    const MethodDefinition* definition = python_.definition_of(callable);
    if (definition == nullptr) return;
    active.builtin = &ledger_->builtin_edge(
        {&active.sites[instruction], active.edge->callee, instruction}, definition, callable);
    active.receiver = python_.receiver_of(callable, first_argument);
    Ledger::count_call(*active.builtin);
  }

  bool is_excluded() const { return !top_->counts_calls; }

  // Begins or ends `truestack.exclude()`. It holds for the thread or, under a coroutine, for as
  // long as that is on the stack.
  void exclude(const RawFrame* frame, bool begins);
  void apply_exclusions(const RawFrame* frame);

 private:
  struct Parked {
    const RawFrame* frame = nullptr;
    const Object* code = nullptr;
    Position position = Position::Lost;
  };

  Activation* push(const RawFrame* frame, const Object* code, bool is_call) {
    if (top_ == &frames_.back()) [[unlikely]]
      grow();
    if (!top_->counts_calls) [[unlikely]]
      return push_hidden(frame, code, false);
    CallSite from = call_site();
    Edge& edge = ledger_->python_edge(from, code, python_.serial_of(code));
    if (edge.node == nullptr) [[unlikely]]
      return push_hidden(frame, code, edge.callee->body->owner == Owner::Relay);
    Edge* through = top_->builtin;
    if (through != nullptr) ledger_->open(*through);
    if (is_call) Ledger::count_call(edge);
    ledger_->open(edge);
    *++top_ = {.frame = frame,
               .code = code,
               .counted_code = code,
               .flow = &edge.callee->body->flow,
               .instruction_of_unit = edge.callee->body->flow.instruction_of_unit().data(),
               .sites = edge.callee->sites.data(),
               .edge = &edge,
               .through = through,
               .counts_calls = true};
    return top_;
  }

  void pop() {
    const Activation& left = *top_--;
    if (left.edge != nullptr) ledger_->close(*left.edge);
    if (left.through != nullptr) ledger_->close(*left.through);
  }

  // Counts the innermost frame up to its call, and says where that is.
  CallSite call_site() {
    if (top_->edge == nullptr) [[unlikely]]
      return hidden_call_site();
    const uint32_t instruction = top_->flow->at_unit(python_.unit_of(top_->frame));
    if (instruction == kNoInstruction) [[unlikely]]
      return ledger_->bottom();
    if (top_->position != within(instruction)) settle(*top_, instruction);
    if (Edge* builtin = top_->builtin) return {builtin->callee->sites.data(), builtin->callee, 0};
    return {&top_->sites[instruction], top_->edge->callee, instruction};
  }

  Activation* find_after_matching(const RawFrame* frame, const Object* code);
  Activation* push_hidden(const RawFrame* frame, const Object* code, bool counts_calls);
  CallSite hidden_call_site();
  void advance_by_search(Activation& active, uint32_t instruction);
  void settle(Activation& active, uint32_t instruction);
  void match(const RawFrame* frame);
  void park();
  void grow();
  Position position_in(const Activation& active) const;
  void resume_exclusion(const RawFrame* frame, bool is_call);
  void mute();
  void unmute(const RawFrame* frame);

  const Python& python_;
  std::vector<Activation> frames_ = std::vector<Activation>(64);  // the first is below all frames
  Activation* top_ = frames_.data();
  std::unique_ptr<Ledger> ledger_;
  std::unordered_map<const RawFrame*, Parked> parked_;        // the tops of stacks that were left
  std::unordered_map<const RawFrame*, uint32_t> exclusions_;  // by coroutine; null for the thread
  bool is_muted_ = false;
};

}  // namespace truestack::counter
