function(add_example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fermidet::fermidet m ${ARGN})
  add_dependencies(${name} fermidet_plugins)
endfunction()

# Each example checks itself. The exit status 77 means that its device is absent. Tests run side by side, so each
# keeps to one thread.
function(test_example name)
  if(FERMIDET_BUILD_TESTS)
    add_test(NAME example.${name} COMMAND ${ARGN})
    set_tests_properties(example.${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT OMP_NUM_THREADS=1)
  endif()
endfunction()

add_example(electron_gas electron_gas.c)
add_example(tutorial tutorial.c)
add_example(migrating migrating.c)
target_compile_options(migrating PRIVATE -fopenmp-simd)

foreach(device cpu cuda hip sycl)
  test_example(electron_gas.moves.${device} electron_gas --device ${device})
  test_example(electron_gas.call.${device} electron_gas --device ${device} --sweep call --seed 2)
  test_example(tutorial.${device} tutorial ${device})
  test_example(migrating.${device} migrating ${device})
endforeach()
test_example(electron_gas.one_walker electron_gas --electrons 14 --walkers 1)

if(CMAKE_CXX_COMPILER_LOADED)
  find_package(Threads REQUIRED)
  add_example(crowds crowds.cpp Threads::Threads)
  set_target_properties(crowds PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
  foreach(device cpu cuda hip sycl)
    foreach(type float32 float64 complex64 complex128)
      test_example(crowds.${type}.${device} crowds ${device} ${type})
    endforeach()
  endforeach()
endif()

if(FERMIDET_CUDA)
  add_example(cuda_graph cuda_graph.cu)
  target_compile_features(cuda_graph PRIVATE cuda_std_17)
  test_example(cuda_graph cuda_graph)
endif()

if(fermidet_fortran_takes_arrays)
  add_example(haldane_shastry haldane_shastry.f90 fermidet::fortran)
  test_example(haldane_shastry haldane_shastry)
endif()

find_package(MPI COMPONENTS C QUIET)
if(MPI_C_FOUND)
  add_example(sutherland sutherland.c MPI::MPI_C)
  test_example(sutherland ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ${MPIEXEC_PREFLAGS} $<TARGET_FILE:sutherland>)
endif()

if(NOT FERMIDET_BUILD_TESTS)
  return()
endif()

if(MPI_C_FOUND)
  # Open MPI asks for these in a container, and on a machine with one core. Its own leaks are not the example's.
  set_property(TEST example.sutherland APPEND PROPERTY ENVIRONMENT OMPI_ALLOW_RUN_AS_ROOT=1
               OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1
               LSAN_OPTIONS=detect_leaks=0)
  set_property(TEST example.sutherland PROPERTY PROCESSORS 2)
endif()

test_example(electron_gas.open_shell electron_gas --electrons 50)
set_property(TEST example.electron_gas.open_shell PROPERTY PASS_REGULAR_EXPRESSION "nearest number that does is 54")
set_property(TEST example.electron_gas.one_walker PROPERTY PASS_REGULAR_EXPRESSION
             "15\\.692780149  agrees\nexchange[^\n]* -2\\.089222813  agrees")

include(shown_code.cmake)
file(GLOB pages CONFIGURE_DEPENDS ../README.md ../docs/tutorial.md ../docs/migrating.md
     ../docs/packing.md ../docs/fortran.md ../docs/lattices.md ../docs/expansions.md)
foreach(page IN LISTS pages)
  test_shown_code(${page} c c)
  if(fermidet_fortran_takes_arrays)
    test_shown_code(${page} fortran f90 fermidet::fortran)
  endif()
endforeach()
