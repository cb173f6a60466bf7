// ProgramOptions parses the terms from a command line. Test counts them out as passed assertions.
#define BOOST_TEST_DYN_LINK
#include <boost/program_options.hpp>
#include <boost/test/results_collector.hpp>
#include <boost/test/unit_test.hpp>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "sums.hpp"

long sum_with_boost_program_options(long n) {
  namespace options = boost::program_options;
  std::vector<std::string> arguments;
  for (long term = 1; term <= n; ++term) arguments.push_back("--term=" + std::to_string(term));

  options::options_description known;
  known.add_options()("term", options::value<std::vector<long>>());
  options::variables_map parsed;
  options::store(options::command_line_parser(arguments).options(known).run(), parsed);
  const auto& terms = parsed["term"].as<std::vector<long>>();
  return std::accumulate(terms.begin(), terms.end(), 0L);
}

long sum_with_boost_test(long n) {
  namespace test = boost::unit_test;
  char name[] = "hello-hpc", no_log[] = "--log_level=nothing", no_report[] = "--report_level=no";
  char* arguments[] = {name, no_log, no_report, nullptr};
  test::framework::init([] { return true; }, 3, arguments);

  auto count_out_terms = [n] {
    for (long term = 1; term <= n; ++term)
      for (long i = 0; i < term; ++i) BOOST_CHECK_LT(i, n);
  };
  test::test_suite& suite = test::framework::master_test_suite();
  suite.add(BOOST_TEST_CASE(count_out_terms));
  test::framework::finalize_setup_phase();
  test::framework::run();

  const test::test_results results = test::results_collector.results(suite.p_id);
  test::framework::shutdown();
  if (!results.passed()) throw std::runtime_error("an assertion failed");
  return static_cast<long>(results.p_assertions_passed.get());
}
