add_executable(fermidet_cuda_tests graphs.c memory.c streams.c suite.c support.c spin.cu)
target_link_libraries(fermidet_cuda_tests PRIVATE fermidet_harness CUDA::cudart_static)
add_dependencies(fermidet_cuda_tests fermidet-cuda)

add_test(NAME suite_cuda COMMAND fermidet_cuda_tests)
set_tests_properties(suite_cuda PROPERTIES SKIP_RETURN_CODE 77)
