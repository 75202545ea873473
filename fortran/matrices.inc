! Inverses, determinants, the LU family and sums, on arrays of type NUMBER(wp). An argument that is an input in one use
! and overwritten in another has no intent. An operation is copied, since gfortran 12 passes a dummy character's
! address where C wants its value.

integer function invert(context, a, inverse, sign, logabsdet, info, transpose_inverse, in_double) result(status)
  type(fdet_context), intent(in) :: context
  NUMBER(wp), target :: a(..)
  NUMBER(wp), intent(inout), target, optional :: inverse(..)
  NUMBER(c_double), intent(inout), target, optional :: sign(..)
  real(c_double), intent(inout), target, optional :: logabsdet(..)
  integer(c_int32_t), intent(inout), target, optional :: info(..)
  logical, intent(in), optional :: transpose_inverse, in_double
  type(arguments), target :: args
  type(fdet_batch), pointer :: from, to
  type(c_ptr) :: signs, logarithms, infos
  call begin(args, 'fdet_invert')
  from => view_of(args, 'a', a, MATRIX)
  to => from
  if (present(inverse)) to => view_of(args, 'inverse', inverse, MATRIX)
  signs = array_at(args, 'sign', sign, from%count)
  logarithms = array_at(args, 'logabsdet', logabsdet, from%count)
  infos = array_at(args, 'info', info, from%count)
  status = args%status
  if (status /= FDET_OK) return
  status = noted(c_invert(context%handle, from, to, signs, logarithms, infos, &
                          flag(transpose_inverse, FDET_TRANSPOSE) + flag(in_double, FDET_IN_DOUBLE)))
end function

integer function slogdet(context, a, sign, logabsdet, info, in_double) result(status)
  type(fdet_context), intent(in) :: context
  NUMBER(wp), intent(in), target :: a(..)
  NUMBER(c_double), intent(inout), target, optional :: sign(..)
  real(c_double), intent(inout), target, optional :: logabsdet(..)
  integer(c_int32_t), intent(inout), target, optional :: info(..)
  logical, intent(in), optional :: in_double
  type(arguments), target :: args
  type(fdet_batch), pointer :: from
  type(c_ptr) :: signs, logarithms, infos
  call begin(args, 'fdet_slogdet')
  from => view_of(args, 'a', a, MATRIX)
  signs = array_at(args, 'sign', sign, from%count)
  logarithms = array_at(args, 'logabsdet', logabsdet, from%count)
  infos = array_at(args, 'info', info, from%count)
  status = args%status
  if (status == FDET_OK) &
    status = noted(c_slogdet(context%handle, from, signs, logarithms, infos, flag(in_double, FDET_IN_DOUBLE)))
end function

! The arguments that all of the LU family have.
subroutine take_factors(args, name, lu, pivots, info, factors, swaps, infos)
  type(arguments), intent(inout), target :: args
  character(*), intent(in) :: name
  NUMBER(wp), target :: lu(..)
  integer(c_int32_t), target :: pivots(..)
  integer(c_int32_t), target, optional :: info(..)
  type(fdet_batch), pointer, intent(out) :: factors
  type(c_ptr), intent(out) :: swaps, infos
  factors => view_of(args, name, lu, MATRIX)
  swaps = array_at(args, 'pivots', pivots, factors%count * min(factors%rows, factors%columns))
  if (rank(pivots) > 1) &
    call expect(args, 'pivots', 'rows', size(pivots, 1, c_int64_t), min(factors%rows, factors%columns))
  infos = array_at(args, 'info', info, factors%count)
end subroutine

integer function lu_factor(context, a, pivots, info) result(status)
  type(fdet_context), intent(in) :: context
  NUMBER(wp), intent(inout), target :: a(..)
  integer(c_int32_t), intent(inout), target :: pivots(..)
  integer(c_int32_t), intent(inout), target, optional :: info(..)
  type(arguments), target :: args
  type(fdet_batch), pointer :: factors
  type(c_ptr) :: swaps, infos
  call begin(args, 'fdet_lu_factor')
  call take_factors(args, 'a', a, pivots, info, factors, swaps, infos)
  status = args%status
  if (status == FDET_OK) status = noted(c_lu_factor(context%handle, factors, swaps, infos))
end function

! With one axis fewer than `lu`, `b` holds one right-hand side for each matrix.
integer function lu_solve(context, operation, lu, pivots, b, info) result(status)
  type(fdet_context), intent(in) :: context
  character, intent(in) :: operation
  NUMBER(wp), intent(in), target :: lu(..)
  integer(c_int32_t), intent(in), target :: pivots(..)
  NUMBER(wp), intent(inout), target :: b(..)
  integer(c_int32_t), intent(inout), target, optional :: info(..)
  type(arguments), target :: args
  type(fdet_batch), pointer :: factors, sides
  type(c_ptr) :: swaps, infos
  character :: letter
  letter = operation
  call begin(args, 'fdet_lu_solve')
  call take_factors(args, 'lu', lu, pivots, info, factors, swaps, infos)
  sides => view_of(args, 'b', b, merge(VECTOR, MATRIX, rank(b) < rank(lu)))
  if (rank(b) < rank(lu)) sides = fdet_batch(data=sides%data, type=sides%type, count=sides%count, rows=sides%columns, &
                                             columns=1, stride=sides%stride, row_stride=sides%column_stride)
  status = args%status
  if (status == FDET_OK) status = noted(c_lu_solve(context%handle, letter, factors, swaps, sides, infos))
end function

integer function lu_invert(context, lu, pivots, inverse, info) result(status)
  type(fdet_context), intent(in) :: context
  NUMBER(wp), target :: lu(..)
  integer(c_int32_t), intent(in), target :: pivots(..)
  NUMBER(wp), intent(inout), target, optional :: inverse(..)
  integer(c_int32_t), intent(inout), target, optional :: info(..)
  type(arguments), target :: args
  type(fdet_batch), pointer :: factors, to
  type(c_ptr) :: swaps, infos
  call begin(args, 'fdet_lu_invert')
  call take_factors(args, 'lu', lu, pivots, info, factors, swaps, infos)
  to => factors
  if (present(inverse)) to => view_of(args, 'inverse', inverse, MATRIX)
  status = args%status
  if (status == FDET_OK) status = noted(c_lu_invert(context%handle, factors, swaps, to, infos))
end function

integer function lu_logdet(context, lu, pivots, logdet, info) result(status)
  type(fdet_context), intent(in) :: context
  NUMBER(wp), intent(in), target :: lu(..)
  integer(c_int32_t), intent(in), target :: pivots(..)
  complex(c_double), intent(inout), target :: logdet(..)
  integer(c_int32_t), intent(inout), target, optional :: info(..)
  type(arguments), target :: args
  type(fdet_batch), pointer :: factors
  type(c_ptr) :: swaps, infos, logarithms
  call begin(args, 'fdet_lu_logdet')
  call take_factors(args, 'lu', lu, pivots, info, factors, swaps, infos)
  logarithms = array_at(args, 'logdet', logdet, factors%count)
  status = args%status
  if (status == FDET_OK) status = noted(c_lu_logdet(context%handle, factors, swaps, logarithms, infos))
end function

integer function geam(context, operation_a, operation_b, alpha, a, beta, b, c) result(status)
  type(fdet_context), intent(in) :: context
  character, intent(in) :: operation_a, operation_b
  NUMBER(wp), intent(in), target :: alpha, beta
  NUMBER(wp), target, optional :: a(..), b(..)
  NUMBER(wp), intent(inout), target :: c(..)
  type(arguments), target :: args
  type(fdet_batch), pointer :: first, second, total
  character :: letter_a, letter_b
  letter_a = operation_a
  letter_b = operation_b
  call begin(args, 'fdet_geam')
  first => view_of(args, 'a', a, MATRIX)
  second => view_of(args, 'b', b, MATRIX)
  total => view_of(args, 'c', c, MATRIX)
  status = args%status
  if (status == FDET_OK) &
    status = noted(c_geam(context%handle, letter_a, letter_b, c_loc(alpha), first, c_loc(beta), second, total))
end function

integer function convert_layouts(context, operation, from, to) result(status)
  type(fdet_context), intent(in) :: context
  character, intent(in) :: operation
  type(array_layout), intent(in) :: from, to
  type(arguments), target :: args
  type(fdet_batch), pointer :: source, destination
  character :: letter
  letter = operation
  call begin(args, 'fdet_convert')
  source => view_from(args, 'from', from, MATRIX)
  destination => view_from(args, 'to', to, MATRIX)
  status = args%status
  if (status == FDET_OK) status = noted(c_convert(context%handle, letter, source, destination))
end function

integer function copy(context, operation, from, to) result(status)
  type(fdet_context), intent(in) :: context
  character, intent(in) :: operation
  NUMBER(wp), intent(in), target :: from(..)
  NUMBER(wp), intent(inout), target :: to(..)
  status = convert_layouts(context, operation, layout(from), layout(to))
end function

integer function convert(context, operation, from, to) result(status)
  type(fdet_context), intent(in) :: context
  character, intent(in) :: operation
  NUMBER(wp), intent(in), target :: from(..)
  NUMBER(other_precision), intent(inout), target :: to(..)
  status = convert_layouts(context, operation, layout(from), layout(to))
end function
