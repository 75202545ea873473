! The body of a module of tests on arrays of type NUMBER(wp). No matrix is symmetric and no two extents are equal, so
! that an axis taken for another shows. The reference is expansion by minors.
use, intrinsic :: iso_fortran_env, only: dp => real64, int8
use checks
use fermidet
implicit none
private
public :: run

integer, parameter :: n = 5, walkers = 3, m = 2

contains

subroutine run(name)
  character(*), intent(in) :: name
  subject = name
  call inverses()
  call sections()
  call lu_family()
  call sums()
  call moves()
  call many_ratios()
  call block_moves()
  call sweeps()
  call determinants_a_walker()
  call guard()
  call population()
  call borrowing()
end subroutine

! ---- The reference ----

function random(rows, columns, count) result(a)
  integer, intent(in) :: rows, columns, count
  NUMBER(wp) :: a(rows, columns, count)
  real(wp) :: parts(2 * size(a))
  call random_number(parts)
  a = reshape(transfer(parts - 0.5_wp, a, size(a)), shape(a))
end function

function regular(count) result(a)
  integer, intent(in) :: count
  NUMBER(wp) :: a(n, n, count)
  integer :: i
  a = random(n, n, count)
  do i = 1, n
    a(i, 1 + mod(i, n), :) = a(i, 1 + mod(i, n), :) - 3
  end do
end function

pure recursive function det(a) result(total)
  NUMBER(wp), intent(in) :: a(:, :)
  NUMBER(wp) :: total
  integer :: i, k
  total = merge(1, 0, size(a) == 0)
  do i = 1, size(a, 1)
    total = total - (-1)**i * a(i, 1) * det(a(pack([(k, k=1, size(a, 1))], [(k /= i, k=1, size(a, 1))]), 2:))
  end do
end function

pure function ratio_of(a, row, values) result(ratio)
  NUMBER(wp), intent(in) :: a(:, :), values(:)
  integer, intent(in) :: row
  NUMBER(wp) :: ratio, changed(n, n)
  changed = a
  changed(row, :) = values
  ratio = det(changed) / det(a)
end function

pure function flipped(a) result(t)
  NUMBER(wp), intent(in) :: a(:, :, :)
  NUMBER(wp) :: t(size(a, 2), size(a, 1), size(a, 3))
  t = reshape(a, shape(t), order=[2, 1, 3])
end function

subroutine near(found, wanted, what)
  NUMBER(wp), intent(in) :: found(:), wanted(:)
  character(*), intent(in) :: what
  call assert(all(abs(found - wanted) <= 30 * n * epsilon(1.0_wp) * (1 + maxval(abs(wanted)))), what)
end subroutine

subroutine expect_inverse(a, x, what)
  NUMBER(wp), intent(in) :: a(:, :, :), x(:, :, :)
  character(*), intent(in) :: what
  NUMBER(wp) :: identity(n * n)
  integer :: w
  identity = 0
  identity(::n + 1) = 1
  call near([(matmul(a(:, :, w), x(:, :, w)), w=1, size(a, 3))], [(identity, w=1, size(a, 3))], what)
end subroutine

subroutine expect_determinants(a, sign, logabsdet, what)
  NUMBER(wp), intent(in) :: a(:, :, :)
  NUMBER(dp), intent(in) :: sign(:)
  real(dp), intent(in) :: logabsdet(:)
  character(*), intent(in) :: what
  integer :: w
  call assert(all([(abs(sign(w) * exp(logabsdet(w)) / det(a(:, :, w)) - 1), w=1, size(a, 3))] &
                  < 30 * n * epsilon(1.0_wp)), what)
end subroutine

subroutine expect_state(slater, a, what)
  type(fdet_slater), intent(in) :: slater
  NUMBER(wp), intent(in) :: a(:, :, :)
  character(*), intent(in) :: what
  NUMBER(wp) :: out(n, n, size(a, 3))
  NUMBER(dp) :: sign(size(a, 3))
  real(dp) :: logabsdet(size(a, 3))
  call ok(fdet_slater_matrix(slater, out))
  call near([out], [a], what // ': the matrix')
  call ok(fdet_slater_inverse(slater, out))
  call expect_inverse(a, out, what // ': the inverse')
  call ok(fdet_slater_slogdet(slater, sign, logabsdet))
  call expect_determinants(a, sign, logabsdet, what // ': the determinant')
end subroutine

subroutine start(slater, a)
  type(fdet_slater), intent(out) :: slater
  NUMBER(wp), intent(out) :: a(n, n, walkers)
  a = regular(walkers)
  call ok(fdet_slater_create(context, scalar_type, n, walkers, slater, fdet_slater_options(delay=4)))
  call ok(fdet_slater_load(slater, a))
end subroutine

! ---- Matrices ----

subroutine inverses()
  NUMBER(wp) :: a(n, n, walkers), x(n, n, walkers)
  NUMBER(dp) :: sign(walkers)
  real(dp) :: logabsdet(walkers)
  integer :: info(walkers)
  a = regular(walkers)
  call ok(fdet_invert(context, a, x, sign, logabsdet, info))
  call expect_inverse(a, x, 'invert')
  call expect_determinants(a, sign, logabsdet, 'the determinant of invert')
  call ok(fdet_invert(context, a, x, transpose_inverse=.true., in_double=.true.))
  call expect_inverse(a, flipped(x), 'invert, transposed')
  x = a
  call ok(fdet_invert(context, x(:, :, 2), sign=sign(1), logabsdet=logabsdet(1)))
  call expect_inverse(a(:, :, 2:2), x(:, :, 2:2), 'one matrix in place')
  call expect_determinants(a(:, :, 2:2), sign(:1), logabsdet(:1), 'a scalar determinant')
  a(:, :, 2) = 0.5_wp
  call ok(fdet_slogdet(context, a, sign, logabsdet, info))
  call assert(all(info == [0, 2, 0]), 'the info of a singular matrix')
  call expect_determinants(a(:, :, ::2), sign(::2), logabsdet(::2), 'slogdet')
end subroutine

subroutine sections()
  NUMBER(wp) :: a(n, n, walkers), wide(2 * n, n + 1, 2 * walkers), before(2 * n, n + 1, 2 * walkers)
  integer :: info(2 * walkers)
  a = regular(walkers)
  wide = random(2 * n, n + 1, 2 * walkers)
  wide(::2, 2:, 2 * walkers:1:-2) = a
  before = wide
  info = 7
  call ok(fdet_invert(context, wide(::2, 2:, 2 * walkers:1:-2), info=info(:walkers)))
  call expect_inverse(a, wide(::2, 2:, 2 * walkers:1:-2), 'a strided, reversed section')
  call assert(all(info(:walkers) == 0 .and. info(walkers + 1:) == 7), 'the info of a section')
  call refused(fdet_invert(context, a, info=info(::2)), '`info` is not contiguous')
  wide(::2, 2:, 2 * walkers:1:-2) = a
  call near([wide], [before], 'what lies between the elements of a section')
  call ok(fdet_invert(context, a(:, :, :0), info=info(:0)))
end subroutine

subroutine lu_family()
  NUMBER(wp) :: a(n, n, walkers), lu(n, n, walkers), b(n, m, walkers), x(n, m, walkers)
  complex(dp) :: logdet(walkers)
  integer :: pivots(n, walkers), w
  a = regular(walkers)
  b = random(n, m, walkers)
  lu = a
  call ok(fdet_lu_factor(context, lu, pivots))
  call assert(all(pivots(1, :) == n), 'pivots count from 1')
  x = b
  call ok(fdet_lu_solve(context, 't', lu, pivots, x))
  call near([(matmul(transpose(a(:, :, w)), x(:, :, w)), w=1, walkers)], [b], 'lu_solve')
  x = b
  call ok(fdet_lu_solve(context, 'N', lu, pivots, x(:, 1, :)))
  call near([(matmul(a(:, :, w), x(:, 1, w)), w=1, walkers)], [b(:, 1, :)], 'lu_solve of one side each')
  call ok(fdet_lu_logdet(context, lu, pivots, logdet))
  call assert(all([(abs(exp(logdet(w)) / det(a(:, :, w)) - 1), w=1, walkers)] < 30 * n * epsilon(1.0_wp)), 'lu_logdet')
  call ok(fdet_lu_invert(context, lu, pivots))
  call expect_inverse(lu, a, 'lu_invert')
end subroutine

subroutine sums()
  NUMBER(wp) :: a(n, m, walkers), b(m, n, walkers), c(m, n, walkers), factors(2, 1, 1)
  NUMBER(other_precision) :: other(m, n, walkers)
  a = random(n, m, walkers)
  b = random(m, n, walkers)
  factors = random(2, 1, 1)
  call ok(fdet_geam(context, 'T', 'N', factors(1, 1, 1), a, factors(2, 1, 1), b, c))
  call near([c], [factors(1, 1, 1) * flipped(a) + factors(2, 1, 1) * b], 'geam')
  call ok(fdet_geam(context, 'N', 'N', factors(1, 1, 1), b, 0 * factors(2, 1, 1), c=c))
  call near([c], [factors(1, 1, 1) * b], 'geam of one term')
  call ok(fdet_convert(context, 'T', a, c))
  call near([c], [flipped(a)], 'a transposing copy')
  call ok(fdet_convert(context, 'T', a, other))
  call assert(all(abs(other - flipped(a)) < epsilon(1.0)), 'a converting copy')
end subroutine

! ---- States ----

subroutine moves()
  type(fdet_slater) :: slater
  NUMBER(wp) :: a(n, n, walkers), new(n, n, walkers), ratios(walkers), dual(n, walkers)
  integer :: rows(walkers), counts(walkers), w
  logical :: committed(walkers)
  call start(slater, a)
  new = regular(walkers)
  call ok(fdet_slater_propose(slater, n, new(n, :, :), ratios))
  call near(ratios, [(ratio_of(a(:, :, w), n, new(n, :, w)), w=1, walkers)], 'propose')
  call ok(fdet_slater_accept(slater, [.true., .false., .true.], committed))
  call assert(all(committed .eqv. [.true., .false., .true.]), 'committed')
  a(n, :, ::2) = new(n, :, ::2)
  call ok(fdet_slater_pending(slater, counts))
  call assert(all(counts == [1, 0, 1]), 'pending')

  rows = [1, 4, 2]
  call ok(fdet_slater_inverse_row(slater, rows, dual))
  call ok(fdet_slater_propose(slater, rows, reshape([(new(rows(w), :, w), w=1, walkers)], [n, walkers]), ratios))
  call near(ratios, [(ratio_of(a(:, :, w), rows(w), new(rows(w), :, w)), w=1, walkers)], 'a row each')
  call near(ratios, [(sum(dual(:, w) * new(rows(w), :, w)), w=1, walkers)], 'inverse_row')
  call ok(fdet_slater_propose(slater, 3, new(3, :, :), accept=[.false., .true., .false.]))
  a(4, :, 2) = new(4, :, 2)
  call ok(fdet_slater_update(slater, 1, new(1, :, :), mask=[.false., .false., .true.]))
  a(1, :, 3) = new(1, :, 3)
  call ok(fdet_slater_flush(slater))
  call expect_state(slater, a, 'moves')

  call ok(fdet_slater_update(slater, 2, 0 * dual, committed=committed))
  call ok(fdet_slater_update(slater, 2, 0 * dual, mask=[.true., .false., .false.], force=.true.))
  call ok(fdet_slater_info(slater, counts))
  call assert(.not. any(committed) .and. all(counts == [2, FDET_INFO_REFUSED, FDET_INFO_REFUSED]), 'a ratio of zero')
  call ok(fdet_slater_load(slater, flipped(a(:, :, :1)), walkers=[1], transposed=.true.))
  call expect_state(slater, a, 'one walker loaded transposed')
  call fdet_slater_destroy(slater)
end subroutine

subroutine many_ratios()
  type(fdet_slater) :: slater
  NUMBER(wp) :: a(n, n, walkers), values(m, n, walkers), ratios(m, walkers), table(n, m, walkers)
  NUMBER(wp) :: own(m, n, n, walkers), inverse(n, n, walkers), wanted(n, m, walkers)
  integer :: i, k, w
  call start(slater, a)
  values = random(m, n, walkers)
  wanted = reshape([(((ratio_of(a(:, :, w), i, values(k, :, w)), i=1, n), k=1, m), w=1, walkers)], shape(wanted))
  call ok(fdet_slater_propose(slater, 2, values, ratios))
  call near([ratios], [wanted(2, :, :)], 'vectors that ride along')
  call ok(fdet_slater_ratios(slater, [4, 1], flipped(values(:, :, [3, 1])), ratios(:, :2), [3, 1], transposed=.true.))
  call near([ratios(:, :2)], [wanted(4, :, 3), wanted(1, :, 1)], 'ratios of listed walkers')
  call ok(fdet_slater_ratio_table(slater, values, table))
  call near([table], [wanted], 'ratio_table')
  wanted = reshape([(((ratio_of(a(:, :, w), i, values(k, :, 2)), i=1, n), k=1, m), w=1, walkers)], shape(wanted))
  call ok(fdet_slater_ratio_table(slater, values(:, :, 2), table))
  call near([table], [wanted], 'one ratio_table for all walkers')

  own = reshape(random(m * n, n, walkers), shape(own))
  wanted = reshape([(((ratio_of(a(:, :, w), i, own(k, i, :, w)), i=1, n), k=1, m), w=1, walkers)], shape(wanted))
  call ok(fdet_slater_row_ratios(slater, own, table))
  call near([table], [wanted], 'row_ratios')
  call ok(fdet_slater_row_ratios(slater, reshape(own, [n, m, n, walkers], order=[2, 3, 1, 4]), table, &
                                 transposed=.true.))
  call near([table], [wanted], 'row_ratios, transposed')

  call ok(fdet_slater_inverse(slater, inverse, transposed=.true.))
  call expect_inverse(a, flipped(inverse), 'the inverse, transposed')
  call ok(fdet_slater_inverse_rows(slater, n - 1, values))
  call near([values], [inverse(n - 1:, :, :)], 'inverse_rows')
  call fdet_slater_destroy(slater)
end subroutine

subroutine block_moves()
  type(fdet_slater) :: slater
  NUMBER(wp) :: a(n, n, walkers), old(n, n, walkers), new(n, n, walkers), values(m, n, walkers), ratio(walkers)
  integer, parameter :: columns(m, walkers) = reshape([1, 2, 5, 3, 4, 1], [m, walkers])
  integer :: w
  call start(slater, a)
  old = a
  new = regular(walkers)
  a([4, 1], :, :) = new([1, 4], :, :)
  call ok(fdet_slater_propose_rows(slater, [4, 1], a([4, 1], :, :), ratio))
  call near(ratio, [(det(a(:, :, w)) / det(old(:, :, w)), w=1, walkers)], 'propose_rows')
  call ok(fdet_slater_accept(slater))
  do w = 1, walkers
    a(:, columns(:, w), w) = 2 * a(:, columns(m:1:-1, w), w)
    values(:, :, w) = transpose(a(:, columns(:, w), w))
  end do
  call ok(fdet_slater_propose_columns(slater, columns, values, ratio))
  call near(ratio, 0 * ratio - 4, 'propose_columns')
  call ok(fdet_slater_accept(slater))
  call expect_state(slater, a, 'block moves')
  call fdet_slater_destroy(slater)
end subroutine

subroutine sweeps()
  type(fdet_slater) :: slater
  NUMBER(wp) :: a(n, n, walkers), new(n, n, walkers)
  real(dp) :: thresholds(n, walkers), coupling(n, n, walkers)
  logical :: accepted(n, walkers), wanted(n, walkers)
  call start(slater, a)
  new = regular(walkers)
  wanted = .true.
  wanted(2, 1) = .false.
  thresholds = merge(-100, 100, wanted)
  coupling = 0
  coupling(4, 3, 2) = -200
  wanted(4, 2) = .false.
  call ok(fdet_slater_sweep(slater, new, thresholds, coupling, accepted=accepted))
  call assert(all(accepted .eqv. wanted), 'the decisions of a sweep')
  a = merge(new, a, spread(wanted, 2, n))
  call expect_state(slater, a, 'a sweep')
  ! Each ratio is 2, and 2**3 > 7 > 2**2.
  call ok(fdet_slater_sweep(slater, 2 * flipped(a), spread(spread(log(7.0), 1, n), 2, walkers), power=3.0_dp, &
                            transposed=.true.))
  call expect_state(slater, 2 * a, 'a sweep with a power')
  call fdet_slater_destroy(slater)
end subroutine

subroutine determinants_a_walker()
  type(fdet_slater) :: slater
  NUMBER(wp) :: a(n, n, m, walkers), new(n, n, m, walkers), ratios(m, walkers)
  integer :: d, w
  a = reshape(regular(m * walkers), shape(a))
  new = reshape(regular(m * walkers), shape(a))
  call ok(fdet_slater_create(context, scalar_type, n, walkers, slater, fdet_slater_options(determinants=m)))
  call ok(fdet_slater_load(slater, a))
  call ok(fdet_slater_update(slater, 3, new(3, :, :, :), ratios, [.false., .true., .true.]))
  call near([ratios], [((ratio_of(a(:, :, d, w), 3, new(3, :, d, w)), d=1, m), w=1, walkers)], 'two determinants')
  a(3, :, :, 2:) = new(3, :, :, 2:)
  call expect_state(slater, reshape(a, [n, n, m * walkers]), 'two determinants')
  call refused(fdet_slater_load(slater, reshape(a, [n, n, walkers, m])), 'determinants along')
  call fdet_slater_destroy(slater)
end subroutine

subroutine guard()
  type(fdet_slater) :: slater
  type(fdet_slater_shape) :: held
  NUMBER(wp) :: a(n, n, walkers), b(n, n, walkers), ratios(walkers)
  integer :: counts(walkers)
  call start(slater, a)
  call ok(fdet_slater_describe(slater, held))
  call assert(abs(held%tolerance / merge(1e-8_dp, 1e-3_dp, wp == dp) - 1) < epsilon(1.0_dp), 'the default tolerance')
  b = a
  b(1, :, 2) = b(2, :, 2)
  call ok(fdet_slater_load(slater, b))
  call ok(fdet_slater_info(slater, counts))
  call assert(all((counts > 0 .or. counts == FDET_INFO_SINGULAR) .eqv. [.false., .true., .false.]), 'a node')
  call ok(fdet_slater_update(slater, 1, a(1, :, :)))
  call ok(fdet_slater_ratios(slater, 2, a(2, :, :), ratios))
  call near(ratios, 0 * a(1, 1, :) + 1, 'ratios after a node')
  call expect_state(slater, a, 'a walker that has left a node')
  call ok(fdet_slater_inversions(slater, counts))
  call assert(all(counts == [0, 1, 0]), 'inversions')
  call refused(fdet_slater_inversions(slater, counts(:2)), '`inversions` has 2 elements')
  call fdet_slater_destroy(slater)

  call refused(fdet_slater_create(context, scalar_type, n, 1, slater, fdet_slater_options(tolerance=-1)), 'tolerance')
  call ok(fdet_slater_create(context, scalar_type, n, 1, slater, fdet_slater_options(tolerance=0.03125_dp)))
  call ok(fdet_slater_describe(slater, held))
  call assert(abs(32 * held%tolerance - 1) < epsilon(1.0_dp), 'a tolerance that was given')
  call fdet_slater_destroy(slater)
end subroutine

subroutine population()
  use, intrinsic :: ieee_arithmetic, only: ieee_positive_inf, ieee_value
  use, intrinsic :: iso_c_binding, only: c_size_t
  type(fdet_slater) :: slater
  type(fdet_slater_shape) :: held
  NUMBER(wp) :: a(n, n, walkers), x(n, n, walkers)
  NUMBER(dp) :: sign(walkers)
  real(dp) :: logabsdet(walkers), drift(walkers)
  integer(int8), allocatable :: buffer(:)
  integer(c_size_t) :: bytes
  type(fdet_slater_options) :: unguarded ! a guard would mend the wrong inverses
  unguarded%tolerance = ieee_value(0.0_dp, ieee_positive_inf)
  a = regular(walkers)
  call ok(fdet_slater_create(context, scalar_type, n, walkers, slater, unguarded))
  call ok(fdet_invert(context, a, x, sign, logabsdet, transpose_inverse=.true.))
  x(:, :, 2:) = 1.5_wp * x(:, :, 2:)
  call ok(fdet_slater_load(slater, a, inverse=x, sign=sign, logabsdet=logabsdet, transpose_inverse=.true.))
  call ok(fdet_slater_refresh(slater, mask=[.false., .true., .false.]))
  call ok(fdet_slater_drift(slater, drift))
  call assert(all(drift > 1e-3_dp .eqv. [.false., .false., .true.]), 'drift after a refresh by mask')
  call ok(fdet_slater_refresh(slater, 1e-3_dp))
  call expect_state(slater, a, 'a refresh by tolerance')

  call ok(fdet_slater_packed_bytes(slater, 2, bytes))
  allocate (buffer(bytes))
  call ok(fdet_slater_pack(slater, buffer, [2, 1]))
  call ok(fdet_packed_describe(buffer, held))
  call assert(held%type == scalar_type .and. held%n == n .and. held%walkers == 2, 'packed_describe')
  call ok(fdet_slater_gather(slater, [3, 3, 1, 3]))
  call ok(fdet_slater_unpack(slater, buffer, [4, 1]))
  call expect_state(slater, a(:, :, [1, 3, 1, 2]), 'gather and unpack')
  call refused(fdet_slater_unpack(slater, buffer(:bytes - 1)), 'truncated')
  call ok(fdet_slater_unpack(slater, buffer))
  call expect_state(slater, a(:, :, [2, 1]), 'a whole population unpacked')
  call ok(fdet_slater_unpack(slater, [buffer, buffer]))
  call expect_state(slater, a(:, :, [2, 1, 2, 1]), 'two packs joined')
  call fdet_slater_destroy(slater)
end subroutine

! The inverses are a section of a larger array. Each layout of the derivatives makes one move.
subroutine borrowing()
  type(fdet_slater) :: slater
  NUMBER(wp), target :: x(n + 2, n, walkers)
  NUMBER(wp) :: a(n, n, walkers), g(3, n, n, walkers), l(n, n, walkers), new(5, n, walkers), old(n, n, walkers)
  NUMBER(wp) :: ratios(4, walkers), dual(n, walkers)
  logical :: committed(walkers)
  integer :: w, d
  a = regular(walkers)
  old = a
  g = reshape(random(3 * n, n, walkers), shape(g))
  l = random(n, n, walkers)
  x = 7
  call ok(fdet_invert(context, a, x(:n, :, :)))
  call ok(fdet_slater_create(context, scalar_type, n, walkers, slater, fdet_slater_options(delay=3, borrowed=1)))
  call ok(fdet_slater_bind(slater, x(:n, :, :)))

  new = random(5, n, walkers)
  new(1, :, :) = new(1, :, :) + a(2, :, :)
  call ok(fdet_slater_end_move(slater, 2, new, [.true., .false., .true.], committed, g, l, next_ratios=ratios(:3, :)))
  call assert(all(committed .eqv. [.true., .false., .true.]), 'committed by end_move')
  a(2, :, ::2) = new(1, :, ::2)
  call near([ratios(:3, :)], [((ratio_of(a(:, :, w), 3, g(d, 3, :, w)), d=1, 3), w=1, walkers)], 'the next ratios')
  call near([g(:, 2, :, ::2), l(2, :, ::2)], [new(2:4, :, ::2), new(5, :, ::2)], 'kept derivatives')
  call ok(fdet_slater_begin_move(slater, 4, dual, ratios, g, l))
  call near([ratios], [([(ratio_of(a(:, :, w), 4, g(d, 4, :, w)), d=1, 3)], ratio_of(a(:, :, w), 4, l(4, :, w)), &
                        w=1, walkers)], 'begin_move')
  call refused(fdet_slater_bind(slater, x(:n, :, :)), 'moves are pending')

  call ok(fdet_slater_begin_move(slater, 2, dual, ratios(:3, :), g, transposed=.true.))
  call near([ratios(:3, :)], [((sum(dual(:, w) * g(d, :, 2, w)), d=1, 3), w=1, walkers)], 'transposed gradients')
  new(1, :, :) = old(2, :, :)
  call ok(fdet_slater_end_move(slater, 2, flipped(new(::4, :, :)), laplacians=l, transposed=.true.))
  call near([l(:, 2, :)], [new(5, :, :)], 'transposed Laplacians')
  call ok(fdet_slater_end_move(slater, 1, 2 * a(1, :, :)))
  old(1, :, :) = 2 * old(1, :, :)
  call ok(fdet_slater_flush(slater))
  call expect_inverse(old, x(:n, :, :), 'the borrowed inverses')
  call assert(all(abs(x(n + 1:, :, :) - 7) <= 0), 'their padding')

  call refused(fdet_slater_begin_move(slater, 0, dual), '`row`')
  call refused(fdet_slater_begin_move(slater, 1, dual, ratios, g(:, 2:, :, :), l), '`gradients` has 4 rows')
  call ok(fdet_slater_bind(slater, x(:n, :, 2)))
  call ok(fdet_slater_begin_move(slater, 3, dual(:, 1), ratios(:1, 1), laplacians=old(:, :, 2)))
  call near(ratios(:1, 1), [ratio_of(old(:, :, 2), 3, old(3, :, 2))], 'one walker')
  call fdet_slater_destroy(slater)
end subroutine
