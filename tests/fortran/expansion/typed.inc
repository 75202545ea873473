! Two particles up in four orbitals and one down in three, against determinants that are written out.
use, intrinsic :: iso_c_binding, only: c_int8_t, c_size_t
use checks
use fermidet
implicit none
private
public :: run

integer, parameter :: W = 3, D = 4
integer, parameter :: UP(2, 3) = reshape([1, 2, 3, 1, 4, 3], [2, 3]), DOWN(1, 2) = reshape([1, 3], [1, 2])
integer, parameter :: TERMS(2, D) = reshape([1, 1, 2, 2, 3, 1, 2, 1], [2, D])

contains

impure elemental subroutine draw(x)
  NUMBER(wp), intent(out) :: x
  real(wp) :: parts(2)
  call random_number(parts)
  x = transfer(parts - 0.5_wp, x)
end subroutine

function products(a, b)
  NUMBER(wp), intent(in) :: a(2, 4, W), b(1, 3, W)
  NUMBER(wp) :: products(D, W)
  integer :: k
  do k = 1, D
    associate (p => UP(1, TERMS(1, k)), q => UP(2, TERMS(1, k)))
      products(k, :) = (a(1, p, :) * a(2, q, :) - a(1, q, :) * a(2, p, :)) * b(1, DOWN(1, TERMS(2, k)), :)
    end associate
  end do
end function

logical function near(found, wanted)
  NUMBER(wp), intent(in) :: found(:), wanted(:)
  near = all(abs(found - wanted) <= 1000 * epsilon(1.0_wp) * max(1.0_wp, abs(wanted)))
end function

subroutine run(name)
  character(*), intent(in) :: name
  NUMBER(wp) :: a(2, 4, W), b(1, 3, W), moved(2, 4, W), spread_out(2 * D), c(D), psi(W), wanted(W), ratios(W)
  NUMBER(wp) :: values(4, W), line(4, W), turned(4, 2, W), stack(1, 2, 4, W), table(2, 1, W), derivatives(D, W)
  NUMBER(kind(1d0)) :: sign(W)
  double precision :: logarithm(W)
  type(fdet_expansion) :: e
  type(fdet_expansion_shape) :: held
  integer(c_int8_t), allocatable :: buffer(:)
  integer(c_size_t) :: bytes
  integer :: codes(W)
  logical :: committed(W)

  subject = name
  call draw(a)
  call draw(b)
  call draw(values)
  call draw(spread_out)
  a(1, 1, :) = a(1, 1, :) + 2
  a(2, 2, :) = a(2, 2, :) + 2
  b(1, 1, :) = b(1, 1, :) + 2
  spread_out(1) = 3
  c = spread_out(::2)
  psi = matmul(c, products(a, b))
  call ok(fdet_expansion_create(context, [fdet_species_lists(4, UP), fdet_species_lists(3, DOWN)], TERMS, &
                                spread_out(::2), W, e, fdet_expansion_options(capacity=5)))
  call ok(fdet_expansion_describe(e, held))
  call assert(held%species == 2 .and. held%terms == D .and. held%walkers == W .and. held%capacity == 5, 'the shape')
  call ok(fdet_expansion_load(e, 1, reshape(a, [4, 2, W], order=[2, 1, 3]), transposed=.true.))
  call ok(fdet_expansion_load(e, 2, b(:, :, W:1:-1), walkers=[3, 2, 1]))
  call ok(fdet_expansion_slogpsi(e, sign, logarithm))
  call assert(all(abs(sign * exp(logarithm) / psi - 1) < 100 * epsilon(1.0_wp)), 'psi')
  call ok(fdet_expansion_log_derivatives(e, derivatives))
  call assert(near([derivatives], [products(a, b) / spread(psi, 1, D)]), 'the derivatives')

  moved = a
  moved(2, :, :) = values
  wanted = matmul(c, products(moved, b)) / psi
  call ok(fdet_expansion_inverse_row(e, 1, 2, line))
  call assert(near(sum(line * values, 1), wanted), 'a row of the inverse')
  call ok(fdet_expansion_ratios(e, 1, [2, 2], values(:, 3:1:-2), ratios(:2), walkers=[3, 1]))
  call assert(near(ratios(:2), wanted(3:1:-2)), 'the ratios of listed walkers')
  stack(1, :, :, :) = moved
  call ok(fdet_expansion_row_ratios(e, 1, stack, table))
  call assert(near(table(2, 1, :), wanted) .and. near(table(1, 1, :), psi / psi), 'the ratios of all rows')
  call ok(fdet_expansion_propose(e, 1, 2, values, ratios))
  call assert(near(ratios, wanted), 'a proposal')
  call ok(fdet_expansion_accept(e, [.true., .false., .true.], committed))
  call assert(all(committed .eqv. [.true., .false., .true.]), 'what was committed')
  moved(:, :, 2) = a(:, :, 2)
  call ok(fdet_expansion_orbitals(e, 1, turned, transposed=.true.))
  call assert(near([reshape(turned, [2, 4, W], order=[2, 1, 3])], [moved]), 'the orbitals')

  call ok(fdet_expansion_packed_bytes(e, 1, bytes))
  allocate (buffer(bytes))
  call ok(fdet_expansion_pack(e, buffer, walkers=[3]))
  call ok(fdet_expansion_update(e, 2, 1, 0 * b(1, :, :), mask=[.false., .true., .true.], force=.true.))
  call ok(fdet_expansion_gather(e, [2, 3, 1]))
  call ok(fdet_expansion_unpack(e, buffer, walkers=[2]))
  call ok(fdet_expansion_info(e, codes))
  call assert(all(codes == [FDET_INFO_SINGULAR, 0, 0]), 'the info')
  call ok(fdet_expansion_inversions(e, codes))
  call assert(codes(1) > 0 .and. codes(2) == 0, 'the inversions')

  call refused(fdet_expansion_load(e, 0, a), '`species` is 0, and must be from 1 to 2')
  call refused(fdet_expansion_load(e, 2, a), '`orbitals`')
  call refused(fdet_expansion_propose(e, 1, 3, values), '`row`')
  call fdet_expansion_destroy(e)
  call refused(fdet_expansion_info(e, codes), 'has not been created')
  call refused(fdet_expansion_create(context, [fdet_species_lists(3, UP)], TERMS(:1, :), c, W, e), &
               'determinant 3: entry 1 is orbital 4, out of range for 3 orbitals counted from 1')
  call refused(fdet_expansion_create(context, [fdet_species_lists(4, UP)], TERMS, c, W, e), '`terms` has 2 rows')
  call refused(fdet_expansion_create(context, [fdet_species_lists(4, UP)], TERMS(:1, :), c(:3), W, e), '`coefficients`')
end subroutine
