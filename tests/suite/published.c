/* The 4 x 4 factors, pivots, log-determinants and inverse that QMCPACK publishes in its test_cuBLAS_LU.cpp. They are
 * column-major, and a complex number takes two entries. Each is compared to the digits that it was published with. */
#include "suite.h"

static const double first_real[] = {2.0, 5, 7, 5, 5, 2, 5, 4, 8, 2, 6, 4, 7, 8, 6, 8};
static const double first_real_lu[] = {7, 0.28571429, 0.71428571, 0.71428571,  5, 3.57142857, 0.12, -0.44,
                                       6, 6.28571429, -1.04,      -0.46153846, 6, 5.28571429, 3.08, 7.46153846};
static const double second_real[] = {6.0, 5, 7, 5, 2, 2, 5, 4, 8, 2, 6, 4, 3, 8, 6, 8};
static const double second_real_lu[] = {7,
                                        0.8571428571428571,
                                        0.7142857142857142,
                                        0.7142857142857142,
                                        5,
                                        -2.2857142857142856,
                                        0.6874999999999998,
                                        -0.18750000000000022,
                                        6,
                                        2.8571428571428577,
                                        -4.249999999999999,
                                        -0.05882352941176502,
                                        6,
                                        -2.1428571428571423,
                                        5.1875,
                                        3.617647058823531};
static const double first_complex[] = {2.0, 0.1,  5.0, 0.1, 8.0, 0.5,  7.0, 1.0,  5.0, 0.1, 2.0,
                                       0.2, 2.0,  0.1, 8.0, 0.5, 7.0,  0.2, 5.0,  1.0, 6.0, -0.2,
                                       6.0, -0.2, 5.0, 0.0, 4.0, -0.1, 4.0, -0.6, 8.0, -2.0};
static const double first_complex_lu[] = {8.0,
                                          0.5,
                                          0.8793774319066148,
                                          0.07003891050583658,
                                          0.24980544747081712,
                                          -0.0031128404669260694,
                                          0.6233463035019455,
                                          -0.026459143968871595,
                                          2.0,
                                          0.1,
                                          6.248249027237354,
                                          0.2719844357976654,
                                          0.7194170575332381,
                                          -0.01831314754114669,
                                          0.1212375092639108,
                                          0.02522449751055713,
                                          6.0,
                                          -0.2,
                                          0.7097276264591441,
                                          -0.4443579766536965,
                                          4.999337315778741,
                                          0.6013141870887196,
                                          0.26158183940834034,
                                          0.23245112532996867,
                                          4.0,
                                          -0.6,
                                          4.440466926070039,
                                          -1.7525291828793774,
                                          0.840192589866152,
                                          1.5044529443071093,
                                          1.0698651110730424,
                                          -0.10853319738453365};
static const double second_complex_lu[] = {8.0,
                                           0.5,
                                           0.8793774319066148,
                                           0.07003891050583658,
                                           0.49883268482490273,
                                           -0.01867704280155642,
                                           0.24980544747081712,
                                           -0.0031128404669260694,
                                           2.0,
                                           0.1,
                                           6.248249027237354,
                                           0.2719844357976654,
                                           0.800088933543564,
                                           -0.004823898651572499,
                                           0.2401906003014191,
                                           0.0025474386841018853,
                                           3.0,
                                           -0.2,
                                           3.3478599221789884,
                                           -0.23424124513618677,
                                           0.8297816353227319,
                                           1.3593612303468308,
                                           0.6377685195602139,
                                           -0.6747848919351336,
                                           4.0,
                                           -0.6,
                                           4.440466926070039,
                                           -1.7525291828793774,
                                           -1.5284389377713894,
                                           1.6976073494521235,
                                           2.7608934839023482,
                                           -1.542084179899335};
static const double first_real_inverse[] = {-0.08247423, -0.26804124, 0.26804124,  0.05154639,  0.18556701, -0.89690722,
                                            0.39690722,  0.13402062,  0.24742268,  -0.19587629, 0.19587629, -0.15463918,
                                            -0.29896907, 1.27835052,  -0.77835052, 0.06185567};

enum { N = 4 };

static matrices from_columns(test *t, const double *values) {
  matrices m = zeros(t, 1, N, N);
  for (int64_t k = 0; k < m.rows * m.columns; k++)
    m.values[k] = is_complex(t->type) ? make_wide(values[2 * k], values[2 * k + 1]) : values[k];
  return transposed(m);
}

static double allowed(const test *t, double in_double) { return is_single(t->type) ? tolerance(t, N) : in_double; }

static void check_factored(test *t, const double *a, const double *lu, const int32_t *pivots, double in_double) {
  const fdet_batch *view = put(t, from_columns(t, a), COLUMN_POINTERS);
  int32_t *got = put_array(t, NULL, N, sizeof *got);
  OK(t, fdet_lu_factor(t->context, view, got, NULL));
  check_integers(t, "pivots", got, pivots, N);
  check_close(t, "factors", get(t, view), from_columns(t, lu), allowed(t, in_double));
}

static void check_logdet(test *t, const double *lu, const int32_t *pivots, wide want, double in_double) {
  double *logdet = put_array(t, NULL, 2, sizeof *logdet);
  OK(t, fdet_lu_logdet(t->context, put(t, from_columns(t, lu), COLUMN_POINTERS),
                       put_array(t, pivots, N, sizeof *pivots), logdet, NULL));
  wide got = load_element(FDET_COMPLEX128, get_array(t, logdet));
  CHECK(t, modulus(got - want) <= allowed(t, in_double), "logdet is %.17Lg%+.17Lgi", creall(got), cimagl(got));
}

static void real_values(test *t) {
  static const int32_t pivots[] = {3, 3, 4, 4};
  check_factored(t, first_real, first_real_lu, pivots, 1e-8);
  check_factored(t, second_real, second_real_lu, (const int32_t[]){3, 3, 3, 4}, 1e-13);
  check_logdet(t, first_real_lu, pivots, make_wide(5.267858159063328, 6.283185307179586), 1e-8);
  const fdet_batch *lu = put(t, from_columns(t, first_real_lu), COLUMN_POINTERS);
  const fdet_batch *inverse = output(t, 1, N, N, COLUMN_POINTERS);
  OK(t, fdet_lu_invert(t->context, lu, put_array(t, pivots, N, sizeof *pivots), inverse, NULL));
  check_close(t, "inverse", get(t, inverse), from_columns(t, first_real_inverse), allowed(t, 5e-8));
}

static void complex_values(test *t) {
  static const int32_t pivots[] = {3, 4, 3, 4};
  check_factored(t, first_complex, first_complex_lu, pivots, 1e-13);
  check_logdet(t, first_complex_lu, pivots, make_wide(5.603777579195571, -6.1586603331188225), 1e-13);
  check_logdet(t, second_complex_lu, (const int32_t[]){3, 4, 4, 4}, make_wide(5.531331998282581, -8.805487075984523),
               1e-13);
}

const test_case published_cases[] = {{"published/real", real_values, FLOAT32 | FLOAT64, ALL_PROVIDERS},
                                     {"published/complex", complex_values, COMPLEX64 | COMPLEX128, ALL_PROVIDERS},
                                     {0}};
