// Counts the points of a square grid that lie within a radius of its corner, and times that search.
#include <benchmark/benchmark.h>

#include <Kokkos_Core.hpp>
#include <boost/program_options.hpp>
#include <iostream>

int count_within(int radius) {
  const int side = 2 * radius;
  int found = 0;
  Kokkos::parallel_reduce(
      "within", side * side,
      KOKKOS_LAMBDA(int point, int& partial) {
        const int x = point % side, y = point / side;
        partial += x * x + y * y <= radius * radius;
      },
      found);
  return found;
}

int main(int argc, char** argv) {
  Kokkos::ScopeGuard kokkos(argc, argv);
  benchmark::Initialize(&argc, argv);

  namespace options = boost::program_options;
  options::options_description known;
  known.add_options()("radius", options::value<int>()->default_value(100));
  options::variables_map given;
  options::store(options::parse_command_line(argc, argv, known), given);
  const int radius = given["radius"].as<int>();

  std::cout << Kokkos::DefaultExecutionSpace::name() << ": " << count_within(radius) << " neighbours" << std::endl;
  benchmark::RegisterBenchmark("search", [radius](benchmark::State& state) {
    while (state.KeepRunning()) benchmark::DoNotOptimize(count_within(radius));
  });
  benchmark::RunSpecifiedBenchmarks();
}
