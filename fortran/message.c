/* The message of each thread's latest failure, be it the library's or the module's own. Standard Fortran has no
 * storage for each thread. */
#include <stdio.h>

#include "fermidet.h"

static _Thread_local char message[1024];

const char *fdet_fortran_message(void) { return message; }

void fdet_fortran_set_message(const char *text) { (void)snprintf(message, sizeof message, "%s", text); }

/* Takes over the library's message if `status` is a failure, and returns `status`. */
fdet_status fdet_fortran_noted(fdet_status status) {
  if (status != FDET_OK) fdet_fortran_set_message(fdet_last_error());
  return status;
}
