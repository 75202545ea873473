! The calls that kinds of state have in common. The includer imports the C functions of its kind under the names used
! here, and defines:
!   STATE, STATE_TYPE, SHAPE_TYPE  the state's argument, its type, and the type of its shape
!   BEGIN_STATE                    the routine that starts a call
!   AMPLITUDE, LOGARITHM           'det' and logabsdet, or their like
!   MOVES_ROWS                     if its moves can be forced
!   KEEPS_INVERSES, OPTIONS_TYPE   if it holds matrices of one order, with their inverses and windows

subroutine destroy(STATE)
  type(STATE_TYPE), intent(inout) :: STATE
  call c_destroy(STATE%handle)
  STATE%handle = c_null_ptr
end subroutine

integer function describe(STATE, shape) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  type(SHAPE_TYPE), intent(out) :: shape
  shape%size = c_sizeof(shape)
  status = noted(c_describe(STATE%handle, shape))
end function

integer function slog(STATE, complex_sign, sign, LOGARITHM) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  logical, intent(in) :: complex_sign
  type(*), target :: sign(..)
  real(c_double), target, optional :: LOGARITHM(..)
  type(arguments) :: args
  type(c_ptr) :: signs, logarithms
  call BEGIN_STATE(args, 'slog' // AMPLITUDE, STATE)
  if (complex_sign .neqv. args%type >= FDET_COMPLEX64) &
    call refuse(args, 'sign', 'must be complex for a complex state, and real for a real one')
  signs = array_at(args, 'sign', sign, args%matrices)
  logarithms = array_at(args, 'logabs' // AMPLITUDE, LOGARITHM, args%matrices)
  status = args%status
  if (status == FDET_OK) status = noted(c_slog(STATE%handle, signs, logarithms))
end function

integer function slog_real(STATE, sign, LOGARITHM) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  real(c_double), intent(inout), target :: sign(..)
  real(c_double), intent(inout), target, optional :: LOGARITHM(..)
  status = slog(STATE, .false., sign, LOGARITHM)
end function

integer function slog_complex(STATE, sign, LOGARITHM) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  complex(c_double), intent(inout), target :: sign(..)
  real(c_double), intent(inout), target, optional :: LOGARITHM(..)
  status = slog(STATE, .true., sign, LOGARITHM)
end function

! Calls the C function of that name, which writes one number for each matrix.
! gfortran 16 cannot pass a renamed C function as an argument.
integer function read_each(verb, STATE, each) result(status)
  character(*), intent(in) :: verb
  type(STATE_TYPE), intent(in) :: STATE
  type(*), target :: each(..)
  type(arguments) :: args
  type(c_ptr) :: address
  call BEGIN_STATE(args, verb, STATE)
  address = array_at(args, verb, each, args%matrices)
  status = args%status
  if (status /= FDET_OK) return
  select case (verb)
#ifdef KEEPS_INVERSES
  case ('pending'); status = noted(c_pending(STATE%handle, address))
  case ('drift'); status = noted(c_drift(STATE%handle, address))
#endif
  case ('info'); status = noted(c_info(STATE%handle, address))
  case default; status = noted(c_inversions(STATE%handle, address))
  end select
end function

integer function read_info(STATE, info) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  integer(c_int32_t), intent(inout), target :: info(..)
  status = read_each('info', STATE, info)
end function

integer function read_inversions(STATE, inversions) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  integer(c_int32_t), intent(inout), target :: inversions(..)
  status = read_each('inversions', STATE, inversions)
end function

integer function gather(STATE, walkers) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  integer(c_int32_t), intent(in), target :: walkers(:)
  type(arguments), target :: args
  type(fdet_index), pointer :: list
  call BEGIN_STATE(args, 'gather', STATE)
  list => list_from(args, walkers)
  status = args%status
  if (status == FDET_OK) status = noted(c_gather(STATE%handle, list))
end function

integer function packed_bytes(STATE, walkers, bytes) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  integer(c_int), intent(in) :: walkers
  integer(c_size_t), intent(out) :: bytes
  status = noted(c_packed_bytes(STATE%handle, int(walkers, c_int64_t), bytes))
end function

integer function exchange(verb, STATE, buffer, walkers) result(status)
  character(*), intent(in) :: verb
  type(STATE_TYPE), intent(in) :: STATE
  integer(c_int8_t), target :: buffer(:)
  integer(c_int32_t), intent(in), target, optional :: walkers(:)
  type(arguments), target :: args
  type(fdet_index), pointer :: list
  type(c_ptr) :: address
  call BEGIN_STATE(args, verb, STATE)
  list => list_from(args, walkers)
  address = array_at(args, 'buffer', buffer, size(buffer, kind=c_int64_t))
  status = args%status
  if (status /= FDET_OK) return
  select case (verb)
  case ('pack'); status = noted(c_pack(STATE%handle, list, address, size(buffer, kind=c_size_t)))
  case default; status = noted(c_unpack(STATE%handle, list, address, size(buffer, kind=c_size_t)))
  end select
end function

integer function pack_walkers(STATE, buffer, walkers) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  integer(c_int8_t), intent(inout), target :: buffer(:)
  integer(c_int32_t), intent(in), target, optional :: walkers(:)
  status = exchange('pack', STATE, buffer, walkers)
end function

integer function unpack_walkers(STATE, buffer, walkers) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  integer(c_int8_t), intent(in), target :: buffer(:)
  integer(c_int32_t), intent(in), target, optional :: walkers(:)
  status = exchange('unpack', STATE, buffer, walkers)
end function

#ifdef MOVES_ROWS
integer function accept(STATE, mask, committed, force) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  logical, intent(in), target, optional :: mask(:)
  logical, intent(inout), target, optional :: committed(..)
  logical, intent(in), optional :: force
  type(arguments), target :: args
  type(fdet_mask), pointer :: wanted, done
  call BEGIN_STATE(args, 'accept', STATE)
  wanted => mask_from(args, 'mask', mask, args%walkers)
  done => mask_from(args, 'committed', committed, args%matrices)
  status = args%status
  if (status == FDET_OK) status = noted(c_accept(STATE%handle, wanted, done, flag(force, FDET_FORCE)))
end function
#endif

#ifdef KEEPS_INVERSES
integer function create(context, type, n, walkers, STATE, options) result(status)
  type(fdet_context), intent(in) :: context
  integer(c_int), intent(in) :: type, n, walkers
  type(STATE_TYPE), intent(out) :: STATE
  type(OPTIONS_TYPE), intent(in), optional :: options
  type(OPTIONS_TYPE) :: sized
  if (present(options)) sized = options
  sized%size = c_sizeof(sized)
  status = noted(c_create(context%handle, type, int(n, c_int64_t), int(walkers, c_int64_t), sized, STATE%handle))
end function

integer function flush_window(STATE) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  status = noted(c_flush(STATE%handle))
end function

integer function read_pending(STATE, pending) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  integer(c_int32_t), intent(inout), target :: pending(..)
  status = read_each('pending', STATE, pending)
end function

integer function read_drift(STATE, drift) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  real(c_double), intent(inout), target :: drift(..)
  status = read_each('drift', STATE, drift)
end function

integer function refresh(STATE, tolerance, mask) result(status)
  type(STATE_TYPE), intent(in) :: STATE
  real(c_double), intent(in), optional :: tolerance
  logical, intent(in), target, optional :: mask(:)
  type(arguments), target :: args
  type(fdet_mask), pointer :: chosen
  real(c_double) :: limit
  call BEGIN_STATE(args, 'refresh', STATE)
  chosen => mask_from(args, 'mask', mask, args%walkers)
  limit = 0
  if (present(tolerance)) limit = tolerance
  status = args%status
  if (status == FDET_OK) status = noted(c_refresh(STATE%handle, limit, chosen))
end function
#endif
