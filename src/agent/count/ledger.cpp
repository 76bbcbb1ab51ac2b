#include "agent/count/ledger.h"

#include <unistd.h>

#include "agent/count/counter.h"

namespace truestack::counter {

Ledger::Ledger(std::shared_ptr<ImageWriter> image, Catalog& catalog, std::mutex& lock)
    : image_(std::move(image)), catalog_(catalog), lock_(lock) {
  const std::scoped_lock guard(lock_);
  clock_ = image_->add(cursor_, image::Clock{.id = image_->new_clock_id()});
  // Threads that run at the same time would fight over its cache line.
  if (clock_->id == 1 || !Counter::existing().python().version.free_threaded)
    last_place_ = image_->last_place();
}

Callee& Ledger::callee_of(const KnownFunction& function, Body* body) {
  Callee& callee = callees_[{&function, body}];
  if (callee.function != nullptr) return callee;
  if (body == nullptr || body->owner == Owner::Program) {
    callee.sites.resize(body == nullptr ? 1 : body->flow.size());
    for (uint32_t i = 0; body != nullptr && i < body->flow.size(); ++i)
      callee.sites[i].role = body->flow[i].role;
    const auto& [name, id] = function;
    const std::scoped_lock guard(lock_);
    if (image_->introduce_function(id)) {
      const bool is_relative = !name.is_builtin && name.file.find_first_of("/<") != 0;
      const std::string folder = is_relative ? working_folder() : "";
      image_->add(cursor_,
                  image::Function{.id = id,
                                  .is_builtin = name.is_builtin ? 1U : 0U,
                                  .line = name.line,
                                  .name_size = static_cast<uint32_t>(name.name.size()),
                                  .file_size = static_cast<uint32_t>(name.file.size()),
                                  .folder_size = static_cast<uint32_t>(folder.size()),
                                  .uid = geteuid(),
                                  .gid = getegid()},
                  name.name + name.file + folder);
    }
    image::Node*& node = nodes_[&function];
    if (node == nullptr)
      node = image_->add(cursor_, image::Node{.function = id, .clock = clock_->id});
    callee.node = node;
  }
  callee.body = body;
  callee.function = &function;
  return callee;
}

Edge& Ledger::find_python_edge(const CallSite& from, const Object* code, uint32_t serial) {
  Body& body = catalog_.body_of(code);
  return find_edge(from, callee_of(*body.function, &body), code, serial);
}

Edge& Ledger::find_builtin_edge(const CallSite& from, const MethodDefinition* key,
                                const Object* callable) {
  return find_edge(from, callee_of(catalog_.builtin(callable), nullptr), key, 0);
}

Edge& Ledger::find_edge(const CallSite& from, Callee& callee, const void* key, uint32_t serial) {
  Edge& edge = edges_[{from.site, &callee}];
  if (edge.record == nullptr && callee.node != nullptr) {
    const KnownFunction* caller = from.caller == nullptr ? nullptr : from.caller->function;
    const Body* body = from.caller == nullptr ? nullptr : from.caller->body;
    edge.depth = &depths_[{caller, callee.function}];
    const std::scoped_lock guard(lock_);
    edge.record = image_->add(
        cursor_, image::Edge{.caller = caller == nullptr ? 0 : caller->second,
                             .line = body == nullptr ? kUnknown : body->flow[from.instruction].line,
                             .callee = callee.function->second,
                             .clock = clock_->id});
  }
  edge = {from.site, key, serial, &callee, callee.node, edge.record, edge.depth};
  recent_slot(*from.site, key) = from.site->last_edge = &edge;
  return edge;
}

Segment* Ledger::find_segment(Callee& callee, Position from, uint32_t last) {
  Site& site = callee.sites[last];
  for (Segment** link = &site.segments; *link != nullptr; link = &(*link)->next) {
    Segment* segment = *link;
    if (segment->from != from) continue;
    *link = segment->next;
    segment->next = std::exchange(site.segments, segment);
    return segment;
  }
  const std::scoped_lock guard(lock_);
  const auto path = callee.body->flow.path(from, last);
  return path ? &add_segment(callee, from, *path) : nullptr;
}

Segment& Ledger::lone_segment(Callee& callee, uint32_t instruction) {
  if (Segment* segment = callee.sites[instruction].segments) return *segment;
  const std::scoped_lock guard(lock_);
  // No position is within no instruction, so no other event finds it.
  return add_segment(callee, within(kNoInstruction), {instruction});
}

Segment& Ledger::add_segment(Callee& callee, Position from, const std::vector<uint32_t>& path) {
  // No event tells of a subinterpreter, but some code always runs for the first time after one.
  Counter::existing().look_for_subinterpreters();
  std::vector<image::LineShare> shares;
  uint32_t opcodes = 0;
  for (const uint32_t index : path) {
    const Instruction& instruction = callee.body->flow[index];
    if (shares.empty() || shares.back().line != instruction.line)
      shares.push_back({instruction.line, 0});
    shares.back().opcodes += instruction.weight;
    opcodes += instruction.weight;
  }
  image::Segment* record = image_->add(
      cursor_,
      image::Segment{.function = callee.function->second,
                     .lines = static_cast<uint32_t>(shares.size())},
      {reinterpret_cast<const char*>(shares.data()), shares.size() * sizeof(image::LineShare)});
  Site& site = callee.sites[path.back()];
  site.segments = &segments_.emplace_back(
      Segment{from, opcodes, record, site.segments, {callee.function->second, shares.back().line}});
  return *site.segments;
}

bool Ledger::silence(Callee& callee, uint32_t instruction, size_t way) {
  const std::scoped_lock guard(lock_);
  return callee.body->flow.silence(instruction, way);
}

}  // namespace truestack::counter
