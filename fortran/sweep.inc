! The rest of a sweep's specific function, whatever the precision of `thresholds` and `coupling`.
real(c_double), intent(in), optional :: power
logical, intent(inout), target, optional :: accepted(..)
logical, intent(in), optional :: transposed
type(array_layout) :: terms(2)
terms(1) = layout(thresholds)
if (present(coupling)) terms(2) = layout(coupling)
status = sweep(slater, proposals, terms(:merge(2, 1, present(coupling))), accepted, power, transposed)
