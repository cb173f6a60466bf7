// Two threads each add every other term, and an allreduce over loopback TCP joins the halves.
#include <gloo/allreduce.h>
#include <gloo/math.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/hash_store.h>
#include <gloo/transport/tcp/device.h>

#include <future>
#include <memory>
#include <stdexcept>

#include "sums.hpp"

namespace {

constexpr int ranks = 2;

long allreduce(std::shared_ptr<gloo::rendezvous::Context> context, std::shared_ptr<gloo::rendezvous::Store> store, long n) {
  auto device = gloo::transport::tcp::CreateDevice("127.0.0.1");
#ifdef GLOO_SHARED_STORE
  context->connectFullMesh(store, device);
#else
  context->connectFullMesh(*store, device);
#endif

  long sum = 0;
  for (long term = 1 + context->rank; term <= n; term += ranks) sum += term;
  gloo::AllreduceOptions options(context);
  options.setOutput(&sum, 1);
  void (*add)(void*, const void*, const void*, size_t) = gloo::sum<long>;
  options.setReduceFunction(add);
  gloo::allreduce(options);
  return sum;
}

}  // namespace

long sum_with_gloo(long n) {
  auto store = std::make_shared<gloo::rendezvous::HashStore>();
  // Both contexts outlive both threads, so that neither rank hangs up on the other.
  auto first = std::make_shared<gloo::rendezvous::Context>(0, ranks);
  auto second = std::make_shared<gloo::rendezvous::Context>(1, ranks);
  auto other = std::async(std::launch::async, allreduce, second, store, n);
  const long sum = allreduce(first, store, n);
  if (other.get() != sum) throw std::runtime_error("the ranks disagree");
  return sum;
}
