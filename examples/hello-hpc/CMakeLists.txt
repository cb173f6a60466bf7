# stack install
# cmake -B build --toolchain .stack/default/toolchain.cmake && cmake --build build && build/hello-hpc
# docs/cmake-and-shells.md has three more ways.
cmake_minimum_required(VERSION 3.22...4.0)
project(hello-hpc LANGUAGES CXX)

# Gloo's development branch needs C++20.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)

find_package(benchmark CONFIG REQUIRED)
find_package(Boost CONFIG REQUIRED COMPONENTS program_options unit_test_framework)
find_package(Gloo CONFIG REQUIRED)
find_package(Kokkos CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(ucx CONFIG REQUIRED)

add_executable(hello-hpc main.cpp benchmark.cpp boost.cpp gloo.cpp kokkos.cpp ucx.cpp)
target_link_libraries(hello-hpc PRIVATE
  benchmark::benchmark Boost::program_options Boost::unit_test_framework gloo Kokkos::kokkos Threads::Threads ucx::ucp ucx::ucs)
install(TARGETS hello-hpc)
