/* Checking and copying the caller's description of a sum. */
#include <stdio.h>

#include "api/expansion/plan.h"

enum { NAME_BYTES = 64 };

static void check_count(fdet_call *call, const char *name, int64_t count, int64_t limit) {
  fdet_check_size(call, name, count, limit);
  if (count == 0) fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` is 0, and must be at least 1", name);
}

static void check_host_array(fdet_call *call, const char *name, const void *data, fdet_footprint footprint) {
  const char *fault = fdet_address_fault(data, &footprint);
  if (fault) fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` %s", name, fault);
}

/* An index with `lists` lists, in host memory. */
static void check_lists(fdet_call *call, const char *name, const fdet_index *index, int64_t lists) {
  if (!fdet_ok(call) || !index->count) return;
  if (index->base != 0 && index->base != 1)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` has base %" PRId32 "; it must be 0 or 1", name, index->base);
  if (index->bits != 32 && index->bits != 64)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` has %" PRId32 " bits; an index has 32 or 64", name, index->bits);
  if (index->stride > FDET_MAX_BYTES / 8 / lists || index->stride < -FDET_MAX_BYTES / 8 / lists)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` has an extent that overflows the address space", name);
  if (!fdet_ok(call)) return;
  const int64_t each = index->bits / 8, reach = (lists - 1) * index->stride * each;
  check_host_array(call, name, index->data,
                   (fdet_footprint){fdet_max(-reach, 0), fdet_max(reach, 0) + index->count * each, each});
}

static const char *field_name(char *name, int64_t species, const char *field) {
  (void)snprintf(name, NAME_BYTES, "species[%" PRId64 "].%s", species, field);
  return name;
}

static void check_species(fdet_call *call, const fdet_species *species, int64_t s) {
  char name[NAME_BYTES];
  const int64_t n = species->occupations.count;
  fdet_check_size(call, field_name(name, s, "occupations.count"), n, FDET_MAX_ORDER);
  fdet_check_size(call, field_name(name, s, "orbitals"), species->orbitals, FDET_MAX_ORBITALS / fdet_max(n, 1));
  check_count(call, field_name(name, s, "determinants"), species->determinants, FDET_MAX_DETERMINANTS);
  if (n > species->orbitals)
    fdet_refuse(call, FDET_ERROR_ARGUMENT,
                "species %" PRId64 " has %" PRId64 " particles, and only %" PRId64 " orbitals", s, n,
                species->orbitals);
  check_lists(call, field_name(name, s, "occupations"), &species->occupations, species->determinants);
}

bool fdet_check_sum(fdet_call *call, fdet_type type, const fdet_expansion_sum *sum) {
  if (!fdet_check_given(call, "sum", sum)) return false;
  check_count(call, "species_count", sum->species_count, FDET_MAX_SPECIES);
  check_count(call, "terms", sum->terms, FDET_MAX_TERMS);
  if (!fdet_check_given(call, "species", sum->species)) return false;
  for (int64_t s = 0; s < sum->species_count && fdet_ok(call); s++) check_species(call, &sum->species[s], s);
  if (sum->determinants.count != sum->species_count)
    fdet_refuse(call, FDET_ERROR_ARGUMENT,
                "`determinants` has a count of %" PRId64 ", and must have one for each of the %" PRId64 " species",
                sum->determinants.count, sum->species_count);
  check_lists(call, "determinants", &sum->determinants, sum->terms);
  if (!fdet_ok(call)) return false;
  const int64_t bytes = fdet_scalar_bytes(type);
  check_host_array(call, "coefficients", sum->coefficients,
                   (fdet_footprint){0, sum->terms * bytes, bytes / fdet_parts(type)});
  return fdet_ok(call);
}

/* As the caller wrote it. */
static int64_t entry_of(const fdet_index *index, int64_t list, int64_t j) {
  const int64_t at = list * index->stride + j;
  return index->bits == 32 ? ((const int32_t *)index->data)[at] : ((const int64_t *)index->data)[at];
}

void fdet_read_occupations(fdet_call *call, const fdet_expansion_sum *sum, int32_t species, int32_t *occupations,
                           int32_t *seen) {
  const fdet_species *given = &sum->species[species];
  const fdet_index *index = &given->occupations;
  for (int32_t u = 0; u < given->determinants && fdet_ok(call); u++) {
    for (int64_t j = 0; j < index->count; j++) {
      const int64_t orbital = fdet_index_at(index, u, j, given->orbitals);
      if (orbital < 0) {
        fdet_refuse(call, FDET_ERROR_ARGUMENT,
                    "species %" PRId32 ", determinant %" PRId32 ": entry %" PRId64 " is orbital %" PRId64
                    ", out of range for %" PRId64 " orbitals counted from %" PRId32,
                    species, u + index->base, j + index->base, entry_of(index, u, j), given->orbitals, index->base);
        return;
      }
      if (seen[orbital] == u + 1)
        fdet_refuse(call, FDET_ERROR_ARGUMENT,
                    "species %" PRId32 ", determinant %" PRId32 ": entry %" PRId64 " names orbital %" PRId64
                    " a second time",
                    species, u + index->base, j + index->base, entry_of(index, u, j));
      seen[orbital] = u + 1;
      occupations[u * index->count + j] = (int32_t)orbital;
    }
  }
}

void fdet_read_terms(fdet_call *call, const fdet_expansion_sum *sum, int32_t *determinants) {
  const fdet_index *index = &sum->determinants;
  for (int64_t d = 0; d < sum->terms && fdet_ok(call); d++) {
    for (int64_t s = 0; s < sum->species_count; s++) {
      const int64_t u = fdet_index_at(index, d, s, sum->species[s].determinants);
      if (u < 0)
        fdet_refuse(call, FDET_ERROR_ARGUMENT,
                    "term %" PRId64 " has determinant %" PRId64 " of species %" PRId64 ", out of range for %" PRId64
                    " determinants counted from %" PRId32,
                    d + index->base, entry_of(index, d, s), s, sum->species[s].determinants, index->base);
      determinants[d * sum->species_count + s] = (int32_t)u;
    }
  }
}

void fdet_read_coefficients(fdet_call *call, fdet_type type, const fdet_expansion_sum *sum, double *coefficients) {
  for (int64_t i = 0; i < sum->terms * fdet_parts(type) && fdet_ok(call); i++) {
    coefficients[i] =
        fdet_is_single(type) ? ((const float *)sum->coefficients)[i] : ((const double *)sum->coefficients)[i];
    if (!isfinite(coefficients[i]))
      fdet_refuse(call, FDET_ERROR_ARGUMENT, "the coefficient of term %" PRId64 " is not finite",
                  i / fdet_parts(type) + sum->determinants.base);
  }
}
