! The Pfaffians and inverses of arrays of type NUMBER(wp).

integer function slogpf(context, a, sign, logabspf, info, triangle, skew_part, in_double) result(status)
  type(fdet_context), intent(in) :: context
  NUMBER(wp), intent(in), target :: a(..)
  NUMBER(c_double), intent(inout), target, optional :: sign(..)
  real(c_double), intent(inout), target, optional :: logabspf(..)
  integer(c_int32_t), intent(inout), target, optional :: info(..)
  character(*), intent(in), optional :: triangle
  logical, intent(in), optional :: skew_part, in_double
  type(arguments), target :: args
  type(fdet_batch), pointer :: from
  type(c_ptr) :: signs, logarithms, infos
  integer(c_int32_t) :: flags
  call begin(args, 'fdet_slogpf')
  from => view_from(args, 'a', layout(a), MATRIX)
  signs = array_at(args, 'sign', sign, from%count)
  logarithms = array_at(args, 'logabspf', logabspf, from%count)
  infos = array_at(args, 'info', info, from%count)
  flags = flags_of(args, triangle, skew_part, in_double)
  status = args%status
  if (status == FDET_OK) status = noted(c_slogpf(context%handle, from, signs, logarithms, infos, flags))
end function

integer function plain_pf(context, a, pf, info, triangle, skew_part, in_double) result(status)
  type(fdet_context), intent(in) :: context
  NUMBER(wp), intent(in), target :: a(..)
  NUMBER(c_double), intent(inout), target :: pf(..)
  integer(c_int32_t), intent(inout), target, optional :: info(..)
  character(*), intent(in), optional :: triangle
  logical, intent(in), optional :: skew_part, in_double
  type(arguments), target :: args
  type(fdet_batch), pointer :: from
  type(c_ptr) :: values, infos
  integer(c_int32_t) :: flags
  call begin(args, 'fdet_pf')
  from => view_from(args, 'a', layout(a), MATRIX)
  values = array_at(args, 'pf', pf, from%count)
  infos = array_at(args, 'info', info, from%count)
  flags = flags_of(args, triangle, skew_part, in_double)
  status = args%status
  if (status == FDET_OK) status = noted(c_pf(context%handle, from, values, infos, flags))
end function

! Without `inverse`, it overwrites `a`.
integer function skew_invert(context, a, inverse, sign, logabspf, info, triangle, skew_part, transpose_inverse, &
                             in_double) result(status)
  type(fdet_context), intent(in) :: context
  NUMBER(wp), target :: a(..)
  NUMBER(wp), intent(inout), target, optional :: inverse(..)
  NUMBER(c_double), intent(inout), target, optional :: sign(..)
  real(c_double), intent(inout), target, optional :: logabspf(..)
  integer(c_int32_t), intent(inout), target, optional :: info(..)
  character(*), intent(in), optional :: triangle
  logical, intent(in), optional :: skew_part, transpose_inverse, in_double
  type(arguments), target :: args
  type(fdet_batch), pointer :: from, to
  type(c_ptr) :: signs, logarithms, infos
  integer(c_int32_t) :: flags
  call begin(args, 'fdet_skew_invert')
  from => view_from(args, 'a', layout(a), MATRIX)
  to => from
  if (present(inverse)) to => view_from(args, 'inverse', layout(inverse), MATRIX)
  signs = array_at(args, 'sign', sign, from%count)
  logarithms = array_at(args, 'logabspf', logabspf, from%count)
  infos = array_at(args, 'info', info, from%count)
  flags = flags_of(args, triangle, skew_part, in_double) + flag(transpose_inverse, FDET_TRANSPOSE)
  status = args%status
  if (status == FDET_OK) status = noted(c_skew_invert(context%handle, from, to, signs, logarithms, infos, flags))
end function
