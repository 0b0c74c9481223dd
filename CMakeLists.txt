cmake_minimum_required(VERSION 3.18)
project(open_spiel_vec LANGUAGES CXX)

option(OSV_WERROR "Treat compiler warnings as errors" OFF)
set(OSV_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

function(ask_python variable)
  execute_process(COMMAND "${Python_EXECUTABLE}" ${ARGN} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "The build needs open_spiel and pybind11 in ${Python_EXECUTABLE}")
  endif()
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()

# -P keeps the package's own modules from shadowing the standard library's.
set(headers_script -P "${PROJECT_SOURCE_DIR}/open_spiel_vec/_headers.py")
ask_python(spiel_dir ${headers_script} directory)
ask_python(fingerprint ${headers_script} fingerprint)
ask_python(pybind11_DIR -m pybind11 --cmakedir)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${spiel_dir}/spiel.h")

file(GLOB sources CONFIGURE_DEPENDS games/*.cc games/kernels/*.cc)
pybind11_add_module(_compiled NO_EXTRAS ${sources})
target_compile_features(_compiled PRIVATE cxx_std_20)
target_compile_definitions(_compiled PRIVATE OSV_FINGERPRINT="${fingerprint}")
target_include_directories(_compiled PRIVATE games)
target_include_directories(_compiled SYSTEM PRIVATE
  "${spiel_dir}/.." "${spiel_dir}" "${spiel_dir}/abseil-cpp" "${spiel_dir}/json/include")
target_link_libraries(_compiled PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# No -march and no -ffast-math: the module runs on any CPU and rounds as OpenSpiel does.
target_compile_options(_compiled PRIVATE -Wall -Wextra -ffp-contract=off)
if(OSV_WERROR)
  target_compile_options(_compiled PRIVATE -Werror)
endif()
if(OSV_SANITIZE)
  # The vptr check would need OpenSpiel's type_info at link time.
  set(sanitize -fsanitize=${OSV_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all)
  target_compile_options(_compiled PRIVATE ${sanitize} -O1 -g1)
  target_link_options(_compiled PRIVATE ${sanitize})
endif()
if(NOT CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  set_target_properties(_compiled PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}/open_spiel_vec")
endif()

enable_testing()
file(GLOB tests CONFIGURE_DEPENDS tests/test_*.py)
foreach(test IN LISTS tests)
  get_filename_component(name "${test}" NAME_WE)
  add_test(NAME ${name} COMMAND "${Python_EXECUTABLE}" -m pytest -q "${test}"
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  # pytest exits with 5 when a file is skipped whole, for want of an extra.
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 5)
endforeach()
