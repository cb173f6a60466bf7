// Each process sums its share of the numbers 1 to 100 with oneDAL, on oneTBB's threads, and oneCCL adds the shares.
#include <algorithms/moments/low_order_moments_batch.h>
#include <data_management/data/homogen_numeric_table.h>
#include <mpi.h>
#include <oneapi/tbb/version.h>

#include <cstdlib>
#include <iostream>
#include <oneapi/ccl.hpp>
#include <sstream>
#include <vector>

static double sum_of(std::vector<double>& numbers) {
  namespace moments = daal::algorithms::low_order_moments;
  moments::Batch<double> algorithm;
  algorithm.input.set(moments::data, daal::data_management::HomogenNumericTable<double>::create(numbers.data(), 1, numbers.size()));
  algorithm.compute();
  return algorithm.getResult()->get(moments::sum)->getValue<double>(0, 0);
}

static ccl::communicator connect(int rank, int size) {
  ccl::shared_ptr_class<ccl::kvs> store;
  ccl::kvs::address_type address;
  if (rank == 0) {
    store = ccl::create_main_kvs();
    address = store->get_address();
  }
  MPI_Bcast(address.data(), address.size(), MPI_BYTE, 0, MPI_COMM_WORLD);
  return ccl::create_communicator(size, rank, rank == 0 ? store : ccl::create_kvs(address));
}

int main() {
  ccl::init();
  MPI_Init(nullptr, nullptr);
  // oneCCL's objects must end first.
  std::atexit([] { MPI_Finalize(); });
  int rank, size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  std::vector<double> share;
  for (int number = 1 + rank; number <= 100; number += size) share.push_back(number);
  double part = sum_of(share), total = 0;
  ccl::communicator everyone = connect(rank, size);
  ccl::allreduce(&part, &total, 1, ccl::reduction::sum, everyone).wait();

  // The line is written in one piece, so that a warning of another process cannot land inside it.
  std::ostringstream result;
  result << size << " processes with oneTBB " << TBB_runtime_version() << ": " << total << '\n';
  if (rank == 0) std::cout << result.str() << std::flush;
  return total == 5050 ? 0 : 1;
}
