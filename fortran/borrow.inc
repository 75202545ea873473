! The operations on a state that borrows, for arrays of type NUMBER(wp).

! The caller's array must have the `target` attribute, since later calls change it.
integer function bind_inverses(slater, inverses, transposed, transpose_inverse, force) result(status)
  type(fdet_slater), intent(in) :: slater
  NUMBER(wp), intent(inout), target :: inverses(..)
  logical, intent(in), optional :: transposed, transpose_inverse, force
  type(arguments), target :: args
  type(fdet_batch), pointer :: view
  call begin(args, 'fdet_slater_bind', slater)
  view => view_of(args, 'inverses', inverses, MATRIX, transposed)
  status = args%status
  if (status == FDET_OK) &
    status = noted(c_bind(slater%handle, view, flag(transpose_inverse, FDET_TRANSPOSE) + flag(force, FDET_FORCE)))
end function

subroutine take_derivatives(args, row, gradients, laplacians, transposed)
  type(arguments), intent(inout) :: args
  integer(c_int32_t), intent(in) :: row
  NUMBER(wp), target, optional :: gradients(..), laplacians(..)
  logical, intent(in), optional :: transposed
  if (row < 1 .or. row > args%n) call refuse(args, 'row', 'is out of range: it counts from 1 to n')
  if (present(gradients)) call add_derivatives(args, 'gradients', layout(gradients), 1, transposed)
  if (present(laplacians)) call add_derivatives(args, 'laplacians', layout(laplacians), 0, transposed)
end subroutine

! `inverse_row` tells the type, so it is not optional.
integer function begin_move(slater, row, inverse_row, ratios, gradients, laplacians, transposed) result(status)
  type(fdet_slater), intent(in) :: slater
  integer(c_int32_t), intent(in) :: row
  NUMBER(wp), intent(inout), target :: inverse_row(..)
  NUMBER(wp), intent(inout), target, optional :: ratios(..)
  NUMBER(wp), intent(in), target, optional :: gradients(..), laplacians(..)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_batch), pointer :: line, results
  call begin(args, 'fdet_slater_begin_move', slater)
  call take_derivatives(args, row, gradients, laplacians, transposed)
  line => view_of(args, 'inverse_row', inverse_row, VECTOR)
  results => view_of(args, 'ratios', ratios, VECTOR)
  status = args%status
  if (status == FDET_OK) &
    status = noted(c_begin_move(slater%handle, row - 1_c_int64_t, args%sets, args%sets_used, results, line))
end function

! With `next_inverse_row` or `next_ratios`, it is fdet_slater_next_move.
integer function end_move(slater, row, values, mask, committed, gradients, laplacians, transposed, next_inverse_row, &
                          next_ratios) result(status)
  type(fdet_slater), intent(in) :: slater
  integer(c_int32_t), intent(in) :: row
  NUMBER(wp), intent(in), target :: values(..)
  logical, intent(in), target, optional :: mask(:)
  logical, intent(inout), target, optional :: committed(..)
  NUMBER(wp), intent(inout), target, optional :: gradients(..), laplacians(..)
  logical, intent(in), optional :: transposed
  NUMBER(wp), intent(inout), target, optional :: next_inverse_row(..), next_ratios(..)
  type(arguments), target :: args
  type(fdet_batch), pointer :: vectors, line, results
  type(fdet_mask), pointer :: wanted, done
  call begin(args, 'fdet_slater_end_move', slater)
  call take_derivatives(args, row, gradients, laplacians, transposed)
  vectors => view_of(args, 'values', values, merge(MATRIX, VECTOR, args%sets_used > 0), transposed)
  wanted => mask_from(args, 'mask', mask, args%walkers)
  done => mask_from(args, 'committed', committed, args%matrices)
  line => view_of(args, 'next_inverse_row', next_inverse_row, VECTOR)
  results => view_of(args, 'next_ratios', next_ratios, VECTOR)
  status = args%status
  if (status /= FDET_OK) return
  if (present(next_inverse_row) .or. present(next_ratios)) then
    status = noted(c_next_move(slater%handle, row - 1_c_int64_t, vectors, wanted, done, args%sets, args%sets_used, &
                               results, line))
  else
    status = noted(c_end_move(slater%handle, row - 1_c_int64_t, vectors, wanted, done, args%sets, args%sets_used))
  end if
end function
