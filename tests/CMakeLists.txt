find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS harness/*.c)
add_library(fermidet_harness STATIC ${sources})
target_compile_definitions(fermidet_harness PUBLIC _DEFAULT_SOURCE)
target_link_libraries(fermidet_harness PUBLIC fermidet::fermidet Threads::Threads m ${CMAKE_DL_LIBS})
# The reference arithmetic is most of the running time. Fortran's rules keep complex products inline.
target_compile_options(fermidet_harness PRIVATE -O2 $<$<C_COMPILER_ID:GNU>:-fcx-fortran-rules>)

# Each suite/NAME.c has a table NAME_cases. Subfolders hold what several of them share.
file(GLOB tables CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/suite suite/*.c)
list(REMOVE_ITEM tables suite.c)
list(TRANSFORM tables REPLACE "(.*)\\.c" "TABLE(\\1_cases)")
list(JOIN tables "\n" tables)
file(CONFIGURE OUTPUT tables.inc CONTENT "${tables}\n")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS suite/*.c)
# The library does not export its reader of CPU quotas, which the suite points at files of its own.
add_executable(fermidet_tests ${sources} ${PROJECT_SOURCE_DIR}/src/cpu/runtime/quota.c)
target_include_directories(fermidet_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(fermidet_tests PRIVATE -O1)
target_link_libraries(fermidet_tests PRIVATE fermidet_harness OpenMP::OpenMP_C)

# The packs of the first release are compiled in, so that the program runs from any folder on any machine.
set(packs "")
foreach(type float32 float64 complex64 complex128)
  file(READ released/${type}.pack digits HEX)
  string(LENGTH ${digits} length)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  string(APPEND packs "{(const unsigned char[]){${bytes}}, ${length} / 2},\n")
endforeach()
file(CONFIGURE OUTPUT released.inc CONTENT "${packs}")
target_include_directories(fermidet_tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

foreach(port cuda hip sycl emulated)
  if(TARGET fermidet-${port})
    add_dependencies(fermidet_tests fermidet-${port})
  endif()
endforeach()

# `make test` converts the data files into this folder.
if(EXISTS ${PROJECT_BINARY_DIR}/data/benzene.bin)
  set(data_option --data ${PROJECT_BINARY_DIR}/data)
endif()
foreach(shard RANGE 1 4)
  add_test(NAME suite_${shard} COMMAND fermidet_tests --shard ${shard}/4 ${data_option})
  # Shards share the cores, so a thread that spun while it waited would keep one from another.
  set_tests_properties(suite_${shard} PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
endforeach()

add_test(NAME suite_unfused COMMAND fermidet_tests --light --filter moves/ --filter guard/ --filter broken/)
set_tests_properties(suite_unfused PROPERTIES ENVIRONMENT "OMP_WAIT_POLICY=passive;FERMIDET_UNFUSED=1")

if(CMAKE_CXX_COMPILER_LOADED)
  add_executable(fermidet_engine_tests engines/engines.cpp)
  set_target_properties(fermidet_engine_tests PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
  target_link_libraries(fermidet_engine_tests PRIVATE fermidet::fermidet)
  add_dependencies(fermidet_engine_tests fermidet_plugins)
  foreach(device cpu cuda hip sycl)
    add_test(NAME engines.${device} COMMAND fermidet_engine_tests ${device})
    set_tests_properties(engines.${device} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endif()

file(GLOB graph_sources CONFIGURE_DEPENDS graphs/*.c suite/lattice/*.c suite/pfaffian/*.c)
if(FERMIDET_CUDA)
  add_subdirectory(cuda)
endif()
if(FERMIDET_EMULATED)
  add_executable(fermidet_emulated_tests emulated/capture.c ${graph_sources})
  target_link_libraries(fermidet_emulated_tests PRIVATE fermidet_harness)
  add_dependencies(fermidet_emulated_tests fermidet-emulated)
  add_test(NAME suite_emulated COMMAND fermidet_emulated_tests --light)
endif()
if(FERMIDET_SYCL)
  add_subdirectory(sycl)
endif()

include(left_out.cmake)
