// A benchmark adds one term in each iteration, and the sum comes back as a counter in its report.
#include <benchmark/benchmark.h>

#include <vector>

#include "sums.hpp"

namespace {

void add_terms(benchmark::State& state) {
  long term = 0, sum = 0;
  for (auto _ : state) benchmark::DoNotOptimize(sum += ++term);
  state.counters["sum"] = static_cast<double>(sum);
}

struct SumReporter : benchmark::BenchmarkReporter {
  long sum = 0;

  bool ReportContext(const Context&) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override { sum = static_cast<long>(runs.at(0).counters.at("sum").value); }
};

}  // namespace

long sum_with_benchmark(long n) {
  benchmark::RegisterBenchmark("add_terms", add_terms)->Iterations(n);
  SumReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  benchmark::Shutdown();
  return reporter.sum;
}
