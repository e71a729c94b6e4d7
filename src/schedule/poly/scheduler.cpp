#include "schedule/poly/scheduler.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <map>
#include <optional>
#include <utility>

#include "frit/error.h"
#include "kernel/contraction.h"
#include "schedule/auto/auto_schedule.h"
#include "schedule/isl/model.h"
#include "schedule/legality/legality.h"
#include "schedule/tree.h"
#include "support/aside.h"
#include "support/format.h"

namespace frit::schedule {
namespace {

using isl::Ref;
using Node = Ref<isl_schedule_node>;

/// The extent that isl is told for each axis. Large constants slow it down, and with shifts ruled out they do
/// not change its choice. The result is checked at the true extents.
constexpr std::int64_t kModelExtent = 4;

/// isl lists the corners of each dependence, at a cost that its budget does not count, and a box of n axes
/// has 2^n of them. Beyond this many axes the domains are simplices, which have n + 1.
constexpr int kMaxBoxAxes = 6;

/// About a second of isl's operations.
constexpr std::int64_t kDefaultBudget = 2'000'000;

/// An operation on a large tableau, or on numbers that have grown long, can take a thousand times as long as
/// most. So processor time is limited too, to this for each operation of the budget.
constexpr Aside::Seconds kTimePerOperation{1e-6};

std::int64_t budget() {
  const char* const given = std::getenv("FRIT_ISL_BUDGET");
  if (given == nullptr || *given == '\0') return kDefaultBudget;
  char* end = nullptr;
  const std::int64_t operations = std::strtoll(given, &end, 10);
  if (*end != '\0' || operations < 1) throw ValueError("FRIT_ISL_BUDGET must be a positive integer");
  return operations;
}

/// A statement for each stage. Its axes are in memory order, which isl keeps unless it has reason not to.
std::vector<Statement> statements_of(const Problem& problem) {
  std::vector<Statement> statements;
  for (ExprId id = 0; id < problem.section.size(); ++id) {
    if (!problem.is_stage[id]) continue;
    statements.push_back({problem.ordered(problem.section[id].domain()),
                          {{id}},
                          body_of(problem.section, Step{id}, problem.is_stage)});
  }
  return statements;
}

class PolyhedralScheduler {
 public:
  explicit PolyhedralScheduler(const Problem& problem)
      : section_(problem.section),
        context_(budget()),
        model_(context_, section_, statements_of(problem), kModelExtent, section_.num_axes() > kMaxBoxAxes) {}

  /// Throws `isl::Failure`.
  Grouping run(std::string& description) {
    isl_schedule_constraints* const wanted = constraints();
    std::optional<Ref<isl_schedule>> found;
    const auto solve = [&] { found.emplace(FRIT_ISL(schedule_constraints_compute_schedule)(wanted)); };
    const auto give_up = [&] { FRIT_ISL(ctx_abort)(context_.get()); };
    const Aside::Seconds limit = kTimePerOperation * static_cast<double>(std::max(budget(), kDefaultBudget));
    if (!Aside::run(solve, give_up, limit)) {
      FRIT_ISL(schedule_constraints_free)(wanted);
      throw MemoryError("cannot start a thread for the polyhedral scheduler");
    }
    if (FRIT_ISL(ctx_aborted)(context_.get()) != 0)
      throw isl::Failure(text("isl exceeded its budget of {:g} s", limit.count()));
    isl_schedule* const tree = context_.made(found ? found->get() : nullptr);
    grouping_.nest.resize(section_.size());
    grouping_.pass.resize(section_.size());
    description = read(Node(FRIT_ISL(schedule_get_root)(tree)), false);
    return std::move(grouping_);
  }

 private:
  [[nodiscard]] ExprId stage(int statement) const { return model_.statements()[statement].steps[0].expr; }

  [[nodiscard]] isl_schedule_constraints* constraints() const {
    Ref domain(FRIT_ISL(union_set_empty_ctx)(context_.get()));
    Ref validity(FRIT_ISL(union_map_empty_ctx)(context_.get()));
    Ref proximity = validity;
    const auto add = [](Ref<isl_union_map>& all, const Ref<isl_map>& more) {
      all = Ref(FRIT_ISL(union_map_add_map)(*all, *more));
    };

    for (const Dependence& dependence : model_.dependences()) {
      // Within a statement, loads come before the store.
      if (dependence.kind == Dependence::Kind::Overwrite && dependence.source == dependence.sink) continue;
      add(validity, dependence.pairs);
      // A hoisted value is small, so it asks for no proximity, which could reorder its users' loops.
      const Expr& source = section_[stage(dependence.source)];
      if (source.is_stage() || kernel::follows_reduction(section_, stage(dependence.source)))
        add(proximity, dependence.pairs);
    }
    std::map<std::uint64_t, int> last_over;
    bool reduces_several_axes = false;
    for (int statement = 0; statement < std::ssize(model_.statements()); ++statement) {
      const Expr& expr = section_[stage(statement)];
      domain = Ref(FRIT_ISL(union_set_add_set)(*domain, *model_.domain(statement)));
      // Each term of a reduction depends on its neighbour along each reduced axis, so the loops can permute.
      for (const AxisId axis : expr.over) add(validity, model_.neighbours(statement, axis));
      reduces_several_axes = reduces_several_axes || std::popcount(expr.over.bits()) > 1;
      // Stages over the same axes share their loads, or the work on them.
      const auto [last, is_first] = last_over.try_emplace(expr.domain().bits(), statement);
      if (!is_first)
        add(proximity, model_.pairs(std::exchange(last->second, statement), statement, expr.domain()));
    }

    // Every loop of a schedule runs along one axis, so there is no use for a skew or a shift.
    FRIT_ISL(options_set_schedule_max_coefficient)(context_.get(), 1);
    FRIT_ISL(options_set_schedule_max_constant_term)(context_.get(), 0);
    FRIT_ISL(options_set_schedule_whole_component)(context_.get(), 1);
    // To start each band with a parallel loop, isl would skew a sum over several axes into a wavefront.
    FRIT_ISL(options_set_schedule_outer_coincidence)(context_.get(), reduces_several_axes ? 0 : 1);
    isl_schedule_constraints* all = FRIT_ISL(schedule_constraints_on_domain)(*domain);
    all = FRIT_ISL(schedule_constraints_set_validity)(all, *validity);
    all = FRIT_ISL(schedule_constraints_set_coincidence)(all, *validity);
    return FRIT_ISL(schedule_constraints_set_proximity)(all, *proximity);
  }

  /// The axes that a loop runs along: in each statement one, or none. Direction is ignored: isl reverses a
  /// loop only to run a statement before the rest of its band, which the order of the passes ensures.
  [[nodiscard]] AxisSet axes_of(const Ref<isl_union_pw_aff>& loop) const {
    AxisSet found;
    for (const Ref<isl_pw_aff>& part : isl::parts_of(context_, loop)) {
      const int statement =
          Model::number_of(isl::name_of(Ref(context_.made(FRIT_ISL(pw_aff_domain)(*part)))));
      const std::vector<AxisId>& axes = model_.statements()[statement].axes;
      const Ref function(FRIT_ISL(pw_aff_as_aff)(*part));
      bool moves = false;
      for (int i = 0; i < std::ssize(axes); ++i) {
        const std::int64_t factor =
            context_.integer(FRIT_ISL(aff_get_coefficient_val)(function.get(), isl_dim_in, i));
        if (factor == 0) continue;
        if (std::exchange(moves, true))
          throw isl::Failure("isl returned a skewed loop, which cannot be mapped");
        found |= AxisSet::of(axes[i]);
      }
    }
    return found;
  }

  /// Gives the stages under an outermost band one nest, and those under an innermost band one pass.
  std::string read(const Node& node, bool is_in_band) {
    const isl_schedule_node_type type = FRIT_ISL(schedule_node_get_type)(node.get());
    const bool is_band = type == isl_schedule_node_band;
    if (!is_in_band && (is_band || type == isl_schedule_node_leaf)) grouping_.orders.emplace_back();
    if (type == isl_schedule_node_leaf) {
      return join(isl::parts_of(context_, Ref(FRIT_ISL(schedule_node_get_domain)(node.get()))), ", ",
                  [&](const Ref<isl_set>& set) {
                    const ExprId id = stage(Model::number_of(isl::name_of(set)));
                    grouping_.nest[id] = static_cast<int>(grouping_.orders.size()) - 1;
                    grouping_.pass[id] = pass_;
                    return text("%{}", id);
                  });
    }
    const int outer_pass = pass_;
    const std::string loops = is_band ? read_band(node, is_in_band) : "";
    const std::string inside = join(isl::children_of(context_, node), "; ",
                                    [&](const Node& child) { return read(child, is_in_band || is_band); });
    pass_ = outer_pass;
    return is_band ? text("{} {{ {} }}", loops, inside) : inside;
  }

  std::string read_band(const Node& band, bool is_inner) {
    pass_ = ++bands_;
    std::vector<std::string> loops;
    int member = 0;
    for (const Ref<isl_union_pw_aff>& loop : isl::members_of(context_, band)) {
      const bool is_parallel =
          context_.holds(FRIT_ISL(schedule_node_band_member_get_coincident)(band.get(), member++));
      const AxisSet axes = axes_of(loop);
      std::vector<AxisId>& order = grouping_.orders.back();
      for (const AxisId axis : is_inner ? AxisSet() : axes) {
        if (std::find(order.begin(), order.end(), axis) == order.end()) order.push_back(axis);
      }
      if (!axes.empty())
        loops.push_back(text("{}{}", is_parallel ? "parallel " : "", join(axes, " or ", kernel::axis_name)));
    }
    const bool permutes =
        loops.size() > 1 && context_.holds(FRIT_ISL(schedule_node_band_get_permutable)(band.get()));
    return text("{}[{}]", permutes ? "permutable " : "", join(loops, ", "));
  }

  const Section& section_;
  isl::Context context_;
  Model model_;
  Grouping grouping_;
  int bands_ = 0;
  int pass_ = 0;
};

}  // namespace

Schedule polyhedral_schedule(const Section& section, const Target& target, std::vector<std::string>& notes) {
  Problem problem = pose_problem(section, target);
  const std::unique_ptr<Heuristics> heuristics = problem.target.make_heuristics(problem);
  choose_hoisted(problem, *heuristics);
  std::string why;
  try {
    std::string bands;
    problem.grouping = PolyhedralScheduler(problem).run(bands);
    Schedule schedule = write_schedule(problem, *heuristics);
    check_legal(section, schedule, target);
    notes.push_back("polyhedral: isl chose " + bands);
    return schedule;
  } catch (const isl::Failure& failure) {
    why = failure.what();
  } catch (const ScheduleError& error) {
    why = text("what isl returned cannot be mapped: {}", error.what());
  }
  notes.push_back(text("polyhedral: not applied, so the schedule is the automatic one: {}", why));
  return auto_schedule(section, target);
}

}  // namespace frit::schedule
