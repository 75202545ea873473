! The rest of a sweep's specific function, whatever the precision of `thresholds` and `coupling`.
real(c_double), intent(in), optional :: power
logical, intent(inout), target, optional :: accepted(..)
logical, intent(in), optional :: transposed
type(arguments), target :: args
type(fdet_batch), pointer :: rows, crossed, limits, terms
type(fdet_mask), pointer :: moved
real(c_double) :: chosen_power
call begin_pfaffian(args, 'sweep', pfaffian)
rows => view_from(args, 'proposals', layout(proposals), MATRIX, transposed)
crossed => view_from(args, 'crossings', layout(crossings), MATRIX, transposed)
limits => view_from(args, 'thresholds', layout(thresholds), VECTOR)
terms => null()
if (present(coupling)) terms => view_from(args, 'coupling', layout(coupling), MATRIX)
moved => mask_from(args, 'accepted', accepted, args%n * args%walkers)
if (present(accepted)) then
  if (rank(accepted) > 1) call expect(args, 'accepted', 'rows', size(accepted, 1, c_int64_t), args%n)
end if
chosen_power = 2
if (present(power)) chosen_power = power
status = args%status
if (status == FDET_OK) status = noted(c_sweep(pfaffian%handle, rows, crossed, limits, terms, chosen_power, moved))
