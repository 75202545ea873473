enable_language(CXX)
fermidet_add_plugin(emulated fibers.cpp runtime.cpp solver.cpp)
# Most of its time goes to switching fibers, so more optimisation only slows the build. The kernels read one type through
# another, as GPU compilers allow.
target_compile_options(fermidet-emulated PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1 -fno-strict-aliasing -Wno-maybe-uninitialized>)
