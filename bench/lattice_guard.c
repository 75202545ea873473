/* How well a lattice's guard keeps single precision: fermidet_lattice_guard [DEVICE [SIDE [LOOKS [paired]]]].
 *
 * One walker hops along the bonds of a half-filled square lattice. At each look, thousands of its ratios are compared
 * with those of a fresh tableau in double precision. A miss is a look whose worst ratio is past the tolerance, and
 * twice as far off as the worst of a fresh tableau in single precision. The exit status tells whether the guard missed
 * any. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "fermidet/lattice.h"

enum { STEPS = 256, PROBES = 4000 };
static const double tolerance = 1e-3;

static fdet_context *context;
static int64_t paired; /* the same sea, as the pairing U J U^T */

static void check(fdet_status status) {
  if (status == FDET_OK) return;
  (void)fprintf(stderr, "%s\n", fdet_last_error());
  exit(2);
}

static double uniform(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return ((double)(state >> 11) + 0.5) * 0x1p-53;
}

typedef struct arrays {
  int32_t bonds[4 * FDET_MAX_MODES], probes[2 * PROBES], choices[STEPS], accepted, inversions;
  uint8_t occupied[FDET_MAX_MODES];
  float walked[PROBES], fresh[PROBES];
  double thresholds[STEPS], exact[PROBES];
  double
      parameters[]; /* M x M: the orbitals' columns, or the pairing; then the same in single precision, and a spare */
} arrays;

/* The Fermi sea is antiperiodic along y, which closes its shell. */
static void describe_lattice(arrays *a, int32_t side) {
  const int64_t modes = (int64_t)side * side, n = modes / 2;
  const double unit = 2 * acos(-1) / side;
  float *rounded = (float *)(a->parameters + modes * modes);
  double *sea = a->parameters + 2 * modes * modes;
  for (int64_t k = 0, j = 0; k < modes; k++) {
    const int64_t row = k / side;
    const double kx = unit * (double)(k % side), ky = unit * ((double)row + 0.5);
    if (cos(kx) + cos(ky) < 0) continue;
    for (int64_t m = 0; m < modes; m++) {
      const int64_t y = m / side;
      const double angle = kx * (double)(m % side) + ky * (double)y;
      sea[m * n + j] = cos(angle) + sin(angle);
    }
    j++;
  }
  for (int64_t i = 0; i < modes; i++)
    for (int64_t j = 0; j < (paired ? modes : n); j++) {
      double value = paired ? 0 : sea[i * n + j];
      for (int64_t k = 0; paired && i != j && k < n; k += 2)
        value += sea[i * n + k] * sea[j * n + k + 1] - sea[i * n + k + 1] * sea[j * n + k];
      rounded[i * modes + j] = (float)value;
      a->parameters[i * modes + j] = rounded[i * modes + j];
    }
  for (int64_t m = 0; m < modes; m++) {
    a->bonds[4 * m] = a->bonds[4 * m + 2] = (int32_t)m;
    a->bonds[4 * m + 1] = (int32_t)(m - m % side + (m + 1) % side);
    a->bonds[4 * m + 3] = (int32_t)((m + side) % modes);
    a->occupied[m] = (m + m / side) % 2;
  }
  for (int64_t i = 0; i < PROBES; i++) {
    a->probes[2 * i] = (int32_t)(uniform() * (double)modes);
    a->probes[2 * i + 1] = (int32_t)((a->probes[2 * i] + 1 + (int64_t)(uniform() * (double)(modes - 1))) % modes);
  }
}

static fdet_lattice *new_lattice(arrays *a, int64_t modes, fdet_type type, double guarded) {
  const int64_t n = modes / 2;
  const fdet_occupations occupied = fdet_occupation_list(a->occupied, 8, 1, modes);
  fdet_batch orbitals =
      fdet_row_major(type, a->parameters + (type == FDET_FLOAT32 ? modes * modes : 0), 1, modes, modes);
  if (!paired) orbitals.columns = n;
  fdet_lattice *lattice = NULL;
  check(fdet_lattice_create(
      context, type, 1, &modes, &n, 1,
      &(fdet_lattice_options){sizeof(fdet_lattice_options), .tolerance = guarded, .paired = paired}, &lattice));
  check(fdet_lattice_load(lattice, &occupied, &orbitals, NULL));
  return lattice;
}

static void probe(arrays *a, fdet_lattice *lattice, fdet_type type, void *out) {
  const fdet_moves probes = fdet_move_list(a->probes, 32, PROBES, 1);
  const fdet_batch ratios = fdet_row_major(type, out, 1, 1, PROBES);
  check(fdet_lattice_ratios(lattice, &probes, &ratios));
}

static double worst_error(const float *ratios, const double *exact) {
  double worst = 0;
  for (int i = 0; i < PROBES; i++) worst = fmax(worst, fabs(ratios[i] - exact[i]) / fmax(1, fabs(exact[i])));
  return worst;
}

/* Prints a row of the table, and returns the misses. */
static long follow_chain(arrays *a, int64_t modes, long looks, double power, double guarded) {
  fdet_lattice *walker = new_lattice(a, modes, FDET_FLOAT32, guarded);
  fdet_lattice *fresh = new_lattice(a, modes, FDET_FLOAT32, 0), *exact = new_lattice(a, modes, FDET_FLOAT64, 0);
  const fdet_moves bonds = fdet_move_list(a->bonds, 32, 2 * modes, 1);
  const fdet_index choices = fdet_list(a->choices, 32, STEPS);
  const fdet_batch thresholds = fdet_row_major(FDET_FLOAT64, a->thresholds, 1, 1, STEPS);
  const fdet_occupations occupied = fdet_occupation_list(a->occupied, 8, 1, modes);
  long hops = 0, misses = 0;
  double worst = 0, worst_fresh = 0;
  for (long look = 0; look < looks; look++) {
    for (int s = 0; s < STEPS; s++) {
      a->choices[s] = (int32_t)(uniform() * (double)bonds.count);
      a->thresholds[s] = log(uniform());
    }
    check(fdet_lattice_walk(walker, &bonds, &choices, &thresholds, power, &a->accepted, NULL));
    check(fdet_lattice_occupied(walker, &occupied));
    check(fdet_lattice_inversions(walker, &a->inversions));
    check(fdet_lattice_load(fresh, &occupied, NULL, NULL));
    check(fdet_lattice_load(exact, &occupied, NULL, NULL));
    probe(a, walker, FDET_FLOAT32, a->walked);
    probe(a, fresh, FDET_FLOAT32, a->fresh);
    probe(a, exact, FDET_FLOAT64, a->exact);
    check(fdet_synchronize(context));
    const double error = worst_error(a->walked, a->exact), fresh_error = worst_error(a->fresh, a->exact);
    hops += a->accepted;
    misses += error > tolerance && error > 2 * fresh_error;
    worst = fmax(worst, error);
    worst_fresh = fmax(worst_fresh, fresh_error);
  }
  printf("| %g | %s | %ld | %.1f | %.0e | %.0e | %ld |\n", power, guarded < INFINITY ? "on" : "off", hops,
         1000.0 * a->inversions / (double)hops, worst, worst_fresh, misses);
  fdet_lattice_destroy(walker);
  fdet_lattice_destroy(fresh);
  fdet_lattice_destroy(exact);
  return misses;
}

int main(int count, char **words) {
  const long side = count > 2 ? strtol(words[2], NULL, 10) : 8, looks = count > 3 ? strtol(words[3], NULL, 10) : 2000;
  if (side < 4 || side > 128 || side % 2 || looks < 1) {
    (void)fputs("usage: fermidet_lattice_guard [DEVICE [SIDE [LOOKS [paired]]]], with an even side from 4 to 128\n",
                stderr);
    return 2;
  }
  paired = count > 4;
  check(fdet_context_create(count > 1 ? words[1] : "cpu", NULL, &context));
  const int64_t modes = side * side;
  void *memory = NULL;
  check(fdet_allocate(context, FDET_MEMORY_PINNED, sizeof(arrays) + (size_t)(3 * modes * modes) * sizeof(double),
                      &memory));
  describe_lattice(memory, (int32_t)side);
  puts("| Power | Guard | Hops | Inversions in 1,000 hops | Worst error | Of a fresh tableau | Misses |");
  long misses = follow_chain(memory, modes, looks, 2, tolerance);
  misses += follow_chain(memory, modes, looks, 0.5, tolerance);
  follow_chain(memory, modes, looks, 2, INFINITY);
  check(fdet_free(context, FDET_MEMORY_PINNED, memory));
  fdet_context_destroy(context);
  return misses != 0;
}
