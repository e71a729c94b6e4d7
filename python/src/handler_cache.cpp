#include "handler_cache.h"

#include <algorithm>
#include <utility>

namespace frit::python {
namespace {

constexpr std::size_t kCapacity = 256;

}  // namespace

struct HandlerCache::Entry {
  Entry(const Signature& signature, nb::object handler_object)
      : words(signature.words().begin(), signature.words().end()), handler(std::move(handler_object)) {
    for (PyObject* object : signature.objects()) objects.push_back(nb::borrow(object));
  }

  [[nodiscard]] bool matches(const Signature& signature) const {
    const auto same = [](nb::handle mine, nb::handle theirs) {
      return mine.is(theirs) || mine.equal(theirs);
    };
    return std::equal(words.begin(), words.end(), signature.words().begin(), signature.words().end()) &&
           std::equal(objects.begin(), objects.end(), signature.objects().begin(), signature.objects().end(),
                      same);
  }

  std::vector<std::uint64_t> words;
  std::vector<nb::object> objects;
  Handler handler;
};

std::shared_ptr<const Handler> HandlerCache::find(const Signature& signature) {
  const std::shared_ptr<const Entry> entry = promote(signature);
  if (!entry) return nullptr;
  return {entry, &entry->handler};
}

std::shared_ptr<const Handler> HandlerCache::insert(const Signature& signature, nb::object handler) {
  const auto entry = std::make_shared<const Entry>(signature, std::move(handler));
  // Another thread may have traced the same call meanwhile.
  std::shared_ptr<const Entry> dropped = promote(signature);
  if (!dropped && slots_.size() >= kCapacity) dropped = slots_.back().entry;
  remove(dropped.get());
  slots_.insert(slots_.begin(), {signature.hash(), entry});
  return {entry, &entry->handler};
}

void HandlerCache::clear() { const std::vector<Slot> dropped = std::exchange(slots_, {}); }

int HandlerCache::traverse(visitproc visit, void* arg) const {
  for (const Slot& slot : slots_) {
    Py_VISIT(slot.entry->handler.object().ptr());
    for (const nb::object& object : slot.entry->objects) Py_VISIT(object.ptr());
  }
  return 0;
}

std::shared_ptr<const HandlerCache::Entry> HandlerCache::promote(const Signature& signature) {
  const std::size_t hash = signature.hash();
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].hash != hash) continue;
    std::shared_ptr<const Entry> entry = slots_[i].entry;
    if (!entry->matches(signature)) continue;
    if (i > 0 && i < slots_.size() && slots_[i].entry == entry) {
      const auto slot = slots_.begin() + static_cast<std::ptrdiff_t>(i);
      std::rotate(slots_.begin(), slot, slot + 1);
    }
    return entry;
  }
  return nullptr;
}

// The caller holds the entry, so nothing is destroyed while the slots move.
void HandlerCache::remove(const Entry* entry) {
  std::erase_if(slots_, [entry](const Slot& slot) { return slot.entry.get() == entry; });
}

}  // namespace frit::python
