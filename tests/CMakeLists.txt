find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS harness/*.c suite/*.c)
add_executable(fermidet_tests ${sources})
target_compile_definitions(fermidet_tests PRIVATE _DEFAULT_SOURCE)
target_link_libraries(fermidet_tests PRIVATE fermidet::fermidet OpenMP::OpenMP_C Threads::Threads m)

# `make test` converts the data files into this folder.
if(EXISTS ${PROJECT_BINARY_DIR}/data/benzene.bin)
  set(data_option --data ${PROJECT_BINARY_DIR}/data)
endif()
foreach(shard RANGE 1 4)
  add_test(NAME suite_${shard} COMMAND fermidet_tests --shard ${shard}/4 ${data_option})
endforeach()
