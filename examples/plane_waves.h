/* Plane waves in a periodic cubic box: the orbitals of the electron gas, and its exact energies. Hartree units. */
#ifndef EXAMPLES_PLANE_WAVES_H
#define EXAMPLES_PLANE_WAVES_H

#include "support.h"

#include <complex.h>

/* The exchange energy needs waves of up to twice the largest occupied component. */
enum { MOST_SHELL = 36, MOST_COMPONENT = 12, MOST_WAVES = 3600 };

/* The integer vectors m with 0 < |m|^2 <= some shell, one of each pair m and -m. The wave vector is 2 pi m / side. */
typedef struct waves {
  int count, reach; /* no component exceeds `reach` */
  int m[MOST_WAVES][3];
  int squares[MOST_WAVES];
} waves;

/* exp(2 pi i m x / side) is along[axis][MOST_COMPONENT + m]. */
typedef struct phases {
  double complex along[3][2 * MOST_COMPONENT + 1];
} phases;

static inline void waves_up_to(int shell, waves *set) {
  const int reach = (int)sqrt(shell), width = 2 * reach + 1, points = width * width * width;
  set->count = 0;
  set->reach = reach;
  /* The points after the centre of the cube are the negatives of those before it. */
  for (int point = points / 2 + 1; point < points; point++) {
    const int m[3] = {point / (width * width) - reach, point / width % width - reach, point % width - reach};
    const int square = m[0] * m[0] + m[1] * m[1] + m[2] * m[2];
    if (square > shell) continue;
    for (int axis = 0; axis < 3; axis++) set->m[set->count][axis] = m[axis];
    set->squares[set->count++] = square;
  }
}

/* A constant, and a cosine and a sine for each wave: they span the same space as the complex plane waves. */
static inline int orbital_count(const waves *occupied) { return 1 + 2 * occupied->count; }

static inline void phases_at(const double position[3], double side, int reach, phases *table) {
  for (int axis = 0; axis < 3; axis++) {
    const double angle = 2 * PI * position[axis] / side;
    const double complex step = cos(angle) + I * sin(angle);
    double complex *centre = table->along[axis] + MOST_COMPONENT;
    centre[0] = 1;
    for (int m = 1; m <= reach; m++) {
      centre[m] = centre[m - 1] * step;
      centre[-m] = conj(centre[m]);
    }
  }
}

static inline double complex plane_wave(const phases *table, const int m[3]) {
  return table->along[0][MOST_COMPONENT + m[0]] * table->along[1][MOST_COMPONENT + m[1]] *
         table->along[2][MOST_COMPONENT + m[2]];
}

static inline double wave_number_squared(const waves *set, int wave, double side) {
  return 4 * PI * PI * set->squares[wave] / (side * side);
}

/* One row of a Slater matrix, or the Laplacian of that row. */
static inline void orbitals_at(const waves *occupied, double side, const double position[3], bool laplacian,
                               double *row) {
  phases table;
  phases_at(position, side, occupied->reach, &table);
  row[0] = laplacian ? 0 : 1;
  for (int wave = 0; wave < occupied->count; wave++) {
    const double factor = laplacian ? -wave_number_squared(occupied, wave, side) : 1;
    const double complex value = factor * plane_wave(&table, occupied->m[wave]);
    row[2 * wave + 1] = creal(value);
    row[2 * wave + 2] = cimag(value);
  }
}

/* The sum of 2 pi (|rho_k|^2 - N) / (side^3 k^2) over the transfers and their negatives. */
static inline double exchange_energy(const waves *transfers, double side, const double *positions, int64_t electrons) {
  double complex densities[MOST_WAVES];
  for (int wave = 0; wave < transfers->count; wave++) densities[wave] = 0;
  for (int64_t electron = 0; electron < electrons; electron++) {
    phases table;
    phases_at(positions + 3 * electron, side, transfers->reach, &table);
    for (int wave = 0; wave < transfers->count; wave++) densities[wave] += plane_wave(&table, transfers->m[wave]);
  }
  double sum = 0;
  for (int wave = 0; wave < transfers->count; wave++) {
    sum += (creal(densities[wave] * conj(densities[wave])) - (double)electrons) /
           wave_number_squared(transfers, wave, side);
  }
  return 4 * PI * sum / (side * side * side);
}

/* Of both spins: the sum of k^2 over one spin's orbitals. */
static inline double exact_kinetic(const waves *occupied, double side) {
  double sum = 0;
  for (int wave = 0; wave < occupied->count; wave++) sum += 2 * wave_number_squared(occupied, wave, side);
  return sum;
}

/* Component `axis` of the complex plane wave number `orbital`, of 0, m_0, -m_0, m_1, and so on. */
static inline int component(const waves *occupied, int orbital, int axis) {
  return orbital == 0 ? 0 : (orbital % 2 ? 1 : -1) * occupied->m[(orbital - 1) / 2][axis];
}

/* Of both spins: -1 / (pi side) times the sum of 1 / |m_i - m_j|^2 over the ordered pairs of one spin's orbitals. */
static inline double exact_exchange(const waves *occupied, double side) {
  double sum = 0;
  for (int i = 0; i < orbital_count(occupied); i++) {
    for (int j = 0; j < i; j++) {
      double square = 0;
      for (int axis = 0; axis < 3; axis++)
        square += pow(component(occupied, i, axis) - component(occupied, j, axis), 2);
      sum -= 2 / square;
    }
  }
  return sum / (PI * side);
}

#endif
