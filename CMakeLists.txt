cmake_minimum_required(VERSION 3.18)
project(open_spiel_vec LANGUAGES CXX)

option(OSV_WERROR "Treat compiler warnings as errors" OFF)
option(OSV_TESTS "Build the C++ unit tests, and register all tests" ON)
set(OSV_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(NOT CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}/open_spiel_vec")
endif()
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY_RELEASE "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")  # No subfolder.

# setup.py looks for this file: with it, a failure below fails the install.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("#include <bit>\n#include <concepts>\n#include <span>
  int main() { return std::bit_cast<int>(0u); }" HAS_CXX20)
if(NOT HAS_CXX20)
  message(FATAL_ERROR "${CMAKE_CXX_COMPILER} does not compile C++20.")
endif()
file(TOUCH "${PROJECT_BINARY_DIR}/compiler-works")

# The README's venv serves without being activated.
if(NOT Python_EXECUTABLE AND NOT DEFINED ENV{VIRTUAL_ENV} AND NOT DEFINED ENV{CONDA_PREFIX}
   AND EXISTS "${PROJECT_SOURCE_DIR}/.venv/bin/python")
  set(Python_EXECUTABLE "${PROJECT_SOURCE_DIR}/.venv/bin/python")
endif()
if(CMAKE_CROSSCOMPILING)  # Python_EXECUTABLE is this machine's, and the headers are the target's.
  set(PYBIND11_USE_CROSSCOMPILING ON)
  find_package(Python 3.11 COMPONENTS Development.Module)
else()
  find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND)
  message(FATAL_ERROR "The build needs Python 3.11 or later, with its C headers. Those come in a "
                      "package such as python3-dev or python3-devel.")
endif()

# Paths from the project's folder, whose own name may hold characters that mean something in a glob.
function(find_sources variable mode)
  string(REGEX REPLACE "([[*?])" "[\\1]" folder "${PROJECT_SOURCE_DIR}")
  set(found)
  foreach(pattern IN LISTS ARGN)
    file(${mode} matches RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS "${folder}/${pattern}")
    list(APPEND found ${matches})
  endforeach()
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

function(ask_python variable)
  execute_process(COMMAND "${Python_EXECUTABLE}" -X utf8 ${ARGN} OUTPUT_VARIABLE answer ENCODING UTF8
                  OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "The build needs open_spiel and pybind11 in ${Python_EXECUTABLE}. "
                        "They come with: pip install -e \".[test]\"")
  endif()
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()

# -P keeps the package's own modules from shadowing the standard library's.
set(headers_script -P "${PROJECT_SOURCE_DIR}/open_spiel_vec/_system/headers.py")
ask_python(spiel_dir ${headers_script} directory)
ask_python(fingerprint ${headers_script} fingerprint)
ask_python(pybind11_DIR -c "import pybind11\nprint(pybind11.get_cmake_dir())")  # --cmakedir quotes.
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# The two modules share C++ objects, so each records the headers that lay those out.
find_sources(shared_headers GLOB games/base/*.h games/block/*.h games/solve/*.h)
foreach(header IN LISTS shared_headers)
  file(SHA256 "${PROJECT_SOURCE_DIR}/${header}" digest)
  string(SHA256 build_id "${build_id}${digest}")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
             "${spiel_dir}/spiel.h" ${shared_headers})
set_source_files_properties(games/python/module.cc games/python/bridge_module.cc PROPERTIES
  COMPILE_DEFINITIONS "OSV_BUILD=\"${build_id}\";OSV_FINGERPRINT=\"${fingerprint}\"")

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(games)
link_libraries(Threads::Threads)
# No -march and no -ffast-math: the modules run on any CPU and round as OpenSpiel does.
if(MSVC)
  add_compile_options(/W1 /fp:precise /utf-8 /bigobj /constexpr:steps100000000)
else()
  add_compile_options(-Wall -Wextra -ffp-contract=off)
endif()
if(OSV_WERROR)
  add_compile_options($<IF:$<BOOL:${MSVC}>,/WX,-Werror>)
endif()
if(MINGW)
  # GCC does not align the stack for AVX there, and Python does not look for MinGW's libraries.
  add_compile_options(-Wa,-muse-unaligned-vector-move -Wa,-mbig-obj)
  add_link_options(-static)
endif()
if(OSV_SANITIZE)
  # The vptr check would need OpenSpiel's type_info at link time.
  set(sanitize -fsanitize=${OSV_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_compile_options(${sanitize} -O1 -g1)
  # Without the second, Abseil's tables would grow, and so differ from those inside pyspiel.
  add_compile_definitions(OSV_NO_FLATTEN NDEBUG_SANITIZER)
  add_link_options(${sanitize})
endif()

find_sources(base_sources GLOB games/base/*.cc)
add_library(base STATIC ${base_sources})

# No OpenSpiel header is on this module's include path, so the kernels cannot come to need one.
find_sources(kernels GLOB games/kernels/*.cc games/kernels/cards/*.cc games/own/*.cc)
add_library(kernels OBJECT ${kernels})
# Half of a small kernel's time goes on the standard headers, so several share each unit.
set_target_properties(kernels PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 6)

find_sources(nets GLOB games/nets/*.cc)
add_library(nets STATIC ${nets})
target_link_libraries(nets PUBLIC base)
set_target_properties(nets PROPERTIES UNITY_BUILD ON)

find_sources(search GLOB games/search/*.cc)
find_sources(solve GLOB games/solve/*.cc)
find_sources(bindings GLOB games/python/*.cc)
list(FILTER bindings EXCLUDE REGEX "bridge_module.cc$")
if(WIN32)
  list(FILTER bindings EXCLUDE REGEX "wire.cc$")
endif()
pybind11_add_module(_compiled NO_EXTRAS ${bindings} ${search} ${solve})
target_link_libraries(_compiled PRIVATE base kernels nets)
# pybind11's headers take longer to compile than the bindings do, so those share one unit.
set_target_properties(_compiled PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(${solve} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The bridge calls into pyspiel by its C++ ABI, which only MSVC could on Windows.
if(NOT WIN32)
  pybind11_add_module(_bridge NO_EXTRAS games/bridge/bridge.cc games/python/bridge_module.cc)
  target_include_directories(_bridge SYSTEM PRIVATE
    "${spiel_dir}/.." "${spiel_dir}" "${spiel_dir}/abseil-cpp" "${spiel_dir}/json/include")
  target_link_libraries(_bridge PRIVATE base ${CMAKE_DL_LIBS})
  if(EXISTS "${spiel_dir}/games/chess/chess.h")
    file(STRINGS "${spiel_dir}/games/chess/chess.h" chess_cache
         REGEX "optional<std::vector<Action>> cached_legal_actions_")
  endif()
  if(chess_cache)
    target_compile_definitions(_bridge PRIVATE OSV_CHESS_CACHES_MOVES)
    # GCC would guess that a State is a ChessState, and inline calls to what is not linked.
    target_compile_options(_bridge PRIVATE
      $<$<CXX_COMPILER_ID:GNU>:-fno-devirtualize-speculatively>)
  endif()
endif()

if(OSV_TESTS)
  enable_testing()
  add_custom_target(unit_tests)
  find_sources(tests GLOB tests/games/*_test.cc)
  foreach(test IN LISTS tests)
    get_filename_component(name "${test}" NAME_WE)
    add_executable(${name} "${test}")
    target_link_libraries(${name} PRIVATE base)
    add_dependencies(unit_tests ${name})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS cpp TIMEOUT 120)
  endforeach()
  find_sources(tests GLOB_RECURSE tests/test_*.py)
  foreach(test IN LISTS tests)
    get_filename_component(name "${test}" NAME_WE)
    add_test(NAME ${name} COMMAND "${Python_EXECUTABLE}" -m pytest -q "${test}"
             WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
    # pytest exits with 5 when a file is skipped whole, for want of an extra.
    set_tests_properties(${name} PROPERTIES LABELS python SKIP_RETURN_CODE 5 TIMEOUT 1200)
  endforeach()
endif()
