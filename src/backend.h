/* The contract between src/api and a back end. Arguments arrive checked and normalised:
 * - types and shapes agree, and no call is empty: every view has at least one matrix, though n may be 0;
 * - transposes are folded into the strides, and a vector is 1 x m;
 * - an index without `data` is in range, and on the CPU so is a list of walkers;
 * - a descriptor or an array that the public header calls optional may be NULL. */
#ifndef FDET_BACKEND_H
#define FDET_BACKEND_H

#include <stdbool.h>

#include "fermidet.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A plug-in loads only into a library with the same number. Raise it with any change to the contract. */
#define FDET_BACKEND_VERSION 7

/* Each back end casts these to its own structs. That of a state starts with its population. */
typedef struct fdet_device fdet_device;
typedef struct fdet_population fdet_population;
typedef struct fdet_slater_state fdet_slater_state;

/* Records the message for fdet_last_error, and returns `status`. */
typedef fdet_status fdet_fail_function(fdet_status status, const char *format, ...);

/* What the library lends a back end, for the life of the device. All of a back end's memory, its own structs included,
 * comes from `acquire`: that honours the caller's pool, keeps the count of bytes, and records the message on failure.
 * Host memory may be acquired during `open`. `release` takes NULL, and does not wait for queued work. */
typedef struct fdet_host {
  fdet_context *context;
  fdet_fail_function *fail;
  fdet_status (*acquire)(fdet_context *context, fdet_memory memory, size_t bytes, void **pointer);
  void (*release)(fdet_context *context, fdet_memory memory, void *pointer, size_t bytes);
  fdet_context_options options; /* complete, with workspace_limit filled in */
} fdet_host;

/* Where determinants go, or come from. Each array may be NULL. */
typedef struct fdet_determinants {
  double *sign, *logabsdet;
  int32_t *info;
} fdet_determinants;

/* One term of a sum of matrices. */
typedef struct fdet_term {
  fdet_batch matrix; /* not set if the factor is 0 */
  double factor[2];  /* real and imaginary part */
  bool conjugate;
} fdet_term;

/* ---- States of any kind ---- */

typedef struct fdet_kind fdet_kind; /* see kinds.h */

enum { FDET_MOST_EXTENTS = 6 };

typedef struct fdet_state_setup {
  const fdet_kind *kind;
  fdet_type type;
  int64_t n, walkers, determinants, capacity; /* capacity >= walkers >= 0 */
  int64_t delay;                              /* 1 to max(n, 1); 0 on the way in asks the back end to fill it in */
  bool in_double;                             /* set for single-precision types only */
  bool borrowed;                              /* the duals are the caller's; it is made with no walkers */
  double tolerance;                           /* of the guard: positive, and infinite if there is none */
  int64_t extents[FDET_MOST_EXTENTS];         /* the kind's further sizes, which packs hold; 0 past its count */
  const void *shared;                         /* what all walkers share, for a kind that needs it to make them */
} fdet_state_setup;

enum { FDET_MOST_SECTIONS = 8 };

/* Listed walkers on their way into or out of a pack. The list is in range, and the device can reach the sections. */
typedef struct fdet_parcel {
  const fdet_index *walkers;
  char *sections[FDET_MOST_SECTIONS];
} fdet_parcel;

/* A state with no walkers gets destroy, admit, reserve and resize only. */
typedef struct fdet_population_operations {
  void (*destroy)(fdet_population *population);
  /* May be NULL. Runs before every other operation on a state, and enforces the rules of graph capture. */
  fdet_status (*admit)(fdet_population *population, bool proposal_live);
  fdet_status (*flush)(fdet_population *population);
  fdet_status (*reserve)(fdet_population *population, int64_t capacity); /* raises it; keeps the walkers */
  fdet_status (*resize)(fdet_population *population, int64_t walkers);   /* within it; an `unpack` of all follows */
  /* Flushes. The list has 1 to capacity entries, and sets the number of walkers. */
  fdet_status (*gather)(fdet_population *population, const fdet_index *walkers);
  /* On a flushed state. Both restart the guards, so that a restored run repeats. */
  fdet_status (*pack)(fdet_population *population, const fdet_parcel *parcel);
  fdet_status (*unpack)(fdet_population *population, const fdet_parcel *parcel);
} fdet_population_operations;

/* ---- Slater states ---- */

typedef struct fdet_commit {
  const fdet_mask *mask, *committed;
  bool force;
} fdet_commit;

/* The caller's derivatives at one row: the vectors of each set lie `offset` elements past its view. On the CPU, and
 * without pointers, that is 0. */
typedef struct fdet_kept {
  int32_t count;
  struct {
    fdet_batch view;
    int64_t offset;
  } of[FDET_MAX_DERIVATIVES];
} fdet_kept;

/* One call's part in single-row moves, in this order: `before` commits the live proposal, be it of one row or a block;
 * `values` makes a new one; `after` commits that. Each of the three may be NULL. */
typedef struct fdet_move {
  const fdet_commit *before;
  const fdet_index *row;
  const fdet_batch *values, *ratios;
  const fdet_commit *after;
  const fdet_kept *kept; /* NULL, or takes the vectors from 1 on where `after` commits; only if the state borrows */
  const struct fdet_query *then; /* NULL, or follows `after`, at a row without `data`; only if the state borrows */
} fdet_move;

typedef struct fdet_sweep {
  const fdet_batch *proposals, *thresholds, *coupling;
  double power;
  const fdet_mask *accepted;
} fdet_sweep;

/* Row `out_row` of `out` gets the true row of the dual or, given `values`, its products with as many of those vectors
 * as it has columns, from `first_vector` on. `walkers` may be NULL. */
typedef struct fdet_query {
  const fdet_index *row, *walkers;
  const fdet_batch *values, *out;
  int64_t first_vector, out_row;
  /* Only if the state borrows: `kept` stands in for `values`, and `line` gets the true row too. Each may be NULL, and
   * so may `out`. */
  const fdet_kept *kept;
  const fdet_batch *line;
} fdet_query;

/* The contents of a state, on the way in or out. Each part may be NULL, except `matrix` on the way in. There, what is
 * missing is computed. */
typedef struct fdet_contents {
  const fdet_index *walkers;       /* on the way in only */
  const fdet_batch *matrix, *dual; /* the dual is the inverse, transposed: dual(i, :) . matrix(j, :) = (i == j) */
  fdet_determinants determinants;
  int32_t *pending, *inversions; /* on the way out only, like the determinants' info */
} fdet_contents;

/* src/api knows whether a proposal is live and never commits a cancelled one, so cancelling takes no call. An operation
 * flushes by itself where it needs to. A state that borrows gets bind, move, query, read without the matrix or the
 * determinant, and the default composites. */
typedef struct fdet_slater_operations {
  fdet_status (*create)(fdet_device *device, fdet_state_setup *setup, fdet_slater_state **state);
  /* Empties the windows, resets the info, and sets the number of members, which may be 0. On the CPU an array of
   * pointers lives until the next bind. */
  fdet_status (*bind)(fdet_slater_state *state, const fdet_batch *duals);
  fdet_status (*load)(fdet_slater_state *state, const fdet_contents *contents);
  fdet_status (*read)(fdet_slater_state *state, const fdet_contents *contents); /* flushes only for `dual` */
  fdet_status (*move)(fdet_slater_state *state, const fdet_move *move);
  fdet_status (*propose_block)(fdet_slater_state *state, bool columns, const fdet_index *lines,
                               const fdet_batch *values, const fdet_batch *ratio);
  fdet_status (*sweep)(fdet_slater_state *state, const fdet_sweep *sweep);
  fdet_status (*query)(fdet_slater_state *state, const fdet_query *query); /* never flushes */
  fdet_status (*drift)(fdet_slater_state *state, double *drift);
  fdet_status (*refresh)(fdet_slater_state *state, double tolerance, const fdet_mask *mask);

  /* Composite operations. One that is NULL gets its default from api/slater/composites.c. */
  fdet_status (*row_ratios)(fdet_slater_state *state, const fdet_batch *values, const fdet_batch *ratios);
  fdet_status (*ratio_table)(fdet_slater_state *state, const fdet_batch *values, const fdet_batch *ratios);
  fdet_status (*inverse_rows)(fdet_slater_state *state, int64_t first, const fdet_batch *out);
} fdet_slater_operations;

/* ---- The table ---- */

typedef struct fdet_backend {
  fdet_status (*count_devices)(fdet_fail_function *fail, int32_t *count); /* fails if there are none */
  fdet_status (*open)(const fdet_host *host, int32_t ordinal, fdet_device **device);
  void (*close)(fdet_device *device);
  const char *(*description)(const fdet_device *device);

  /* The next eight are NULL on the CPU, whose memory is the host's and whose calls are complete when they return. */
  fdet_status (*allocate)(fdet_device *device, fdet_memory memory, size_t bytes, void **pointer); /* device, pinned */
  void (*free)(fdet_device *device, fdet_memory memory, void *pointer);
  fdet_status (*copy)(fdet_device *device, void *to, const void *from, size_t bytes);
  fdet_status (*synchronize)(fdet_device *device); /* fails with FDET_ERROR_STATE while the stream is being captured */
  fdet_status (*set_stream)(fdet_device *device, void *stream);
  void *(*stream)(const fdet_device *device);
  /* NULL, or what memory this is instead. Sets *pageable if it is ordinary host memory, which some devices reach. */
  const char *(*unreachable)(fdet_device *device, const void *pointer, bool *pageable);
  bool (*capturing)(fdet_device *device);

  /* `inverse` is NULL for the determinant alone. It may cover the same elements as `a`, in either order. */
  fdet_status (*invert)(fdet_device *device, const fdet_batch *a, const fdet_batch *inverse,
                        const fdet_determinants *determinants, bool in_double);
  fdet_status (*lu_factor)(fdet_device *device, const fdet_batch *a, int32_t *pivots, int32_t *info);
  fdet_status (*lu_solve)(fdet_device *device, char operation /* upper case */, const fdet_batch *lu,
                          const int32_t *pivots, const fdet_batch *b, int32_t *info);
  fdet_status (*lu_invert)(fdet_device *device, const fdet_batch *lu, const int32_t *pivots, const fdet_batch *inverse,
                           int32_t *info);
  fdet_status (*lu_logdet)(fdet_device *device, const fdet_batch *lu, const int32_t *pivots, double *logdet,
                           int32_t *info);
  /* c = a + b. Where b's factor is 0, a may have the other precision. A factor of exactly 1 copies without multiplying,
   * so that an infinity stays one. */
  fdet_status (*add)(fdet_device *device, const fdet_term *a, const fdet_term *b, const fdet_batch *c);

  fdet_population_operations population;
  fdet_slater_operations slater;
  /* The other subjects have their contracts in headers of their names. */
  const struct fdet_lattice_operations *lattice;
  const struct fdet_pfaffian_operations *pfaffian;
  const struct fdet_expansion_operations *expansion;
} fdet_backend;

const fdet_backend *fdet_cpu_backend(void);

/* The one symbol of the plug-in libfermidet-NAME.so. Returns NULL unless `version` is its own FDET_BACKEND_VERSION. */
FDET_API const fdet_backend *fdet_plugin(int32_t version);

#ifdef __cplusplus
}
#endif

#endif
