! Pfaffians through the module. A matrix is a(i, j, w) as Fortran indexes it: its transpose would have the other sign.
program pfaffians
  use, intrinsic :: iso_c_binding
  use checks
  use fermidet
  implicit none
  real(c_double) :: a(6, 6, 2), inverse(6, 6, 2), unit(6, 6), signs(2), logarithms(2), values(2), one
  complex(c_float) :: z(2, 2)
  complex(c_double) :: phase
  integer(c_int32_t) :: info(2)
  integer :: i

  subject = 'pfaffian'
  call ok(fdet_context_create('cpu', context))
  a = 0
  a(1, 3, :) = 2
  a(2, 4, :) = 3
  a(5, 6, :) = [1, -2]
  call ok(fdet_pf(context, a, values, info, triangle='U'))
  call assert(all(abs(values - [-6, 12]) < 1d-14) .and. all(info == 0), 'the upper triangle')
  call ok(fdet_pf(context, real(a(:, :, 1), c_float), one, skew_part=.true., in_double=.true.))
  call assert(abs(one + 0.75d0) < 1d-14, 'the skew part')
  call refused(fdet_pf(context, a, values, triangle='X'), '`triangle`')
  call refused(fdet_pf(context, a, values(1:1)), '`pf`')

  a(:, :, 1) = a(:, :, 1) - transpose(a(:, :, 1))
  call ok(fdet_slogpf(context, a, signs, logarithms, info))
  call assert(signs(1) < 0 .and. abs(logarithms(1) - log(6d0)) < 1d-14, 'the sign and the logarithm')
  call assert(all(info == [0, FDET_INFO_NOT_SKEW]), 'a matrix that is not skew')

  unit = 0
  do i = 1, 6
    unit(i, i) = 1
  end do
  call ok(fdet_skew_invert(context, a, inverse, triangle='lower'))
  call assert(all(abs(matmul(a(:, :, 1), inverse(:, :, 1)) - unit) < 1d-14), 'the inverse')

  z = 0
  z(1, 2) = (0, 2)
  z(2, 1) = (0, -2)
  call ok(fdet_skew_invert(context, z, sign=phase, transpose_inverse=.true.))
  call assert(abs(phase - (0, 1)) < 1d-14 .and. abs(z(1, 2) - (0, -0.5)) < 1e-7, 'in place, complex and transposed')

  call check_state()
  call check_sweep()
  call fdet_context_destroy(context)
  if (failures > 0) error stop 1

contains

  ! Walker 1 has the Pfaffian -6, and walker 2 has 12.
  subroutine check_state()
    type(fdet_pfaffian) :: state
    type(fdet_pfaffian_shape) :: held
    real(c_double) :: rows(6, 2), ratios(2), block(2, 6, 2), table(6, 1, 2), copy(6, 6, 2)
    integer(c_int8_t), allocatable :: buffer(:)
    integer(c_size_t) :: bytes
    logical :: committed(2)
    call ok(fdet_pfaffian_create(context, FDET_FLOAT64, 6, 2, state, fdet_pfaffian_options(delay=3)))
    call ok(fdet_pfaffian_load(state, a, triangle='U'))
    rows = 0
    rows(3, :) = 3
    call ok(fdet_pfaffian_propose(state, 1, rows, ratios))
    call assert(all(abs(ratios - 1.5d0) < 1d-14), 'the ratios of a proposal')
    call ok(fdet_pfaffian_accept(state, [.true., .false.], committed))
    call ok(fdet_pfaffian_pending(state, info))
    call assert(all(committed .eqv. [.true., .false.]) .and. all(info == [1, 0]), 'what was committed')
    call ok(fdet_pfaffian_ratios(state, 1, rows, ratios, walkers=[2, 1]))
    call assert(all(abs(ratios - [1.5d0, 1d0]) < 1d-14), 'the ratios of listed walkers')
    call ok(fdet_pfaffian_update(state, [1, 1], rows, mask=[.false., .true.]))
    call ok(fdet_pfaffian_inverse_row(state, 1, rows))
    call ok(fdet_pfaffian_inverse(state, inverse))
    call assert(all(abs(rows - inverse(:, 1, :)) < 1d-14) .and. abs(3 * rows(3, 1) - 1) < 1d-14, 'the inverse')
    call ok(fdet_pfaffian_matrix(state, copy))
    call ok(fdet_pfaffian_row_ratios(state, copy, table))
    call assert(all(abs(table - 1) < 1d-14), 'the ratios of the rows themselves')
    block = 2 * copy([2, 5], :, :)
    call ok(fdet_pfaffian_propose_rows(state, [2, 5], block, ratios))
    call assert(all(abs(ratios - 4) < 1d-13), 'the ratios of a block')

    call ok(fdet_pfaffian_packed_bytes(state, 2, bytes))
    allocate (buffer(bytes))
    call ok(fdet_pfaffian_pack(state, buffer, [2, 1]))
    call ok(fdet_pfaffian_gather(state, [1]))
    call ok(fdet_pfaffian_unpack(state, buffer))
    call ok(fdet_pfaffian_describe(state, held))
    call ok(fdet_pfaffian_slogpf(state, signs, logarithms))
    call assert(held%walkers == 2 .and. all(abs(signs * exp(logarithms) - [18, -9]) < 1d-13), 'a pack')
    call refused(fdet_pfaffian_slogpf(state, phase), '`sign`')
    call fdet_pfaffian_destroy(state)
    call refused(fdet_pfaffian_info(state, info), 'has not been created')
  end subroutine

  ! The Pfaffian is a(1, 2) * a(3, 4). Row 1 doubles it. Row 2 crosses row 1, and so takes it from 2 to 5; row 3 stays.
  subroutine check_sweep()
    type(fdet_pfaffian) :: state
    real(c_double) :: proposals(4, 4), crossings(4, 4), table(4, 1), rows(2, 4), drift(1)
    logical :: accepted(4, 1)
    call ok(fdet_pfaffian_create(context, FDET_FLOAT64, 4, 1, state))
    proposals = 0
    proposals(1, 2) = 2
    proposals(2, 1) = -7
    proposals(3, 4) = 0.5
    crossings = 0
    crossings(2, 1) = -5
    call ok(fdet_pfaffian_sweep(state, proposals, crossings, [0., 0., 0., 0.], accepted=accepted))
    call assert(all(accepted(:, 1) .eqv. [.true., .true., .false., .false.]), 'the rows that a sweep moved')
    call ok(fdet_pfaffian_sweep(state, transpose(proposals), transpose(crossings), [9d0, 9d0, -2d0, 9d0], &
                                transposed=.true.))
    call ok(fdet_pfaffian_slogpf(state, signs(1:1), logarithms(1:1)))
    call assert(abs(signs(1) * exp(logarithms(1)) - 2.5d0) < 1d-14, 'the Pfaffian after two sweeps')
    call ok(fdet_pfaffian_ratio_table(state, reshape([1d0, 2d0, 3d0, 4d0], [1, 4]), table))
    call assert(all(abs(table(:, 1) - [0.4d0, -0.2d0, 8d0, -6d0]) < 1d-14), 'a table of ratios')
    call ok(fdet_pfaffian_inverse_rows(state, 2, rows))
    call assert(abs(rows(1, 1) + 0.2d0) < 1d-14 .and. abs(rows(2, 4) - 2) < 1d-14, 'rows of the inverse')
    call refused(fdet_pfaffian_inverse_rows(state, 4, rows), '`first`')
    call ok(fdet_pfaffian_refresh(state, mask=[.true.]))
    call ok(fdet_pfaffian_inversions(state, info(1:1)))
    drift = 1
    call ok(fdet_pfaffian_drift(state, drift))
    call assert(info(1) == 1 .and. drift(1) < 1d-14, 'a refresh')
    call fdet_pfaffian_destroy(state)
  end subroutine
end program
