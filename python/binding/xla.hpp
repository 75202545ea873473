// What XLA calls for fermidet.jax, on its own threads and streams and without Python. fermidet/_ffi.py is the caller.
#pragma once

#include "array.hpp"

namespace binding {

// A dense array of XLA's, in the context's memory.
struct Buffer {
  void *data;
  Type type;
  int32_t bits;
  Shape shape;

  int64_t from_end(size_t axis) const { return shape[shape.size() - axis]; }
  // Throws for a type that is none of the four.
  fdet_type scalar_type() const;
};

struct XlaCall {
  Context &owner;
  fdet_context *context; // on XLA's stream
  std::vector<Buffer> operands, results;
  std::vector<double> options;
};

// A constant of this type, in any file, gives Python a piece of work to call by name. The work throws if it fails.
struct XlaWork {
  XlaWork(const char *name, void (*work)(const XlaCall &)) noexcept;
};

// Results 0 and 1 of a call, which are signs and logarithms. Result 2 is scratch memory, three doubles for each.
struct XlaDeterminants {
  explicit XlaDeterminants(const XlaCall &call);

  void round(fdet_context *context) const;

  Rounded signs, logarithms;
};

} // namespace binding
