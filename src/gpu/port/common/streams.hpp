// The run time that CUDA and HIP have in common. A port's runtime.hpp includes this last, once it has defined its
// Runtime, FDET_VENDOR(Name) as cudaName or hipName, and the strings FDET_VENDOR_PREFIX and FDET_VENDOR_NAME.
#pragma once

// Calls the vendor's function of this name, and reports its failure.
#define FDET_VENDOR_CALL(self, name, ...) port::check(self, FDET_VENDOR(name)(__VA_ARGS__), FDET_VENDOR_PREFIX #name)

namespace port {

using Error = FDET_VENDOR(Error_t);

inline Runtime &runtime(fdet_port *port) { return *static_cast<Runtime *>(port); }

// Whether a call succeeded. A failure is forgotten, or a later call would report it again.
bool succeeded(Error error);

fdet_status check(const fdet_port &port, Error error, const char *call);

// Makes the port's device the current one for a scope.
class Current {
public:
  explicit Current(const Runtime &runtime) : wanted(runtime.ordinal), former(runtime.ordinal) {
    if (succeeded(FDET_VENDOR(GetDevice)(&former)) && former != wanted) succeeded(FDET_VENDOR(SetDevice)(wanted));
  }
  ~Current() {
    if (former != wanted) succeeded(FDET_VENDOR(SetDevice)(former));
  }
  Current(const Current &) = delete;
  Current &operator=(const Current &) = delete;

private:
  int wanted, former;
};

// ---- What each vendor supplies, besides fdet_port_unreachable and its libraries' calls. The device is current. ----

fdet_status read_limits(Runtime &self);
fdet_status allocate_pinned(const Runtime &self, size_t bytes, void **pointer);
Error free_pinned(void *pointer);

// The vendor's libraries: start them, point them at self.stream, and stop those that started.
fdet_status open_libraries(Runtime &self);
fdet_status bind_libraries(Runtime &self);
void close_libraries(Runtime &self);

} // namespace port
