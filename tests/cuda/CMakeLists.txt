add_executable(fermidet_cuda_tests bystanders.c memory.c streams.c suite.c support.c threads.c spin.cu
               ${graph_sources})
target_link_libraries(fermidet_cuda_tests PRIVATE fermidet_harness CUDA::cudart_static)
add_dependencies(fermidet_cuda_tests fermidet-cuda)

add_test(NAME suite_cuda COMMAND fermidet_cuda_tests)
set_tests_properties(suite_cuda PROPERTIES SKIP_RETURN_CODE 77)

add_executable(fermidet_cuda_process process.c)
target_link_libraries(fermidet_cuda_process PRIVATE fermidet::fermidet CUDA::cudart_static m ${CMAKE_DL_LIBS})
add_dependencies(fermidet_cuda_process fermidet-cuda)
foreach(case second_gpu reset)
  add_test(NAME cuda_${case} COMMAND fermidet_cuda_process ${case})
  set_tests_properties(cuda_${case} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
