! The types of a sum of determinants, and the steps that its calls share, in the manner of fermidet_arguments.
module fermidet_expansion_arguments
  use, intrinsic :: iso_c_binding
  use fermidet_arguments
  use fermidet_expansion_c, only: c_create => fdet_expansion_create, c_describe => fdet_expansion_describe, &
                                  fdet_expansion_options, fdet_expansion_shape, fdet_species, fdet_expansion_sum
  use fermidet_types
  implicit none
  private
  public :: fdet_expansion, fdet_species_lists, begin_expansion, create_from

  type :: fdet_expansion
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! One species: its number of orbitals, and occupations(:, u), the orbitals of its determinant u.
  type :: fdet_species_lists
    integer :: orbitals = 0
    integer(c_int32_t), allocatable :: occupations(:, :)
  end type

contains

  subroutine begin_expansion(args, verb, expansion, species)
    type(arguments), intent(inout) :: args
    character(*), intent(in) :: verb
    type(fdet_expansion), intent(in) :: expansion
    integer, intent(in), optional :: species
    type(fdet_expansion_shape) :: shape
    character(80) :: cause
    call begin(args, 'fdet_expansion_' // verb)
    shape%size = c_sizeof(shape)
    if (c_describe(expansion%handle, shape) /= FDET_OK) call refuse(args, 'expansion', 'has not been created')
    args%type = shape%type
    args%walkers = shape%walkers
    args%determinants = 1
    args%matrices = shape%walkers
    if (.not. present(species)) return
    if (species >= 1 .and. species <= shape%species) return
    write (cause, '("is ", i0, ", and must be from 1 to ", i0)') species, shape%species
    call refuse(args, 'species', cause)
  end subroutine

  type(fdet_index) function lists_from(args, lists) result(index)
    type(arguments), intent(inout) :: args
    integer(c_int32_t), intent(in), target :: lists(:, :)
    index = fdet_index(bits=32, base=1, count=size(lists, 1, c_int64_t), stride=size(lists, 1, c_int64_t))
    index%data = array_at(args, 'terms', lists, size(lists, kind=c_int64_t))
  end function

  integer function create_from(context, type, species, terms, coefficients, walkers, expansion, options) result(status)
    type(fdet_context), intent(in) :: context
    integer, intent(in) :: type, walkers
    type(fdet_species_lists), intent(in), target :: species(:)
    integer(c_int32_t), intent(in), target :: terms(:, :)
    type(*), intent(in), target :: coefficients(..)
    type(fdet_expansion), intent(out) :: expansion
    type(fdet_expansion_options), intent(in), optional :: options
    type(fdet_species), target :: described(size(species) + 1)
    type(fdet_expansion_options) :: sized
    type(arguments) :: args
    type(fdet_expansion_sum) :: sum
    integer :: s
    call begin(args, 'fdet_expansion_create')
    do s = 1, size(species)
      if (allocated(species(s)%occupations)) then
        described(s) = fdet_species(species(s)%orbitals, size(species(s)%occupations, 2), &
                                    lists_from(args, species(s)%occupations))
      else
        call refuse(args, 'species', 'has occupations that are not allocated')
      end if
    end do
    call expect(args, 'terms', 'rows, one for each species', size(terms, 1, c_int64_t), size(species, kind=c_int64_t))
    sum = fdet_expansion_sum(c_loc(described), size(species), size(terms, 2), lists_from(args, terms))
    sum%coefficients = array_at(args, 'coefficients', coefficients, sum%terms)
    if (present(options)) sized = options
    sized%size = c_sizeof(sized)
    status = args%status
    if (status == FDET_OK) &
      status = noted(c_create(context%handle, type, sum, int(walkers, c_int64_t), sized, expansion%handle))
  end function
end module
