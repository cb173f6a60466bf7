// Each process holds 100 rows more than the one before it. They meet through MPI, and Gloo adds up the rows.
#include <gloo/allreduce.h>
#include <gloo/math.h>
#include <gloo/mpi/context.h>
#include <gloo/transport/tcp/device.h>
#include <ucp/api/ucp.h>
#ifdef WITH_UCC
#include <ucc/api/ucc.h>
#endif

#include <cstdio>
#include <cstdlib>
#include <memory>

namespace {

bool ucx_starts() {
  ucp_params_t params{};
  params.field_mask = UCP_PARAM_FIELD_FEATURES;
  params.features = UCP_FEATURE_TAG;
  ucp_context_h context;
  if (ucp_init(&params, nullptr, &context) != UCS_OK) return false;
  ucp_cleanup(context);
  return true;
}

void count_rows() {
  auto device = gloo::transport::tcp::CreateDevice("127.0.0.1");
  auto context = std::make_shared<gloo::mpi::Context>(MPI_COMM_WORLD);
  context->connectFullMesh(device);

  long rows = 100 * (context->rank + 1);
  gloo::AllreduceOptions options(context);
  options.setOutput(&rows, 1);
  void (*add)(void*, const void*, const void*, size_t) = gloo::sum<long>;
  options.setReduceFunction(add);
  gloo::allreduce(options);

  if (context->rank == 0) {
    std::printf("%ld rows in %d processes, UCX %s\n", rows, context->size, ucp_get_version_string());
#ifdef WITH_UCC
    std::printf("UCC %s\n", ucc_get_version_string());
#endif
  }
  // No process may close its sockets while another still reads.
  MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace

int main(int argc, char** argv) {
  if (!ucx_starts()) {
    std::fputs("UCX did not start\n", stderr);
    return EXIT_FAILURE;
  }
  MPI_Init(&argc, &argv);
  count_rows();
  MPI_Finalize();
}
