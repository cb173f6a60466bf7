// Multiplies two matrices, and sends the product through a socket as a parameter server would. It needs no GPU.
#include <cblas.h>

#include <iostream>
#include <string>
#include <vector>

#ifdef USE_CUDNN
#include <cudnn.h>
#endif

#ifdef USE_DIST_KVSTORE
#include <zmq.h>

#include "gradient.pb.h"

static std::vector<float> sent_and_received(const std::vector<float>& values) {
  void* context = zmq_ctx_new();
  void* server = zmq_socket(context, ZMQ_PAIR);
  void* worker = zmq_socket(context, ZMQ_PAIR);
  zmq_bind(server, "inproc://server");
  zmq_connect(worker, "inproc://server");

  Gradient sent, received;
  sent.mutable_values()->Add(values.begin(), values.end());
  const std::string bytes = sent.SerializeAsString();
  zmq_send(worker, bytes.data(), bytes.size(), 0);
  char buffer[256];
  const int size = zmq_recv(server, buffer, sizeof buffer, 0);
  if (size > 0) received.ParseFromArray(buffer, size);

  zmq_close(worker);
  zmq_close(server);
  zmq_ctx_term(context);
  return {received.values().begin(), received.values().end()};
}
#endif

static bool report(const std::string& what, bool holds) {
  std::cout << what << (holds ? ": ok\n" : ": WRONG\n");
  return holds;
}

int main() {
  const std::vector<float> left{1, 2, 3, 4}, right{5, 6, 7, 8}, expected{19, 22, 43, 50};
  std::vector<float> product(4);
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 2, 2, 2, 1, left.data(), 2, right.data(), 2, 0, product.data(), 2);
  bool fine = report(openblas_get_config(), product == expected && sizeof(blasint) == 8);
#ifdef USE_CUDNN
  fine &= report("cuDNN " + std::to_string(cudnnGetVersion()), cudnnGetVersion() == CUDNN_VERSION);
#endif
#ifdef USE_DIST_KVSTORE
  fine &= report("protobuf over ZeroMQ", sent_and_received(product) == expected);
#endif
  return fine ? 0 : 1;
}
