! The operations on a Slater state that take arrays of its scalar type, NUMBER(wp).

integer function load(slater, a, walkers, inverse, sign, logabsdet, transposed, transpose_inverse) result(status)
  type(fdet_slater), intent(in) :: slater
  NUMBER(wp), intent(in), target :: a(..)
  integer(c_int32_t), intent(in), target, optional :: walkers(:)
  NUMBER(wp), intent(in), target, optional :: inverse(..)
  NUMBER(c_double), intent(in), target, optional :: sign(..)
  real(c_double), intent(in), target, optional :: logabsdet(..)
  logical, intent(in), optional :: transposed, transpose_inverse
  type(arguments), target :: args
  type(fdet_index), pointer :: list
  type(fdet_batch), pointer :: matrices, inverses
  type(c_ptr) :: signs, logarithms
  call begin(args, 'fdet_slater_load', slater)
  list => list_from(args, walkers)
  matrices => view_of(args, 'a', a, MATRIX, transposed)
  inverses => view_of(args, 'inverse', inverse, MATRIX, transposed)
  signs = array_at(args, 'sign', sign, args%matrices)
  logarithms = array_at(args, 'logabsdet', logabsdet, args%matrices)
  if (.not. present(inverse) .and. (present(sign) .or. present(logabsdet))) &
    call refuse(args, 'inverse', 'must come with a determinant that is given')
  status = args%status
  if (status /= FDET_OK) return
  if (present(inverse)) then
    status = noted(c_load_inverse(slater%handle, matrices, list, inverses, signs, logarithms, &
                                  flag(transpose_inverse, FDET_TRANSPOSE)))
  else
    status = noted(c_load(slater%handle, matrices, list))
  end if
end function

! The arguments that all calls on a single row have.
subroutine take_row(args, row, values, ratios, transposed, index, vectors, results)
  type(arguments), intent(inout), target :: args
  integer(c_int32_t), intent(in), target :: row(..)
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), target, optional :: ratios(..)
  logical, intent(in), optional :: transposed
  type(fdet_index), pointer, intent(out) :: index
  type(fdet_batch), pointer, intent(out) :: vectors, results
  index => lines_from(args, 'row', row, block=.false.)
  vectors => view_of(args, 'values', values, VECTOR_OR_MATRIX, transposed)
  results => view_of(args, 'ratios', ratios, SCALAR_OR_VECTOR)
end subroutine

integer function propose(slater, row, values, ratios, accept, transposed) result(status)
  type(fdet_slater), intent(in) :: slater
  integer(c_int32_t), intent(in), target :: row(..)
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target, optional :: ratios(..)
  logical, intent(in), target, optional :: accept(:)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_index), pointer :: index
  type(fdet_batch), pointer :: vectors, results
  type(fdet_mask), pointer :: wanted
  call begin(args, 'fdet_slater_propose', slater)
  call take_row(args, row, values, ratios, transposed, index, vectors, results)
  wanted => mask_from(args, 'accept', accept, args%walkers)
  status = args%status
  if (status == FDET_OK) status = noted(c_propose(slater%handle, index, vectors, results, wanted))
end function

integer function update(slater, row, values, ratios, mask, committed, force, transposed) result(status)
  type(fdet_slater), intent(in) :: slater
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
  call begin(args, 'fdet_slater_update', slater)
  call take_row(args, row, values, ratios, transposed, index, vectors, results)
  wanted => mask_from(args, 'mask', mask, args%walkers)
  done => mask_from(args, 'committed', committed, args%matrices)
  status = args%status
  if (status == FDET_OK) &
    status = noted(c_update(slater%handle, index, vectors, results, wanted, done, flag(force, FDET_FORCE)))
end function

integer function ratios_at_row(slater, row, values, ratios, walkers, transposed) result(status)
  type(fdet_slater), intent(in) :: slater
  integer(c_int32_t), intent(in), target :: row(..)
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target :: ratios(..)
  integer(c_int32_t), intent(in), target, optional :: walkers(:)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_index), pointer :: list, index
  type(fdet_batch), pointer :: vectors, results
  call begin(args, 'fdet_slater_ratios', slater)
  list => list_from(args, walkers)
  call take_row(args, row, values, ratios, transposed, index, vectors, results)
  status = args%status
  if (status == FDET_OK) status = noted(c_ratios(slater%handle, index, vectors, results, list))
end function

integer function propose_block(name, slater, lines, values, ratio, transposed) result(status)
  character(*), intent(in) :: name
  type(fdet_slater), intent(in) :: slater
  integer(c_int32_t), intent(in), target :: lines(..)
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), target, optional :: ratio(..)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_index), pointer :: index
  type(fdet_batch), pointer :: vectors, results
  call begin(args, 'fdet_slater_propose_' // name, slater)
  index => lines_from(args, name, lines, block=.true.)
  vectors => view_of(args, 'values', values, MATRIX, transposed)
  results => view_of(args, 'ratio', ratio, SCALAR)
  status = args%status
  if (status /= FDET_OK) return
  select case (name)
  case ('rows'); status = noted(c_propose_rows(slater%handle, index, vectors, results))
  case default; status = noted(c_propose_columns(slater%handle, index, vectors, results))
  end select
end function

integer function propose_rows(slater, rows, values, ratio, transposed) result(status)
  type(fdet_slater), intent(in) :: slater
  integer(c_int32_t), intent(in), target :: rows(..)
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target, optional :: ratio(..)
  logical, intent(in), optional :: transposed
  status = propose_block('rows', slater, rows, values, ratio, transposed)
end function

integer function propose_columns(slater, columns, values, ratio, transposed) result(status)
  type(fdet_slater), intent(in) :: slater
  integer(c_int32_t), intent(in), target :: columns(..)
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target, optional :: ratio(..)
  logical, intent(in), optional :: transposed
  status = propose_block('columns', slater, columns, values, ratio, transposed)
end function

! `terms` holds the layout of the thresholds, and that of the coupling if there is one.
integer function sweep(slater, proposals, terms, accepted, power, transposed) result(status)
  type(fdet_slater), intent(in) :: slater
  NUMBER(wp), intent(in), target :: proposals(..)
  type(array_layout), intent(in) :: terms(:)
  logical, target, optional :: accepted(..)
  real(c_double), intent(in), optional :: power
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_batch), pointer :: rows, thresholds, coupling
  type(fdet_mask), pointer :: moved
  real(c_double) :: chosen_power
  call begin(args, 'fdet_slater_sweep', slater)
  rows => view_of(args, 'proposals', proposals, MATRIX, transposed)
  thresholds => view_from(args, 'thresholds', terms(1), VECTOR)
  coupling => null()
  if (size(terms) > 1) coupling => view_from(args, 'coupling', terms(2), MATRIX)
  moved => mask_from(args, 'accepted', accepted, args%n * args%walkers)
  if (present(accepted)) then
    if (rank(accepted) > 1) call expect(args, 'accepted', 'rows', size(accepted, 1, c_int64_t), args%n)
  end if
  chosen_power = 2
  if (present(power)) chosen_power = power
  status = args%status
  if (status == FDET_OK) status = noted(c_sweep(slater%handle, rows, thresholds, coupling, chosen_power, moved))
end function

integer function sweep_float32(slater, proposals, thresholds, coupling, power, accepted, transposed) result(status)
  type(fdet_slater), intent(in) :: slater
  NUMBER(wp), intent(in), target :: proposals(..)
  real(c_float), intent(in), target :: thresholds(..)
  real(c_float), intent(in), target, optional :: coupling(..)
  include 'sweep.inc'
end function

integer function sweep_float64(slater, proposals, thresholds, coupling, power, accepted, transposed) result(status)
  type(fdet_slater), intent(in) :: slater
  NUMBER(wp), intent(in), target :: proposals(..)
  real(c_double), intent(in), target :: thresholds(..)
  real(c_double), intent(in), target, optional :: coupling(..)
  include 'sweep.inc'
end function

integer function ratios_of_all_rows(name, form, slater, values, ratios, transposed) result(status)
  character(*), intent(in) :: name
  integer, intent(in) :: form(2)
  type(fdet_slater), intent(in) :: slater
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), target :: ratios(..)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_batch), pointer :: vectors, results
  call begin(args, 'fdet_slater_' // name, slater)
  vectors => view_of(args, 'values', values, form, transposed)
  results => view_of(args, 'ratios', ratios, MATRIX)
  status = args%status
  if (status /= FDET_OK) return
  select case (name)
  case ('row_ratios'); status = noted(c_row_ratios(slater%handle, vectors, results))
  case default; status = noted(c_ratio_table(slater%handle, vectors, results))
  end select
end function

integer function row_ratios(slater, values, ratios, transposed) result(status)
  type(fdet_slater), intent(in) :: slater
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target :: ratios(..)
  logical, intent(in), optional :: transposed
  status = ratios_of_all_rows('row_ratios', MATRIX_OR_STACK, slater, values, ratios, transposed)
end function

integer function ratio_table(slater, values, ratios, transposed) result(status)
  type(fdet_slater), intent(in) :: slater
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target :: ratios(..)
  logical, intent(in), optional :: transposed
  status = ratios_of_all_rows('ratio_table', MATRIX, slater, values, ratios, transposed)
end function

integer function inverse_row(slater, row, out) result(status)
  type(fdet_slater), intent(in) :: slater
  integer(c_int32_t), intent(in), target :: row(..)
  NUMBER(wp), intent(inout), target :: out(..)
  type(arguments), target :: args
  type(fdet_index), pointer :: index
  type(fdet_batch), pointer :: to
  call begin(args, 'fdet_slater_inverse_row', slater)
  index => lines_from(args, 'row', row, block=.false.)
  to => view_of(args, 'out', out, VECTOR)
  status = args%status
  if (status == FDET_OK) status = noted(c_inverse_row(slater%handle, index, to))
end function

integer function inverse_rows(slater, first, out, transposed) result(status)
  type(fdet_slater), intent(in) :: slater
  integer(c_int32_t), intent(in) :: first
  NUMBER(wp), intent(inout), target :: out(..)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_batch), pointer :: to
  call begin(args, 'fdet_slater_inverse_rows', slater)
  to => view_of(args, 'out', out, MATRIX, transposed)
  if (first < 1 .or. first - 1_c_int64_t + to%rows > args%n) &
    call refuse(args, 'first', 'and the rows of `out` are out of range: they must lie between 1 and n')
  status = args%status
  if (status == FDET_OK) status = noted(c_inverse_rows(slater%handle, first - 1_c_int64_t, to))
end function

integer function read_matrix(slater, out, transposed) result(status)
  type(fdet_slater), intent(in) :: slater
  NUMBER(wp), intent(inout), target :: out(..)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_batch), pointer :: to
  call begin(args, 'fdet_slater_matrix', slater)
  to => view_of(args, 'out', out, MATRIX, transposed)
  status = args%status
  if (status == FDET_OK) status = noted(c_matrix(slater%handle, to))
end function

integer function read_inverse(slater, out, transposed) result(status)
  type(fdet_slater), intent(in) :: slater
  NUMBER(wp), intent(inout), target :: out(..)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_batch), pointer :: to
  call begin(args, 'fdet_slater_inverse', slater)
  to => view_of(args, 'out', out, MATRIX, transposed)
  status = args%status
  if (status == FDET_OK) status = noted(c_inverse(slater%handle, to, 0))
end function
