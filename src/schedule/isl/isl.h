#pragma once

// Wrappers for isl, the integer set library. It is loaded on first use: distributions ship no static build
// that can go into a shared library, and programs that keep to the automatic schedule should not need it.

#include <isl/aff.h>
#include <isl/map.h>
#include <isl/schedule.h>
#include <isl/schedule_node.h>
#include <isl/set.h>
#include <isl/union_map.h>
#include <isl/union_set.h>
#include <isl/val.h>

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

/// The function isl_`name`.
#define FRIT_ISL(name)                                                                                  \
  ([] {                                                                                                 \
    static const auto found = reinterpret_cast<decltype(&isl_##name)>(frit::isl::symbol("isl_" #name)); \
    return found;                                                                                       \
  }())

namespace frit::isl {

/// Throws `frit::Error`, with the name of the package, if isl is not installed.
[[nodiscard]] void* symbol(const char* name);

/// isl has run out of its budget, or has refused its input.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An isl context, which must outlive its objects. After an error isl returns null, and propagates null.
class Context {
 public:
  /// `operations` is the budget, in isl's own unit: an allocation, or a pivot of the simplex method.
  explicit Context(std::int64_t operations);
  [[nodiscard]] isl_ctx* get() const { return context_.get(); }

  /// These return their argument, or throw `Failure` if it stands for an error.
  [[nodiscard]] bool holds(isl_bool answer) const;
  [[nodiscard]] int count(isl_size size) const;
  template <typename T>
  [[nodiscard]] T* made(T* object) const {
    if (object == nullptr) fail();
    return object;
  }
  /// Takes the value, which must be an integer of at most 62 bits.
  [[nodiscard]] std::int64_t integer(isl_val* value) const;

 private:
  [[noreturn]] void fail() const;

  std::unique_ptr<isl_ctx, void (*)(isl_ctx*)> context_;
  std::int64_t operations_;
};

/// Owns an isl object. `*` gives a new reference, for `__isl_take`, and `get` lends one, for `__isl_keep`.
template <typename T>
class Ref {
 public:
  explicit Ref(T* object) : object_(object, release) {}
  [[nodiscard]] T* get() const { return object_.get(); }
  [[nodiscard]] T* operator*() const;

 private:
  static void release(T* object);

  std::shared_ptr<T> object_;
};

#define FRIT_ISL_REF(type)                                   \
  template <>                                                \
  inline isl_##type* Ref<isl_##type>::operator*() const {    \
    return FRIT_ISL(type##_copy)(get());                     \
  }                                                          \
  template <>                                                \
  inline void Ref<isl_##type>::release(isl_##type* object) { \
    FRIT_ISL(type##_free)(object);                           \
  }
FRIT_ISL_REF(aff)
FRIT_ISL_REF(map)
FRIT_ISL_REF(multi_union_pw_aff)
FRIT_ISL_REF(pw_aff)
FRIT_ISL_REF(schedule)
FRIT_ISL_REF(schedule_node)
FRIT_ISL_REF(set)
FRIT_ISL_REF(union_map)
FRIT_ISL_REF(union_pw_aff)
FRIT_ISL_REF(union_pw_multi_aff)
FRIT_ISL_REF(union_set)
#undef FRIT_ISL_REF

/// The function of each statement.
[[nodiscard]] std::vector<Ref<isl_pw_aff>> parts_of(const Context& context, const Ref<isl_union_pw_aff>& all);
/// The functions of each loop of a band.
[[nodiscard]] std::vector<Ref<isl_union_pw_aff>> members_of(const Context& context,
                                                            const Ref<isl_schedule_node>& band);
[[nodiscard]] std::vector<Ref<isl_union_pw_aff>> members_of(const Context& context,
                                                            const Ref<isl_multi_union_pw_aff>& all);
[[nodiscard]] std::vector<Ref<isl_set>> parts_of(const Context& context, const Ref<isl_union_set>& all);
[[nodiscard]] std::vector<Ref<isl_schedule_node>> children_of(const Context& context,
                                                              const Ref<isl_schedule_node>& node);
/// The set's tuple name, or empty.
[[nodiscard]] std::string name_of(const Ref<isl_set>& set);
/// The coordinates of a set's lexicographically least point, or none if it is empty. Consumes `set`.
[[nodiscard]] std::vector<std::int64_t> least_point(const Context& context, isl_set* set);

}  // namespace frit::isl
