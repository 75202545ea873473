fermidet_add_plugin(cuda ../common/streams.cpp runtime.cpp blas.cpp solver.cpp)
set_source_files_properties(${gpu_kernels} PROPERTIES LANGUAGE CUDA)
set_target_properties(fermidet-cuda PROPERTIES CUDA_STANDARD 17 CUDA_STANDARD_REQUIRED ON INSTALL_RPATH_USE_LINK_PATH ON)
# 177 calls a constant of a kernel unused when the host names that kernel only for another constant. 128 calls
# a loop unreachable when an `if constexpr` returns before it.
target_compile_options(fermidet-cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-diag-suppress=177 -diag-suppress=128>)
if(FERMIDET_WERROR)
  target_compile_options(fermidet-cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
endif()
target_link_libraries(fermidet-cuda PRIVATE CUDA::cudart_static CUDA::cublas ${CMAKE_DL_LIBS})
install(TARGETS fermidet-cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
