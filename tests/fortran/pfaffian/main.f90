! Pfaffians through the module. A matrix is a(i, j, w) as Fortran indexes it: its transpose would have the other sign.
program pfaffians
  use, intrinsic :: iso_c_binding
  use checks
  use fermidet
  use fermidet_pfaffian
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

  call fdet_context_destroy(context)
  if (failures > 0) error stop 1
end program
