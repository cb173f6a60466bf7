# Finds the three libraries by the names that ArborX uses.
cmake_minimum_required(VERSION 3.22...4.0)
project(neighbours LANGUAGES CXX)

set(CMAKE_CXX_EXTENSIONS OFF)
find_package(Kokkos CONFIG REQUIRED)
find_package(Boost CONFIG REQUIRED COMPONENTS program_options)
find_package(benchmark CONFIG REQUIRED)

add_executable(neighbours main.cpp)
target_link_libraries(neighbours PRIVATE Kokkos::kokkos Boost::program_options benchmark::benchmark)
