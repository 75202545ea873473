! The operations on a lattice that take no array of its scalar type.
module fermidet_lattice_states
  use, intrinsic :: iso_c_binding
  use fermidet_arguments
  use fermidet_lattice_arguments
  use fermidet_lattice_c, only: c_accept => fdet_lattice_accept, c_check => fdet_lattice_check, &
                                c_create => fdet_lattice_create, c_describe => fdet_lattice_describe, &
                                c_destroy => fdet_lattice_destroy, c_gather => fdet_lattice_gather, &
                                c_info => fdet_lattice_info, c_inversions => fdet_lattice_inversions, &
                                c_load => fdet_lattice_load, c_occupied => fdet_lattice_occupied, &
                                c_pack => fdet_lattice_pack, c_packed_bytes => fdet_lattice_packed_bytes, &
                                c_propose => fdet_lattice_propose, c_slog => fdet_lattice_slogpsi, &
                                c_unpack => fdet_lattice_unpack, c_walk => fdet_lattice_walk
  use fermidet_lattice_types
  use fermidet_layouts
  use fermidet_types
  implicit none
  private
  public :: fdet_lattice_create, fdet_lattice_destroy, fdet_lattice_describe, fdet_lattice_load, fdet_lattice_walk
  public :: fdet_lattice_propose, fdet_lattice_accept, fdet_lattice_occupied, fdet_lattice_slogpsi, fdet_lattice_info
  public :: fdet_lattice_inversions, fdet_lattice_check, fdet_lattice_gather, fdet_lattice_packed_bytes
  public :: fdet_lattice_pack, fdet_lattice_unpack

  ! Holds the place of the orbitals in a load that has none, so that a Jastrow matrix cannot pass for them.
  type :: nothing
  end type

  interface fdet_lattice_create; module procedure create; end interface
  interface fdet_lattice_destroy; module procedure destroy; end interface
  interface fdet_lattice_describe; module procedure describe; end interface
  interface fdet_lattice_load; module procedure load, load_integers, load_singles, load_doubles; end interface
  interface fdet_lattice_walk; module procedure walk_float32, walk_float64; end interface
  interface fdet_lattice_propose; module procedure propose; end interface
  interface fdet_lattice_accept; module procedure accept; end interface
  interface fdet_lattice_occupied; module procedure read_logicals, read_integers, read_singles, read_doubles; end interface
  interface fdet_lattice_slogpsi; module procedure slog_real, slog_complex; end interface
  interface fdet_lattice_info; module procedure read_info; end interface
  interface fdet_lattice_inversions; module procedure read_inversions; end interface
  interface fdet_lattice_check; module procedure check; end interface
  interface fdet_lattice_gather; module procedure gather; end interface
  interface fdet_lattice_packed_bytes; module procedure packed_bytes; end interface
  interface fdet_lattice_pack; module procedure pack_walkers; end interface
  interface fdet_lattice_unpack; module procedure unpack_walkers; end interface

contains

  integer function create(context, type, modes, particles, walkers, lattice, options) result(status)
    type(fdet_context), intent(in) :: context
    integer(c_int), intent(in) :: type, modes(:), particles(:), walkers
    type(fdet_lattice), intent(out) :: lattice
    type(fdet_lattice_options), intent(in), optional :: options
    type(fdet_lattice_options) :: sized
    type(arguments) :: args
    call begin(args, 'fdet_lattice_create')
    call expect(args, 'particles', 'blocks', size(particles, kind=c_int64_t), size(modes, kind=c_int64_t))
    if (present(options)) sized = options
    sized%size = c_sizeof(sized)
    status = args%status
    if (status == FDET_OK) &
      status = noted(c_create(context%handle, type, size(modes, kind=c_int64_t), int(modes, c_int64_t), &
                              int(particles, c_int64_t), int(walkers, c_int64_t), sized, lattice%handle))
  end function

  integer function load(lattice, occupied, no_orbitals, jastrow) result(status)
    type(fdet_lattice), intent(in) :: lattice
    logical, intent(in), target, optional :: occupied(:, :)
    type(nothing), intent(in), optional :: no_orbitals
    real(c_double), intent(in), target, optional :: jastrow(:, :)
    type(arguments), target :: args
    call begin_lattice(args, 'load', lattice)
    if (present(no_orbitals)) continue
    status = load_parts(args, lattice, occupied, jastrow=jastrow)
  end function

  ! Loads or reads configurations alone.
  integer function carry(args, verb, lattice, occupied) result(status)
    type(arguments), intent(in) :: args
    character(*), intent(in) :: verb
    type(fdet_lattice), intent(in) :: lattice
    type(fdet_occupations), intent(in) :: occupied
    status = args%status
    if (status /= FDET_OK) return
    select case (verb)
    case ('load'); status = noted(c_load(lattice%handle, occupied))
    case default; status = noted(c_occupied(lattice%handle, occupied))
    end select
  end function

  integer function load_integers(lattice, occupied) result(status)
    type(fdet_lattice), intent(in) :: lattice
    integer(c_int32_t), intent(in), target :: occupied(:, :)
    type(arguments) :: args
    type(fdet_occupations) :: view
    call begin_lattice(args, 'load', lattice)
    view = occupations_of(args, occupied)
    status = carry(args, 'load', lattice, view)
  end function

  integer function load_singles(lattice, occupied) result(status)
    type(fdet_lattice), intent(in) :: lattice
    real(c_float), intent(in), target :: occupied(:, :)
    type(arguments) :: args
    type(fdet_occupations) :: view
    call begin_lattice(args, 'load', lattice)
    view = occupations_of(args, occupied)
    status = carry(args, 'load', lattice, view)
  end function

  integer function load_doubles(lattice, occupied) result(status)
    type(fdet_lattice), intent(in) :: lattice
    real(c_double), intent(in), target :: occupied(:, :)
    type(arguments) :: args
    type(fdet_occupations) :: view
    call begin_lattice(args, 'load', lattice)
    view = occupations_of(args, occupied)
    status = carry(args, 'load', lattice, view)
  end function

  integer function read_logicals(lattice, out) result(status)
    type(fdet_lattice), intent(in) :: lattice
    logical, intent(inout), target :: out(:, :)
    type(arguments) :: args
    type(fdet_occupations) :: view
    call begin_lattice(args, 'occupied', lattice)
    view = occupations_of(args, out)
    status = carry(args, 'occupied', lattice, view)
  end function

  integer function read_integers(lattice, out) result(status)
    type(fdet_lattice), intent(in) :: lattice
    integer(c_int32_t), intent(inout), target :: out(:, :)
    type(arguments) :: args
    type(fdet_occupations) :: view
    call begin_lattice(args, 'occupied', lattice)
    view = occupations_of(args, out)
    status = carry(args, 'occupied', lattice, view)
  end function

  integer function read_singles(lattice, out) result(status)
    type(fdet_lattice), intent(in) :: lattice
    real(c_float), intent(inout), target :: out(:, :)
    type(arguments) :: args
    type(fdet_occupations) :: view
    call begin_lattice(args, 'occupied', lattice)
    view = occupations_of(args, out)
    status = carry(args, 'occupied', lattice, view)
  end function

  integer function read_doubles(lattice, out) result(status)
    type(fdet_lattice), intent(in) :: lattice
    real(c_double), intent(inout), target :: out(:, :)
    type(arguments) :: args
    type(fdet_occupations) :: view
    call begin_lattice(args, 'occupied', lattice)
    view = occupations_of(args, out)
    status = carry(args, 'occupied', lattice, view)
  end function

  integer function walk(lattice, moves, choices, thresholds, power, accepted, applied) result(status)
    type(fdet_lattice), intent(in) :: lattice
    integer(c_int32_t), intent(in), target :: moves(..), choices(:, :)
    type(array_layout), intent(in) :: thresholds
    real(c_double), intent(in), optional :: power
    integer(c_int32_t), target, optional :: accepted(:), applied(:)
    type(arguments), target :: args
    type(fdet_moves) :: list
    type(fdet_index), pointer :: steps
    type(fdet_batch), pointer :: tests
    type(c_ptr) :: taken, offered
    real(c_double) :: exponent
    call begin_lattice(args, 'walk', lattice)
    list = moves_from(args, moves)
    steps => lines_from(args, 'choices', choices, block=.true.)
    tests => view_from(args, 'thresholds', thresholds, VECTOR)
    taken = array_at(args, 'accepted', accepted, args%walkers)
    offered = array_at(args, 'applied', applied, args%walkers)
    exponent = 2
    if (present(power)) exponent = power
    status = args%status
    if (status == FDET_OK) status = noted(c_walk(lattice%handle, list, steps, tests, exponent, taken, offered))
  end function

  integer function walk_float32(lattice, moves, choices, thresholds, power, accepted, applied) result(status)
    type(fdet_lattice), intent(in) :: lattice
    integer(c_int32_t), intent(in), target :: moves(..), choices(:, :)
    real(c_float), intent(in), target :: thresholds(:, :)
    real(c_double), intent(in), optional :: power
    integer(c_int32_t), intent(inout), target, optional :: accepted(:), applied(:)
    status = walk(lattice, moves, choices, layout(thresholds), power, accepted, applied)
  end function

  integer function walk_float64(lattice, moves, choices, thresholds, power, accepted, applied) result(status)
    type(fdet_lattice), intent(in) :: lattice
    integer(c_int32_t), intent(in), target :: moves(..), choices(:, :)
    real(c_double), intent(in), target :: thresholds(:, :)
    real(c_double), intent(in), optional :: power
    integer(c_int32_t), intent(inout), target, optional :: accepted(:), applied(:)
    status = walk(lattice, moves, choices, layout(thresholds), power, accepted, applied)
  end function

  integer function propose(lattice, moves) result(status)
    type(fdet_lattice), intent(in) :: lattice
    integer(c_int32_t), intent(in), target :: moves(..)
    type(arguments) :: args
    type(fdet_moves) :: list
    call begin_lattice(args, 'propose', lattice)
    list = moves_from(args, moves)
    status = args%status
    if (status == FDET_OK) status = noted(c_propose(lattice%handle, list))
  end function

  integer function accept(lattice, mask, committed) result(status)
    type(fdet_lattice), intent(in) :: lattice
    logical, intent(in), target, optional :: mask(:)
    logical, intent(inout), target, optional :: committed(:)
    type(arguments), target :: args
    type(fdet_mask), pointer :: wanted, done
    call begin_lattice(args, 'accept', lattice)
    wanted => mask_from(args, 'mask', mask, args%walkers)
    done => mask_from(args, 'committed', committed, args%walkers)
    status = args%status
    if (status == FDET_OK) status = noted(c_accept(lattice%handle, wanted, done))
  end function

  integer function check(lattice) result(status)
    type(fdet_lattice), intent(in) :: lattice
    status = noted(c_check(lattice%handle))
  end function

#define STATE lattice
#define STATE_TYPE fdet_lattice
#define BEGIN_STATE begin_lattice
#define SHAPE_TYPE fdet_lattice_shape
#define AMPLITUDE 'psi'
#define LOGARITHM logabspsi
#include "population.inc"
end module
