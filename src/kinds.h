/* The kinds of state, and what a pack holds of each. A walker has `determinants` *members*, and a pack has one
 * *section* for each of a member's arrays that it keeps. docs/packing.md gives the format. */
#ifndef FDET_KINDS_H
#define FDET_KINDS_H

#include "backend.h"
#include "views.h"

/* One member's part of a section, which has no gaps. A row is a multiple of 4 bytes. */
typedef struct fdet_section {
  int64_t rows, row_bytes;
} fdet_section;

typedef struct fdet_sections {
  int count;
  fdet_section of[FDET_MOST_SECTIONS];
} fdet_sections;

/* Packs hold these numbers. */
typedef enum fdet_kind_number {
  FDET_KIND_SLATER,
  FDET_KIND_LATTICE,
  FDET_KIND_PFAFFIAN,
  FDET_KIND_EXPANSION
} fdet_kind_number;

/* Each kind has one of these, in its folder of src/api. */
struct fdet_kind {
  fdet_kind_number number;
  const char *extents[FDET_MOST_EXTENTS];                      /* their names, for messages; NULL past the last */
  fdet_sections (*sections_of)(const fdet_state_setup *setup); /* the last section is the members' info */
  /* The next two may be NULL. They judge a pack, which another program may have written: first its extents, and then
   * each member, given where its part of each section lies, unaligned. The second names what is wrong, or gives NULL.
   */
  bool (*is_plausible)(const fdet_state_setup *setup);
  const char *(*flaw_of)(const fdet_state_setup *setup, const unsigned char *const *parts);
};

enum { FDET_SLATER_MATRIX, FDET_SLATER_DUAL, FDET_SLATER_SIGN, FDET_SLATER_LOGABSDET, FDET_SLATER_INFO };

static inline fdet_sections fdet_sections_of(const fdet_state_setup *setup) { return setup->kind->sections_of(setup); }

static inline int64_t fdet_section_bytes(fdet_section section) { return section.rows * section.row_bytes; }

#endif
