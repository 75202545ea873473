! The calls on a Pfaffian state that take arrays of type NUMBER(wp), in the shapes that a Slater state's take.

function view_of(args, name, array, form) result(view)
  type(arguments), intent(inout), target :: args
  character(*), intent(in) :: name
  NUMBER(wp), intent(in), target, optional :: array(..)
  integer, intent(in) :: form(2)
  type(fdet_batch), pointer :: view
  view => null()
  if (present(array)) view => view_from(args, name, layout(array), form)
end function

integer function pfaffian_load(pfaffian, a, walkers, triangle, skew_part) result(status)
  type(fdet_pfaffian), intent(in) :: pfaffian
  NUMBER(wp), intent(in), target :: a(..)
  integer(c_int32_t), intent(in), target, optional :: walkers(:)
  character(*), intent(in), optional :: triangle
  logical, intent(in), optional :: skew_part
  type(arguments), target :: args
  type(fdet_index), pointer :: list
  type(fdet_batch), pointer :: matrices
  integer(c_int32_t) :: flags
  call begin_pfaffian(args, 'load', pfaffian)
  list => list_from(args, walkers)
  matrices => view_of(args, 'a', a, MATRIX)
  flags = flags_of(args, triangle, skew_part)
  status = args%status
  if (status == FDET_OK) status = noted(c_load(pfaffian%handle, matrices, list, flags))
end function

integer function pfaffian_propose(pfaffian, row, values, ratios, accept, transposed) result(status)
  type(fdet_pfaffian), intent(in) :: pfaffian
  integer(c_int32_t), intent(in), target :: row(..)
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target, optional :: ratios(..)
  logical, intent(in), target, optional :: accept(:)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_index), pointer :: index
  type(fdet_batch), pointer :: vectors, results
  type(fdet_mask), pointer :: wanted
  call begin_pfaffian(args, 'propose', pfaffian)
  index => lines_from(args, 'row', row, block=.false.)
  vectors => view_from(args, 'values', layout(values), VECTOR_OR_MATRIX, transposed)
  results => view_of(args, 'ratios', ratios, SCALAR_OR_VECTOR)
  wanted => mask_from(args, 'accept', accept, args%walkers)
  status = args%status
  if (status == FDET_OK) status = noted(c_propose(pfaffian%handle, index, vectors, results, wanted))
end function

integer function pfaffian_update(pfaffian, row, values, ratios, mask, committed, force, transposed) result(status)
  type(fdet_pfaffian), intent(in) :: pfaffian
  integer(c_int32_t), intent(in), target :: row(..)
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target, optional :: ratios(..)
  logical, intent(in), target, optional :: mask(:)
  logical, intent(inout), target, optional :: committed(..)
  logical, intent(in), optional :: force, transposed
  type(arguments), target :: args
  type(fdet_index), pointer :: index
  type(fdet_batch), pointer :: vectors, results
  type(fdet_mask), pointer :: wanted, done
  call begin_pfaffian(args, 'update', pfaffian)
  index => lines_from(args, 'row', row, block=.false.)
  vectors => view_from(args, 'values', layout(values), VECTOR_OR_MATRIX, transposed)
  results => view_of(args, 'ratios', ratios, SCALAR_OR_VECTOR)
  wanted => mask_from(args, 'mask', mask, args%walkers)
  done => mask_from(args, 'committed', committed, args%walkers)
  status = args%status
  if (status == FDET_OK) &
    status = noted(c_update(pfaffian%handle, index, vectors, results, wanted, done, flag(force, FDET_FORCE)))
end function

integer function pfaffian_propose_rows(pfaffian, rows, values, ratio, transposed) result(status)
  type(fdet_pfaffian), intent(in) :: pfaffian
  integer(c_int32_t), intent(in), target :: rows(..)
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target, optional :: ratio(..)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_index), pointer :: index
  type(fdet_batch), pointer :: vectors, results
  call begin_pfaffian(args, 'propose_rows', pfaffian)
  index => lines_from(args, 'rows', rows, block=.true.)
  vectors => view_from(args, 'values', layout(values), MATRIX, transposed)
  results => view_of(args, 'ratio', ratio, SCALAR)
  status = args%status
  if (status == FDET_OK) status = noted(c_propose_rows(pfaffian%handle, index, vectors, results))
end function

integer function pfaffian_sweep_float32(pfaffian, proposals, crossings, thresholds, coupling, power, accepted, &
                                        transposed) result(status)
  type(fdet_pfaffian), intent(in) :: pfaffian
  NUMBER(wp), intent(in), target :: proposals(..), crossings(..)
  real(c_float), intent(in), target :: thresholds(..)
  real(c_float), intent(in), target, optional :: coupling(..)
#include "pfaffian_sweep.inc"
end function

integer function pfaffian_sweep_float64(pfaffian, proposals, crossings, thresholds, coupling, power, accepted, &
                                        transposed) result(status)
  type(fdet_pfaffian), intent(in) :: pfaffian
  NUMBER(wp), intent(in), target :: proposals(..), crossings(..)
  real(c_double), intent(in), target :: thresholds(..)
  real(c_double), intent(in), target, optional :: coupling(..)
#include "pfaffian_sweep.inc"
end function

integer function pfaffian_ratios(pfaffian, row, values, ratios, walkers, transposed) result(status)
  type(fdet_pfaffian), intent(in) :: pfaffian
  integer(c_int32_t), intent(in), target :: row(..)
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target :: ratios(..)
  integer(c_int32_t), intent(in), target, optional :: walkers(:)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_index), pointer :: index, list
  type(fdet_batch), pointer :: vectors, results
  call begin_pfaffian(args, 'ratios', pfaffian)
  list => list_from(args, walkers)
  index => lines_from(args, 'row', row, block=.false.)
  vectors => view_from(args, 'values', layout(values), VECTOR_OR_MATRIX, transposed)
  results => view_of(args, 'ratios', ratios, SCALAR_OR_VECTOR)
  status = args%status
  if (status == FDET_OK) status = noted(c_ratios(pfaffian%handle, index, vectors, results, list))
end function

integer function pfaffian_row_ratios(pfaffian, values, ratios, transposed) result(status)
  type(fdet_pfaffian), intent(in) :: pfaffian
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target :: ratios(..)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_batch), pointer :: vectors, results
  call begin_pfaffian(args, 'row_ratios', pfaffian)
  vectors => view_from(args, 'values', layout(values), MATRIX_OR_STACK, transposed)
  results => view_of(args, 'ratios', ratios, MATRIX)
  status = args%status
  if (status == FDET_OK) status = noted(c_row_ratios(pfaffian%handle, vectors, results))
end function

integer function pfaffian_ratio_table(pfaffian, values, ratios, transposed) result(status)
  type(fdet_pfaffian), intent(in) :: pfaffian
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target :: ratios(..)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_batch), pointer :: vectors, results
  call begin_pfaffian(args, 'ratio_table', pfaffian)
  vectors => view_from(args, 'values', layout(values), MATRIX, transposed)
  results => view_of(args, 'ratios', ratios, MATRIX)
  status = args%status
  if (status == FDET_OK) status = noted(c_ratio_table(pfaffian%handle, vectors, results))
end function

integer function pfaffian_inverse_row(pfaffian, row, out) result(status)
  type(fdet_pfaffian), intent(in) :: pfaffian
  integer(c_int32_t), intent(in), target :: row(..)
  NUMBER(wp), intent(inout), target :: out(..)
  type(arguments), target :: args
  type(fdet_index), pointer :: index
  type(fdet_batch), pointer :: results
  call begin_pfaffian(args, 'inverse_row', pfaffian)
  index => lines_from(args, 'row', row, block=.false.)
  results => view_of(args, 'out', out, VECTOR)
  status = args%status
  if (status == FDET_OK) status = noted(c_inverse_row(pfaffian%handle, index, results))
end function

integer function pfaffian_inverse_rows(pfaffian, first, out, transposed) result(status)
  type(fdet_pfaffian), intent(in) :: pfaffian
  integer(c_int32_t), intent(in) :: first
  NUMBER(wp), intent(inout), target :: out(..)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_batch), pointer :: results
  call begin_pfaffian(args, 'inverse_rows', pfaffian)
  results => view_from(args, 'out', layout(out), MATRIX, transposed)
  if (first < 1 .or. first - 1_c_int64_t + results%rows > args%n) &
    call refuse(args, 'first', 'and the rows of `out` are out of range: they must lie between 1 and n')
  status = args%status
  if (status == FDET_OK) status = noted(c_inverse_rows(pfaffian%handle, first - 1_c_int64_t, results))
end function

integer function pfaffian_matrix(pfaffian, out) result(status)
  type(fdet_pfaffian), intent(in) :: pfaffian
  NUMBER(wp), intent(inout), target :: out(..)
  type(arguments), target :: args
  type(fdet_batch), pointer :: results
  call begin_pfaffian(args, 'matrix', pfaffian)
  results => view_of(args, 'out', out, MATRIX)
  status = args%status
  if (status == FDET_OK) status = noted(c_matrix(pfaffian%handle, results))
end function

integer function pfaffian_inverse(pfaffian, out, transpose_inverse) result(status)
  type(fdet_pfaffian), intent(in) :: pfaffian
  NUMBER(wp), intent(inout), target :: out(..)
  logical, intent(in), optional :: transpose_inverse
  type(arguments), target :: args
  type(fdet_batch), pointer :: results
  call begin_pfaffian(args, 'inverse', pfaffian)
  results => view_of(args, 'out', out, MATRIX)
  status = args%status
  if (status == FDET_OK) status = noted(c_inverse(pfaffian%handle, results, flag(transpose_inverse, FDET_TRANSPOSE)))
end function
