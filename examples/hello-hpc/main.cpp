// Asks five libraries for the same sum, and fails unless every answer is right.
#include <cstdlib>
#include <exception>
#include <iostream>

#include "sums.hpp"

namespace {

bool check(const char* library, long (*sum)(long)) {
  constexpr long n = 100;
  constexpr long expected = n * (n + 1) / 2;
  try {
    const long answer = sum(n);
    std::cout << library << ": " << answer << (answer == expected ? " ok" : " WRONG") << std::endl;
    return answer == expected;
  } catch (const std::exception& error) {
    std::cout << library << ": FAILED: " << error.what() << std::endl;
    return false;
  }
}

}  // namespace

int main() {
  bool ok = check("UCX", sum_with_ucx);
  ok &= check("Gloo", sum_with_gloo);
  ok &= check("Kokkos", sum_with_kokkos);
  ok &= check("Boost.ProgramOptions", sum_with_boost_program_options);
  ok &= check("Boost.Test", sum_with_boost_test);
  ok &= check("benchmark", sum_with_benchmark);
  return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
