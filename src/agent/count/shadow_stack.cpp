#include "agent/count/shadow_stack.h"

#include <algorithm>

namespace truestack::counter {

void ShadowStack::replace_ledger(std::unique_ptr<Ledger> ledger, bool keep_position) {
  if (keep_position)
    park();
  else
    parked_.clear();
  top_ = frames_.data();
  top_->counts_calls = !is_muted_;
  ledger_ = std::move(ledger);
}

void ShadowStack::clear() {
  while (top_ != frames_.data()) pop();
  parked_.clear();
}

void ShadowStack::grow() {
  const auto depth = top_ - frames_.data();
  frames_.resize(2 * frames_.size());
  top_ = frames_.data() + depth;
}

Activation* ShadowStack::push_hidden(const RawFrame* frame, const Object* code, bool counts_calls) {
  *++top_ = {.frame = frame, .code = code, .counts_calls = counts_calls};
  return nullptr;
}

// What a relay calls belongs to the relay's caller.
CallSite ShadowStack::hidden_call_site() {
  if (top_ == frames_.data() || top_[-1].edge == nullptr) return ledger_->bottom();
  const Activation& caller = top_[-1];
  const uint32_t instruction = caller.flow->at_unit(python_.unit_of(caller.frame));
  if (instruction == kNoInstruction) return ledger_->bottom();
  return {&caller.sites[instruction], caller.edge->callee, instruction};
}

void ShadowStack::advance_by_search(Activation& active, uint32_t instruction) {
  if (active.position == Position::Lost || active.flow->needs_instruction_events()) return;
  if (const Segment* segment =
          ledger_->find_segment(*active.edge->callee, active.position, instruction))
    ledger_->run(*segment, *active.edge);
  else if (!active.is_adopted)
    ledger_->note(image::kLostTrack);
}

// Finalizers and signal handlers also run where a frame's instruction is not the one that it has
// reached: after the event of a jump, and after RERAISE has restored an earlier one.
void ShadowStack::settle(Activation& active, uint32_t instruction) {
  const Role role = (*active.flow)[instruction].role;
  if (role == Role::Branch || role == Role::JumpBackward || active.position == Position::Lost ||
      active.flow->needs_instruction_events())
    return;
  const Segment* segment =
      ledger_->find_segment(*active.edge->callee, active.position, instruction);
  if (segment == nullptr) return;
  ledger_->run(*segment, *active.edge);
  active.position = within(instruction);
  active.builtin = nullptr;
}

Position ShadowStack::position_in(const Activation& active) const {
  const uint32_t instruction = active.flow->at_unit(python_.unit_of(active.frame));
  return instruction == kNoInstruction ? Position::Lost : within(instruction);
}

// A frame within a call will run on before its next event. A generator that throw() linked in
// won't, and may never be seen again.
void ShadowStack::park() {
  if (top_->counted_code == nullptr || top_->position == Position::Lost) return;
  const uint32_t instruction = static_cast<uint32_t>(top_->position) / 2;
  const Role role = (*top_->flow)[instruction].role;
  if (role != Role::Resume && role != Role::Exit && !top_->flow->needs_instruction_events())
    parked_[top_->frame] = {top_->frame, top_->code, top_->position};
}

void ShadowStack::match(const RawFrame* frame) {
  std::vector<const RawFrame*> real;
  for (frame = python_.visible(frame); frame != nullptr;
       frame = python_.visible(python_.previous(frame)))
    real.push_back(frame);

  const Activation* shared = frames_.data();
  for (; shared != top_ && !real.empty(); real.pop_back(), ++shared) {
    if (shared[1].frame != real.back() || shared[1].code != python_.code_of(real.back())) break;
  }
  if (shared != top_) park();
  while (shared != top_) pop();

  for (; !real.empty(); real.pop_back()) {
    Activation* active = push(real.back(), python_.code_of(real.back()), false);
    if (active == nullptr) continue;
    const auto parked = parked_.extract(active->frame);
    active->is_adopted = parked.empty() || parked.mapped().code != active->code;
    active->position = active->is_adopted ? position_in(*active) : parked.mapped().position;
  }
}

void ShadowStack::adopt(const RawFrame* frame) {
  match(frame);
  apply_exclusions(frame);
}

Activation* ShadowStack::find_after_matching(const RawFrame* frame, const Object* code) {
  if (frame == nullptr || python_.code_of(frame) != code) return nullptr;
  if (top_->frame != frame || top_->code != code) {
    const bool was_on_stack = std::any_of(
        frames_.data(), top_ + 1, [&](const Activation& each) { return each.frame == frame; });
    match(frame);
    // It was found at this very event, so the way here is not known.
    if (!was_on_stack && top_->frame == frame && top_->is_adopted) top_->position = Position::Lost;
  }
  return top_->frame == frame && top_->counted_code != nullptr ? top_ : nullptr;
}

void ShadowStack::exclude(const RawFrame* frame, bool begins) {
  const RawFrame* holder = python_.visible(frame);
  while (holder != nullptr && !python_.has_flags(holder, kCoroutineFlag | kAsyncGeneratorFlag))
    holder = python_.visible(python_.previous(holder));
  if (begins) {
    ++exclusions_[holder];
    return;
  }
  const auto found = exclusions_.find(exclusions_.contains(holder) ? holder : nullptr);
  if (found != exclusions_.end() && --found->second == 0) exclusions_.erase(found);
}

void ShadowStack::apply_exclusions(const RawFrame* frame) {
  bool is_excluded = exclusions_.contains(nullptr);
  for (const RawFrame* at = frame; at != nullptr && !is_excluded && !exclusions_.empty();
       at = python_.previous(at))
    is_excluded = exclusions_.contains(at);
  if (is_excluded == is_muted_) return;
  match(frame);
  if (is_excluded)
    mute();
  else
    unmute(frame);
}

void ShadowStack::resume_exclusion(const RawFrame* frame, bool is_call) {
  if (is_call) {
    exclusions_.erase(frame);  // of a dead coroutine that had this address
  } else if (!is_muted_ && exclusions_.contains(frame)) {
    call_site();
    mute();
  }
}

void ShadowStack::mute() {
  is_muted_ = true;
  for (Activation* each = frames_.data(); each <= top_; ++each) {
    each->counted_code = nullptr;
    each->counts_calls = false;
  }
}

void ShadowStack::unmute(const RawFrame* frame) {
  is_muted_ = false;
  frames_[0].counts_calls = true;
  Activation* each = frames_.data() + 1;
  for (; each <= top_ && each->edge != nullptr; ++each) {
    const Position position = position_in(*each);
    if (position != each->position) each->builtin = nullptr;
    each->position = position;
    each->counted_code = each->code;
    each->counts_calls = true;
  }
  // Frames that began while muted have no edges yet.
  while (top_ >= each) pop();
  match(frame);
}

}  // namespace truestack::counter
