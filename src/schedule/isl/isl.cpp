#include "schedule/isl/isl.h"

#include <dlfcn.h>
#include <isl/ilp.h>
#include <isl/options.h>

#include <cmath>

#include "frit/error.h"
#include "support/format.h"

namespace frit::isl {

void* symbol(const char* name) {
  static void* const library = [] {
    void* const found = dlopen("libisl.so.23", RTLD_NOW | RTLD_LOCAL);
    return found != nullptr ? found : dlopen("libisl.so", RTLD_NOW | RTLD_LOCAL);
  }();
  if (void* const found = library == nullptr ? nullptr : dlsym(library, name)) return found;
  throw Error(
      "hints and schedules other than \"auto\" need the library isl, release 0.24 or newer. Install libisl23 "
      "on Debian or Ubuntu, and isl elsewhere");
}

Context::Context(std::int64_t operations)
    : context_(FRIT_ISL(ctx_alloc)(), FRIT_ISL(ctx_free)), operations_(operations) {
  if (!context_) throw MemoryError("out of memory");
  FRIT_ISL(options_set_on_error)(get(), ISL_ON_ERROR_CONTINUE);
  FRIT_ISL(ctx_set_max_operations)(get(), operations);
}

void Context::fail() const {
  if (FRIT_ISL(ctx_last_error)(get()) == isl_error_quota)
    throw Failure(text("isl exceeded its budget of {} operations", operations_));
  const char* const message = FRIT_ISL(ctx_last_error_msg)(get());
  throw Failure(text("isl failed: {}", message == nullptr ? "syntax error" : message));
}

bool Context::holds(isl_bool answer) const { return count(answer) != 0; }

int Context::count(isl_size size) const {
  if (size < 0) fail();
  return size;
}

std::int64_t Context::integer(isl_val* value) const {
  const std::unique_ptr<isl_val, decltype(&isl_val_free)> owned(made(value), FRIT_ISL(val_free));
  if (!holds(FRIT_ISL(val_is_int)(value)) || std::abs(FRIT_ISL(val_get_d)(value)) >= 0x1p62)
    throw Failure("a number is too large, or no integer");
  return FRIT_ISL(val_get_num_si)(value);
}

namespace {

/// For isl's `foreach` functions.
template <typename T>
isl_stat append(T* object, void* list) noexcept {
  try {
    static_cast<std::vector<Ref<T>>*>(list)->emplace_back(object);
    return isl_stat_ok;
  } catch (const std::bad_alloc&) {
    return isl_stat_error;
  }
}

}  // namespace

std::vector<Ref<isl_pw_aff>> parts_of(const Context& context, const Ref<isl_union_pw_aff>& all) {
  std::vector<Ref<isl_pw_aff>> parts;
  (void)context.count(FRIT_ISL(union_pw_aff_foreach_pw_aff)(all.get(), append<isl_pw_aff>, &parts));
  return parts;
}

std::vector<Ref<isl_set>> parts_of(const Context& context, const Ref<isl_union_set>& all) {
  std::vector<Ref<isl_set>> parts;
  (void)context.count(FRIT_ISL(union_set_foreach_set)(all.get(), append<isl_set>, &parts));
  return parts;
}

std::vector<Ref<isl_union_pw_aff>> members_of(const Context& context, const Ref<isl_schedule_node>& band) {
  return members_of(context, Ref(FRIT_ISL(schedule_node_band_get_partial_schedule)(band.get())));
}

std::vector<Ref<isl_union_pw_aff>> members_of(const Context& context,
                                              const Ref<isl_multi_union_pw_aff>& all) {
  std::vector<Ref<isl_union_pw_aff>> members;
  while (std::ssize(members) < context.count(FRIT_ISL(multi_union_pw_aff_size)(all.get())))
    members.emplace_back(FRIT_ISL(multi_union_pw_aff_get_at)(all.get(), static_cast<int>(members.size())));
  return members;
}

std::vector<Ref<isl_schedule_node>> children_of(const Context& context, const Ref<isl_schedule_node>& node) {
  std::vector<Ref<isl_schedule_node>> children;
  while (std::ssize(children) < context.count(FRIT_ISL(schedule_node_n_children)(node.get())))
    children.emplace_back(FRIT_ISL(schedule_node_get_child)(node.get(), static_cast<int>(children.size())));
  return children;
}

std::string name_of(const Ref<isl_set>& set) {
  const char* const name = FRIT_ISL(set_get_tuple_name)(set.get());
  return name == nullptr ? "" : name;
}

std::vector<std::int64_t> least_point(const Context& context, isl_set* set) {
  const Ref least(FRIT_ISL(set_lexmin)(set));
  std::vector<std::int64_t> point;
  if (context.holds(FRIT_ISL(set_is_empty)(least.get()))) return point;
  while (std::ssize(point) < context.count(FRIT_ISL(set_dim)(least.get(), isl_dim_set)))
    point.push_back(context.integer(FRIT_ISL(set_dim_min_val)(*least, static_cast<int>(point.size()))));
  return point;
}

}  // namespace frit::isl
