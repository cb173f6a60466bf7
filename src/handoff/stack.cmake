# Installs what stack.toml asks for, and has this project find it. `stack init --cmake` writes this file.
# Keep it in version control, and include it before project():
#
#   cmake_minimum_required(VERSION 3.17)
#   include(stack.cmake)
#   project(...)
#
# -DSTACK_LANE=NAME chooses a lane, -DSTACK_EXECUTABLE=PATH the program, and -DSTACK_ARGS=--locked adds arguments.

function(_stack_install)
  set(project "${CMAKE_CURRENT_SOURCE_DIR}")
  while(NOT EXISTS "${project}/stack.toml")
    get_filename_component(above "${project}" DIRECTORY)
    if(above STREQUAL project)
      message(FATAL_ERROR "There is no stack.toml in ${CMAKE_CURRENT_SOURCE_DIR} or above it. Run `stack init`.")
    endif()
    set(project "${above}")
  endwhile()

  # The build tool runs CMake again from whatever shell it is in, so the first run's choices are kept.
  set(variables CC CXX FC STACK_CACHE_DIR STACK_RECIPES STACK_GIT_MIRROR STACK_PORTABLE STACK_CHANNEL STACK_NO_DOWNLOAD)
  if(NOT DEFINED CACHE{_STACK_ENV_CC})
    set(given_CC "${CMAKE_C_COMPILER}")
    set(given_CXX "${CMAKE_CXX_COMPILER}")
    set(given_FC "${CMAKE_Fortran_COMPILER}")
    foreach(name IN LISTS variables)
      if(NOT given_${name} OR STACK_ANY_COMPILER)
        set(given_${name} "$ENV{${name}}")
      endif()
      set(_STACK_ENV_${name} "${given_${name}}" CACHE INTERNAL "")
    endforeach()
  endif()
  set(STACK_LANE "$ENV{STACK_LANE}" CACHE STRING "The lane of stack.toml")
  set(STACK_ARGS "" CACHE STRING "More arguments for `stack install`")
  string(STRIP "${STACK_LANE}" lane)
  string(TOLOWER "${lane}" lane)
  if(lane STREQUAL "")
    set(lane default)
  endif()

  if(NOT STACK_EXECUTABLE AND DEFINED ENV{STACK_EXECUTABLE})
    set(STACK_EXECUTABLE "$ENV{STACK_EXECUTABLE}" CACHE FILEPATH "The stack program" FORCE)
  endif()
  find_program(STACK_EXECUTABLE NAMES @NAMES@ DOC "The stack program")
  execute_process(COMMAND "${STACK_EXECUTABLE}" --version OUTPUT_VARIABLE version ERROR_QUIET)
  # Haskell's build tool has the same name.
  if(NOT version MATCHES "^stack [0-9]")
    message(FATAL_ERROR "The program that reads stack.toml was not found (tried: ${STACK_EXECUTABLE}). "
                        "Put it on PATH, or pass -DSTACK_EXECUTABLE=PATH.")
  endif()

  set(environment "")
  foreach(name IN LISTS variables)
    list(APPEND environment "${name}=${_STACK_ENV_${name}}")
  endforeach()
  # `stack bisect` has installed another commit than the locked one.
  set(written "$ENV{STACK_BISECT_TOOLCHAIN}")
  if(NOT written)
    set(written "${project}/.stack/${lane}/toolchain.cmake")
    execute_process(COMMAND "${CMAKE_COMMAND}" -E env ${environment} "${STACK_EXECUTABLE}" install --lane "${lane}" ${STACK_ARGS}
                    WORKING_DIRECTORY "${project}" OUTPUT_QUIET RESULT_VARIABLE status)
    if(NOT status EQUAL 0)
      message(FATAL_ERROR "`stack install` failed; its message is above.")
    endif()
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${project}/stack.toml" "${project}/stack.lock")

  # A build directory keeps the name of its first toolchain file, so the lane's is copied to a name that never changes.
  set(toolchain "${CMAKE_BINARY_DIR}/stack-toolchain.cmake")
  configure_file("${written}" "${toolchain}" COPYONLY)
  set(own "${CMAKE_TOOLCHAIN_FILE}")
  if(NOT DEFINED CMAKE_TOOLCHAIN_FILE)
    set(own "$ENV{CMAKE_TOOLCHAIN_FILE}")
  endif()
  if(own)
    get_filename_component(own "${own}" ABSOLUTE BASE_DIR "${CMAKE_SOURCE_DIR}")
    file(STRINGS "${own}" mark LIMIT_COUNT 1 REGEX "^# Written by stack")
    if(NOT mark)
      set(STACK_CHAIN_TOOLCHAIN "${own}" CACHE FILEPATH "A toolchain file that is read before stack's" FORCE)
    endif()
  endif()
  set(CMAKE_TOOLCHAIN_FILE "${toolchain}" CACHE FILEPATH "The toolchain file" FORCE)
  set(CMAKE_TOOLCHAIN_FILE "${toolchain}" PARENT_SCOPE)
endfunction()

_stack_install()
include("${CMAKE_TOOLCHAIN_FILE}")
