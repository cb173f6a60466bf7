// One kernel fills a view with the terms, and another reduces it.
#include <Kokkos_Core.hpp>

#include "sums.hpp"

long sum_with_kokkos(long n) {
  Kokkos::ScopeGuard kokkos;
  Kokkos::View<long*> terms("terms", n);
  Kokkos::parallel_for("fill", n, KOKKOS_LAMBDA(long i) { terms(i) = i + 1; });
  long sum = 0;
  Kokkos::parallel_reduce("sum", n, KOKKOS_LAMBDA(long i, long& partial) { partial += terms(i); }, sum);
  return sum;
}
