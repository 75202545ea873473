// For a plug-in built without its vendor's libraries. Its limits say so, and the schedules then call none of these.
#include "gpu/port.h"

namespace {

fdet_status missing(const fdet_port *port) {
  return port->host->fail(FDET_ERROR_UNAVAILABLE, "the plug-in was built without the vendor's libraries");
}

} // namespace

fdet_status fdet_port_gemm(fdet_port *port, const fdet_blas_product * /*product*/) { return missing(port); }

fdet_status fdet_port_geam(fdet_port *port, const fdet_blas_sum * /*sum*/) { return missing(port); }

fdet_status fdet_port_solver_scratch(fdet_port *port, const fdet_solver_call * /*call*/, size_t * /*bytes*/) {
  return missing(port);
}

fdet_status fdet_port_solver(fdet_port *port, const fdet_solver_call * /*call*/) { return missing(port); }
