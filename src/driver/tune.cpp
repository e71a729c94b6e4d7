// The search behind `Scheduler::Tune`: a walk by small random changes from the automatic schedule.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>

#include "driver/pipeline.h"
#include "driver/test_bed.h"
#include "formats/schedule_file.h"
#include "formats/tuning_file.h"
#include "schedule/legality/legality.h"
#include "schedule/manual/mutate.h"
#include "support/format.h"
#include "support/interrupt.h"

namespace frit::driver {
namespace {

using kernel::Section;
using schedule::Part;

/// A candidate must be this much faster, which is more than repeated timings usually differ by.
constexpr double kMargin = 0.97;
constexpr double kFarSlower = 10;
/// A timing covers enough calls to last this long.
constexpr double kSampleSeconds = 1e-3;
/// Pairs of timings by which a candidate takes the lead, and by which the last leader wins.
constexpr int kRounds = 5;
constexpr int kFinalRounds = 15;
/// After this many changes in a row that give nothing new and legal, there is nothing left to try.
constexpr int kMaxMisses = 200;
/// Compiling the automatic schedule and one candidate takes longer than this, so a smaller share is passed
/// on.
constexpr double kLeastShare = 0.02;
/// Outcomes are saved this often at most, and in at most a tenth of the time.
constexpr double kSaveSeconds = 1;
constexpr double kSaveRatio = 10;

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double quantile(std::vector<double> values, double share) {
  std::sort(values.begin(), values.end());
  return values[static_cast<std::size_t>(share * static_cast<double>(values.size() - 1))];
}

std::string text_of(const Part& part) { return formats::dump_schedule({std::make_shared<const Part>(part)}); }

class Search {
 public:
  Search(const Section& section, const LoweredProgram& lowered, const std::optional<formats::Tuned>& earlier)
      : bed_(section, lowered.device),
        leader_(schedule::automatic_part(section, lowered.target)),
        automatic_(bed_.compile(leader_)),
        leading_(automatic_) {
    if (!earlier || !earlier->winner) return;
    try {
      lead(schedule::bind(*earlier->winner, section, lowered.target));
    } catch (const ScheduleError&) {
      return;  // It was legal for another release.
    }
  }

  /// Tries at least one candidate, unless its runs alone would outlast `share`. `report` is called between
  /// candidates.
  formats::Tuned run(double start, double share, const std::function<void(const std::string&)>& report) {
    constexpr int kRunsOfOneCandidate = 2 * (kRounds + 2);
    expected_ = bed_.results(automatic_);
    const double once = bed_.time(automatic_, 1);
    const double fastest =
        once < share / 2 ? std::min(once, bed_.time(automatic_, once < kSampleSeconds ? 4 : 1)) : once;
    formats::Tuned tuned{.winner = {}, .seconds = fastest, .automatic_seconds = fastest};
    if (kRunsOfOneCandidate * fastest > share) return tuned;
    calls_ = static_cast<int>(std::clamp(kSampleSeconds / fastest, 1.0, 1e4));
    tuned.seconds = tuned.automatic_seconds = bed_.time(automatic_, calls_);
    const double deadline = start + share - 2 * kFinalRounds * calls_ * tuned.seconds;

    seen_.insert(text_of(leader_));
    double gain = 1;
    for (int misses = 0; misses < kMaxMisses && (tuned.candidates == 0 || now() < deadline); ++misses) {
      check_interrupt();
      report(text("{} candidates, {:.2f}x", tuned.candidates, gain));
      std::optional<Part> candidate = next_candidate();
      if (!candidate) continue;
      misses = 0;
      ++tuned.candidates;
      const Program program = bed_.compile(*candidate);
      // One that is far slower could spend the whole budget on losing its race.
      if (bed_.time(program, 1) > kFarSlower * calls_ * tuned.seconds) continue;
      const Race race = run_race(program, leading_, kRounds);
      if (!race.is_won || !are_same(bed_.results(program), expected_)) continue;
      lead(std::move(*candidate));
      gain *= race.other_seconds / race.seconds;
    }
    if (!has_changed_) return tuned;

    // Among many candidates some lead by luck, so the last one starts afresh against the automatic schedule.
    (void)bed_.time(leading_, 1);
    const Race race = run_race(leading_, automatic_, kFinalRounds);
    tuned.automatic_seconds = race.other_seconds;
    tuned.seconds = race.is_won ? race.seconds : race.other_seconds;
    if (race.is_won) tuned.winner = leader_;
    return tuned;
  }

 private:
  struct Race {
    bool is_won;
    double seconds;
    double other_seconds;
  };

  void lead(Part part) {
    leading_ = bed_.compile(part);
    leader_ = std::move(part);
    has_changed_ = true;
  }

  std::optional<Part> next_candidate() {
    Part candidate = leader_;
    try {
      do {
        schedule::mutate(candidate, random_);
      } while (random_() % 3 == 0);
      if (!seen_.insert(text_of(candidate)).second) return std::nullopt;
      schedule::check_legal(*candidate.section, candidate.schedule, candidate.target);
      return candidate;
    } catch (const ScheduleError&) {
      return std::nullopt;
    }
  }

  /// Times the two in turn, since a machine's speed drifts. `program` has to win most of the rounds.
  Race run_race(const Program& program, const Program& other, int rounds) {
    constexpr double kHopeless = 1.25;
    std::vector<double> own;
    std::vector<double> others;
    std::vector<double> ratios;
    for (int round = 0; round < rounds && (round < 2 || quantile(ratios, 0) < kHopeless); ++round) {
      if (round % 2 == 0) others.push_back(bed_.time(other, calls_));
      own.push_back(bed_.time(program, calls_));
      if (round % 2 == 1) others.push_back(bed_.time(other, calls_));
      ratios.push_back(own.back() / others.back());
    }
    const double ratio = quantile(ratios, 0.5);
    return {ratio < kMargin && quantile(ratios, 0.8) < 1, ratio * quantile(others, 0.5),
            quantile(others, 0.5)};
  }

  TestBed bed_;
  Part leader_;
  Program automatic_;
  Program leading_;
  Tensors expected_;
  int calls_ = 1;
  bool has_changed_ = false;
  std::set<std::string> seen_;
  std::mt19937 random_{std::random_device()()};
};

/// A section to search.
struct Job {
  const Section* section;
  /// Its share of the time follows this.
  double work;
  /// That share, if no other job saves or overruns.
  double budget = 0;
  std::optional<formats::Tuned> earlier{};
};

/// Small jobs go first, and pass on the time that they save.
std::vector<Job> jobs_of(const LoweredProgram& lowered, const Tuning& tuning,
                         const formats::TuningFile& file) {
  std::vector<Job> jobs;
  std::set<std::string> distinct;
  double total = 0;
  for (const Section* section : lowered.untuned) {
    if (!distinct.insert(schedule::kernel_id(*section) + schedule::numbers_id(*section)).second) continue;
    const double work = static_cast<double>(kernel::peak_volume(*section)) * kernel::total_cost(*section);
    jobs.push_back({.section = section, .work = std::sqrt(std::max(work, 1.0))});
    total += jobs.back().work;
  }
  for (Job& job : jobs) {
    job.budget = tuning.seconds * (job.work / total);
    job.earlier = file.find(*job.section, lowered.target);
  }
  std::erase_if(jobs, [&](const Job& job) {
    return !tuning.again && job.earlier && job.earlier->is_untried() && job.budget <= job.earlier->budget;
  });
  std::ranges::stable_sort(jobs, {}, &Job::work);
  return jobs;
}

void run_jobs(const std::vector<Job>& jobs, const LoweredProgram& lowered, const Tuning& tuning,
              formats::TuningFile& file) {
  const double start = now();
  double work_left = 0;
  for (const Job& job : jobs) work_left += job.work;
  double next_save = start + kSaveSeconds;
  int number = 0;
  std::string status;
  for (const Job& job : jobs) {
    const double begun = now();
    const double share = (start + tuning.seconds - begun) * job.work / std::max(job.work, work_left);
    work_left -= job.work;
    ++number;
    const auto report = [&](const std::string& state) {
      status = text("kernel {} of {}: {}", number, jobs.size(), state);
      if (tuning.progress) tuning.progress(std::min(0.99, (now() - start) / tuning.seconds), status);
    };
    report("0 candidates");
    formats::Tuned tuned;
    try {
      if (share >= kLeastShare) tuned = Search(*job.section, lowered, job.earlier).run(begun, share, report);
    } catch (const IndexError&) {
      tuned = {};  // The section computes bad indices from the made-up data.
    }
    tuned.budget = job.budget;
    file.add(*job.section, lowered.target, tuned);
    if (const double before = now(); before >= next_save) {
      file.save();
      next_save = now() + std::max(kSaveSeconds, kSaveRatio * (now() - before));
    }
  }
  file.save();
  if (tuning.progress) tuning.progress(1, status);
}

}  // namespace

bool tune(const LoweredProgram& lowered, const Tuning& tuning) {
  if (!(tuning.seconds > 0) || std::isinf(tuning.seconds))
    throw ValueError(text("tune: the budget must be a positive number of seconds, not {}", tuning.seconds));
  formats::TuningFile& file = *lowered.tuning_file;
  const std::vector<Job> jobs = jobs_of(lowered, tuning, file);
  if (jobs.empty()) return false;
  try {
    file.check_writable();
  } catch (const ValueError&) {
    // A read-only file serves a program for all of whose sections it has an entry.
    const auto is_retry = [](const Job& job) { return job.earlier && job.earlier->is_untried(); };
    if (!tuning.again && std::ranges::all_of(jobs, is_retry)) return false;
    throw;
  }
  try {
    run_jobs(jobs, lowered, tuning, file);
  } catch (const std::exception&) {
    file.save();  // An interrupt loses only the search that it cuts short.
    throw;
  }
  return std::ranges::any_of(jobs, [&](const Job& job) {
    const auto has_winner = [](const std::optional<formats::Tuned>& tuned) { return tuned && tuned->winner; };
    return has_winner(job.earlier) || has_winner(file.find(*job.section, lowered.target));
  });
}

}  // namespace frit::driver
