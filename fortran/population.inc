! Branching and packing, for any kind of state. The includer names its argument STATE, its type STATE_TYPE, and the
! routine that starts a call BEGIN_STATE. It imports the C functions of the kind under the names used here.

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
