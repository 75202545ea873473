add_executable(fermidet_bench main.c suites.c dense.c sweep.c hybrid.c race.c floor.c table.c check.c machine.c
                              lapack_peers.c blas_sweep.c loop_peer.c frameworks.c)
target_include_directories(fermidet_bench PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_compile_definitions(fermidet_bench PRIVATE _POSIX_C_SOURCE=200809L
                           BENCH_COMPILER="${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}"
                           BENCH_FRAMEWORKS="${CMAKE_CURRENT_SOURCE_DIR}/frameworks.py")
target_compile_options(fermidet_bench PRIVATE $<$<COMPILE_LANGUAGE:C>:-fopenmp-simd>)
target_link_libraries(fermidet_bench PRIVATE fermidet::fermidet m ${CMAKE_DL_LIBS})

if(FERMIDET_CUDA)
  target_sources(fermidet_bench PRIVATE cuda_runtime.cu cuda_dense.cu cuda_geam.cu cuda_sweep.cu cusolverdx/peer.cu)
  target_compile_definitions(fermidet_bench PRIVATE BENCH_WITH_CUDA)
  target_compile_features(fermidet_bench PRIVATE cuda_std_17)
  target_link_libraries(fermidet_bench PRIVATE CUDA::cublas CUDA::cusolver)

  add_executable(fermidet_crowds crowds/race.cu crowds/cublas_peer.cu crowds/ours.cpp)
  target_include_directories(fermidet_crowds PRIVATE . ${PROJECT_SOURCE_DIR}/examples)
  set_target_properties(fermidet_crowds PROPERTIES CUDA_STANDARD 17 CXX_STANDARD 17 CXX_EXTENSIONS OFF)
  target_link_libraries(fermidet_crowds PRIVATE fermidet::fermidet CUDA::cublas CUDA::cudart_static)
  add_dependencies(fermidet_crowds fermidet_plugins)
endif()

find_package(OpenMP REQUIRED COMPONENTS C)
add_executable(fermidet_guard guard.c judge.c)
target_include_directories(fermidet_guard PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(fermidet_guard PRIVATE fermidet::fermidet OpenMP::OpenMP_C m)

add_executable(fermidet_lattice_guard lattice_guard.c)
target_link_libraries(fermidet_lattice_guard PRIVATE fermidet::fermidet m)

add_executable(fermidet_pfaffians pfaffian.c)
target_compile_definitions(fermidet_pfaffians PRIVATE _POSIX_C_SOURCE=200809L)
target_link_libraries(fermidet_pfaffians PRIVATE fermidet::fermidet m ${CMAKE_DL_LIBS})

foreach(program bench guard lattice_guard pfaffians)
  add_dependencies(fermidet_${program} fermidet_plugins)
endforeach()

if(FERMIDET_BUILD_TESTS)
  # Every suite checks what it times, and that is the test: no time is asserted.
  add_test(NAME bench_checks_its_results
           COMMAND fermidet_bench --suite all,nio,hybrid --shape 5x3,37x2 --effort 0)
  add_test(NAME guard_follows_its_chains COMMAND fermidet_guard cpu settled:32:16:4:2 lattice:64:5:8:2 gaussians:64:8:2:2)
  add_test(NAME lattice_guard_has_no_misses COMMAND fermidet_lattice_guard cpu 6 100)
  add_test(NAME pfaffians_agree COMMAND fermidet_pfaffians cpu float64 8:9 38:2)
  set_tests_properties(bench_checks_its_results PROPERTIES PROCESSORS 2)
endif()
