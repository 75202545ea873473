enable_language(CXX)
add_executable(fermidet_sycl_tests caller.cpp queues.c)
target_compile_features(fermidet_sycl_tests PRIVATE cxx_std_17)
target_compile_options(fermidet_sycl_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fsycl>)
target_link_options(fermidet_sycl_tests PRIVATE -fsycl)
target_link_libraries(fermidet_sycl_tests PRIVATE fermidet_harness)
add_dependencies(fermidet_sycl_tests fermidet-sycl)

add_test(NAME suite_sycl COMMAND fermidet_sycl_tests)
set_tests_properties(suite_sycl PROPERTIES SKIP_RETURN_CODE 77)

add_library(no_fp64 MODULE no_fp64.c)
target_link_libraries(no_fp64 PRIVATE ${CMAKE_DL_LIBS})
