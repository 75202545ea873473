! A Fortran program outside the checkout. It inverts with the module `fermidet`, and back with `fermidet_c`.
program consumer
  use, intrinsic :: iso_c_binding
  use fermidet
  use fermidet_c, only: c_invert => fdet_invert, fdet_column_major
  implicit none
  real(c_double), target :: a(2, 2) = reshape([2, 0, 1, 4], [2, 2])
  type(fdet_context) :: context
  type(fdet_batch) :: view

  if (fdet_context_create('cpu', context) /= FDET_OK) error stop fdet_last_error()
  if (fdet_invert(context, a) /= FDET_OK) error stop fdet_last_error()
  if (.not. all(abs([8 * a] - [4, 0, -1, 2]) < 1d-14)) error stop 'the inverse is wrong'
  view = fdet_column_major(FDET_FLOAT64, c_loc(a), 1_c_int64_t, 2_c_int64_t, 2_c_int64_t)
  if (c_invert(context%handle, view, view, c_null_ptr, c_null_ptr, c_null_ptr, 0) /= FDET_OK) &
    error stop 'fermidet_c failed'
  if (.not. all(abs([a] - [2, 0, 1, 4]) < 1d-14)) error stop 'the inverse of the inverse is wrong'
  call fdet_context_destroy(context)
end program
