/* Preloaded, this makes every OpenCL device deny that it has double precision. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { CL_DEVICE_EXTENSIONS = 0x1030 };

__attribute__((visibility("default"))) int32_t clGetDeviceInfo(void *device, uint32_t name, size_t room, void *value,
                                                               size_t *size) {
  int32_t (*real)(void *, uint32_t, size_t, void *, size_t *) = NULL;
  void *symbol = dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), "clGetDeviceInfo");
  memcpy((void *)&real, (const void *)&symbol, sizeof real);
  const int32_t status = real(device, name, room, value, size);
  char *found = status == 0 && value && name == CL_DEVICE_EXTENSIONS ? strstr(value, "cl_khr_fp64") : NULL;
  if (found) memset(found, ' ', strlen("cl_khr_fp64"));
  return status;
}
