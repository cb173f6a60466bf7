// A worker sends the terms to itself as one tagged message.
#include <ucp/api/ucp.h>

#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "sums.hpp"

namespace {

void require(ucs_status_t status, const std::string& call) {
  if (status != UCS_OK) throw std::runtime_error(call + ": " + ucs_status_string(status));
}

void wait_for(ucp_worker_h worker, ucs_status_ptr_t request, const std::string& call) {
  if (!UCS_PTR_IS_PTR(request)) return require(UCS_PTR_STATUS(request), call);
  ucs_status_t status;
  while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) ucp_worker_progress(worker);
  ucp_request_free(request);
  require(status, call);
}

ucp_context_h open_context() {
  ucp_config_t* config;
  require(ucp_config_read(nullptr, nullptr, &config), "ucp_config_read");
  require(ucp_config_modify(config, "TLS", "self"), "ucp_config_modify");
  ucp_params_t params{};
  params.field_mask = UCP_PARAM_FIELD_FEATURES;
  params.features = UCP_FEATURE_TAG;
  ucp_context_h context;
  require(ucp_init(&params, config, &context), "ucp_init");
  ucp_config_release(config);
  return context;
}

ucp_ep_h connect_to_itself(ucp_worker_h worker) {
  ucp_address_t* address;
  size_t address_length;
  require(ucp_worker_get_address(worker, &address, &address_length), "ucp_worker_get_address");
  ucp_ep_params_t params{};
  params.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
  params.address = address;
  ucp_ep_h endpoint;
  require(ucp_ep_create(worker, &params, &endpoint), "ucp_ep_create");
  ucp_worker_release_address(worker, address);
  return endpoint;
}

}  // namespace

long sum_with_ucx(long n) {
  ucp_context_h context = open_context();
  const ucp_worker_params_t worker_params{};
  ucp_worker_h worker;
  require(ucp_worker_create(context, &worker_params, &worker), "ucp_worker_create");
  ucp_ep_h endpoint = connect_to_itself(worker);

  std::vector<long> sent(n), received(n);
  std::iota(sent.begin(), sent.end(), 1);
  const size_t bytes = sent.size() * sizeof(long);
  const ucp_tag_t tag = 1, whole_tag = ~ucp_tag_t{0};
  const ucp_request_param_t defaults{};
  ucs_status_ptr_t receiving = ucp_tag_recv_nbx(worker, received.data(), bytes, tag, whole_tag, &defaults);
  wait_for(worker, ucp_tag_send_nbx(endpoint, sent.data(), bytes, tag, &defaults), "ucp_tag_send_nbx");
  wait_for(worker, receiving, "ucp_tag_recv_nbx");

  wait_for(worker, ucp_ep_close_nbx(endpoint, &defaults), "ucp_ep_close_nbx");
  ucp_worker_destroy(worker);
  ucp_cleanup(context);
  return std::accumulate(received.begin(), received.end(), 0L);
}
