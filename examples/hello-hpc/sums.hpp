// Each function has one library work out 1 + 2 + ... + n.
#pragma once

long sum_with_benchmark(long n);
long sum_with_boost_program_options(long n);
long sum_with_boost_test(long n);
long sum_with_gloo(long n);
long sum_with_kokkos(long n);
long sum_with_ucx(long n);
