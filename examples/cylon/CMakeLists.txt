# Finds each library as Cylon does: by a variable that holds its prefix.
cmake_minimum_required(VERSION 3.22...4.0)
project(row-count LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
if(NOT (CYLON_GLOO AND CYLON_UCX))
  message(FATAL_ERROR "Configure with the arguments that `stack cmake-args` prints.")
endif()

find_package(MPI REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(Gloo CONFIG REQUIRED HINTS ${GLOO_INSTALL_PREFIX} NO_DEFAULT_PATH)

add_executable(row-count main.cpp)
target_include_directories(row-count PRIVATE ${GLOO_INCLUDE_DIRS} ${UCX_INSTALL_PREFIX}/include)
target_link_libraries(row-count PRIVATE ${GLOO_LIBRARIES} MPI::MPI_CXX Threads::Threads)
foreach(library ucp uct ucs ucm)
  target_link_libraries(row-count PRIVATE ${UCX_INSTALL_PREFIX}/lib/lib${library}.so)
endforeach()

if(CYLON_UCC)
  find_package(ucc CONFIG REQUIRED HINTS ${UCC_INSTALL_PREFIX} NO_DEFAULT_PATH)
  target_link_libraries(row-count PRIVATE ucc::ucc)
  target_compile_definitions(row-count PRIVATE WITH_UCC)
endif()
