/* The format of packed walkers, as docs/packing.md lays it out. */
#ifndef FDET_API_FORMAT_H
#define FDET_API_FORMAT_H

#include "api/check/call.h"

/* Where the sections for some walkers lie, counted from the first: in a buffer, and in the staging memory. */
typedef struct fdet_offsets {
  int sections;
  size_t offset[FDET_MOST_SECTIONS], walker_bytes[FDET_MOST_SECTIONS];
  size_t bytes;
} fdet_offsets;

size_t fdet_header_bytes(const fdet_kind *kind); /* with the extents */
fdet_offsets fdet_offsets_of(const fdet_state_setup *setup, int64_t walkers);
size_t fdet_format_bytes(const fdet_state_setup *setup, int64_t walkers);

/* Writes the header and the checksum around sections that are in place. */
void fdet_format_seal(void *buffer, const fdet_state_setup *setup, int64_t walkers);

/* Checks all the packs of a buffer, which must be of this kind, and tells what they hold together. The delay is the
 * first one's. */
bool fdet_format_open(fdet_call *call, const fdet_kind *kind, const void *buffer, size_t bytes,
                      fdet_state_setup *setup);

/* The walkers in one pack of a buffer that has been checked. */
int64_t fdet_format_walkers(const void *pack);

/* Refuses packed walkers of another type, n, number of determinants or extents. */
void fdet_format_check_match(fdet_call *call, const char *name, const fdet_state_setup *packed, const char *other_name,
                             const fdet_state_setup *other);

#endif
