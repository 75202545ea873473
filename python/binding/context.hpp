// Contexts of the C library, made safe for any number of threads.
#pragma once

#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <tuple>

#include "fermidet.h"

namespace binding {

// A call of the C library has failed.
struct Failure : std::runtime_error {
  Failure(fdet_status code, const char *message) : std::runtime_error(message), status(code) {}
  fdet_status status;
};

inline void check(fdet_status status) {
  if (status != FDET_OK) throw Failure(status, fdet_last_error());
}

// Threads, workspace limit and provider, for the contexts that are made from now on.
using Settings = std::tuple<int32_t, size_t, fdet_provider>;
Settings settings();
void configure(const Settings &chosen);

// Whoever may stop a long call.
class Observer {
public:
  virtual bool interrupted() noexcept = 0;

protected:
  ~Observer() = default;
};

// The device is opened at the first use, which happens without the GIL.
class Context {
public:
  explicit Context(std::string name) : device(std::move(name)) {}
  ~Context() { fdet_context_destroy(handle); }
  Context(const Context &) = delete;
  Context &operator=(const Context &) = delete;

  template <class Work> void use(Work &&work, Observer *caller = nullptr) {
    const std::lock_guard<std::mutex> guard(lock);
    observer = caller;
    if (!handle) open();
    work(handle);
  }

  const std::string device;
  const Settings options = settings();
  // The C library needs a stream to exist until the next one is set. Changed only inside use().
  std::shared_ptr<void> stream_owner;
  // What the latest call of XLA on a lattice has left for the next one. Changed only inside use().
  std::shared_ptr<void> lattice;

private:
  void open();

  std::mutex lock;
  Observer *observer = nullptr;
  fdet_context *handle = nullptr;
};

// The context of the functions that have no state. On the CPU each thread has its own. A GPU has one for each `client`,
// which is never closed, because captured graphs may hold its workspace.
std::shared_ptr<Context> shared_context(const std::string &device, const void *client = nullptr);

// A result that the C library gives in double and Python wants in `type`. Double needs no scratch memory.
struct Rounded {
  fdet_type type;
  int64_t count;
  void *result, *scratch;

  double *target() const { return static_cast<double *>(scratch ? scratch : result); }
  void round(fdet_context *context) const;
};

inline bool is_single(fdet_type type) { return type == FDET_FLOAT32 || type == FDET_COMPLEX64; }
inline bool is_complex(fdet_type type) { return type == FDET_COMPLEX64 || type == FDET_COMPLEX128; }

inline fdet_type scalar_type(bool complex, bool single) {
  if (complex) return single ? FDET_COMPLEX64 : FDET_COMPLEX128;
  return single ? FDET_FLOAT32 : FDET_FLOAT64;
}

inline fdet_type real_type(fdet_type type) { return scalar_type(false, is_single(type)); }

} // namespace binding
