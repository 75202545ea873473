! Two particles in modes 1 to 4 and one in modes 5 to 7, so that every amplitude has a closed form.
use, intrinsic :: iso_c_binding, only: dp => c_double
use checks
use fermidet
implicit none
private
public :: run

integer, parameter :: M = 7, W = 2
real(dp), parameter :: allowed = 500 * epsilon(1.0_wp)
NUMBER(wp) :: orbitals(M, 2)
real(dp) :: jastrow(M, M)
logical :: occupied(M, W)
type(fdet_lattice) :: lattice

contains

subroutine run(name)
  character(*), intent(in) :: name
  complex(wp) :: drawn(M, 2)
  integer :: i, j
  subject = name
  do concurrent(i=1:M, j=1:2)
    drawn(i, j) = cmplx(cos(1.0_wp * i * j + j), sin(2.0_wp * i + j * j), wp)
  end do
  orbitals = reshape(transfer(drawn, orbitals, 2 * M), [M, 2])
  jastrow = reshape([((0.1_dp * sin(1.0_dp * i * j), i=1, M), j=1, M)], [M, M])
  occupied = reshape([1, 0, 1, 0, 0, 1, 0, 0, 1, 1, 0, 1, 0, 0] == 1, [M, W])
  call ok(fdet_lattice_create(context, scalar_type, [4, 3], [2, 1], W, lattice, fdet_lattice_options(delay=2)))
  call loads()
  call ratios_of_moves()
  call single_moves()
  call derivatives()
  call fdet_lattice_destroy(lattice)
end subroutine

NUMBER(dp) function psi(x)
  logical, intent(in) :: x(M)
  integer :: at(3), i
  at = pack([(i, i=1, M)], x)
  psi = (orbitals(at(1), 1) * orbitals(at(2), 2) - orbitals(at(1), 2) * orbitals(at(2), 1)) * orbitals(at(3), 1)
  psi = psi * exp(sum(jastrow(at, at)) / 2)
end function

subroutine check_amplitudes(what)
  character(*), intent(in) :: what
  NUMBER(dp) :: sign(W)
  real(dp) :: logabspsi(W)
  call ok(fdet_lattice_slogpsi(lattice, sign, logabspsi))
  call assert(all(abs(sign * exp(logabspsi) / [psi(occupied(:, 1)), psi(occupied(:, 2))] - 1) < allowed), what)
end subroutine

subroutine loads()
  NUMBER(wp) :: spread_out(2 * M, 2), read_back(2, M)
  real(dp) :: couplings(M, M)
  call ok(fdet_lattice_load(lattice, occupied, orbitals, jastrow))
  call check_amplitudes('a whole load')
  jastrow = -jastrow
  call ok(fdet_lattice_load(lattice, jastrow=jastrow))
  call check_amplitudes('a Jastrow matrix alone')
  orbitals = orbitals(M:1:-1, :)
  spread_out(2 * M:1:-2, :) = orbitals
  call ok(fdet_lattice_load(lattice, orbitals=spread_out(2 * M:1:-2, :)))
  call check_amplitudes('a section of orbitals')
  orbitals = 2 * orbitals
  call ok(fdet_lattice_load(lattice, orbitals=transpose(orbitals), transposed=.true.))
  call check_amplitudes('transposed orbitals')
  read_back = 9
  call ok(fdet_lattice_parameters(lattice, read_back, couplings, transposed=.true.))
  call assert(all(abs(read_back(:, :4) - transpose(orbitals(:4, :))) <= 0), 'the first block, read back')
  call assert(all(abs(read_back(1, 5:) - orbitals(5:, 1)) + abs(read_back(2, 5:) - 9) <= 0), 'the second block, read back')
  call assert(all(abs(couplings - jastrow) <= 0), 'the Jastrow matrix, read back')
end subroutine

! Walker 1 has modes 1, 3 and 6. Its hop from 1 to 4 passes a particle.
subroutine ratios_of_moves()
  NUMBER(wp) :: ratios(6, W), hops(1, W)
  NUMBER(dp) :: wanted(3)
  integer :: moves(2, 2, 3)
  moves = reshape([4, 1, 0, 0, 1, 2, 6, 7, 1, 3, 0, 0], [2, 2, 3])
  wanted = [-psi([0, 0, 1, 1, 0, 1, 0] == 1), psi([0, 1, 1, 0, 0, 0, 1] == 1), 0 * psi(occupied(:, 1))] / psi(occupied(:, 1))
  call ok(fdet_lattice_ratios(lattice, moves(:, 1, 1:1), hops))
  call assert(abs(hops(1, 1) / wanted(1) - 1) < allowed, 'the ratio of a hop')
  call ok(fdet_lattice_ratios(lattice, moves, ratios(::2, :)))
  call assert(all(abs(ratios(::2, 1) - wanted) <= allowed * abs(wanted)), 'the ratios of moves')
end subroutine

subroutine single_moves()
  NUMBER(wp) :: ratios(W)
  NUMBER(dp) :: before
  logical :: committed(W)
  before = psi(occupied(:, 2))
  call ok(fdet_lattice_propose(lattice, reshape([1, 2, 5, 7], [2, W]), ratios))
  call ok(fdet_lattice_accept(lattice, [.false., .true.], committed))
  occupied([5, 7], 2) = [.false., .true.]
  call assert(abs(ratios(2) * before / psi(occupied(:, 2)) - 1) < allowed, 'the ratio of a proposal')
  call assert(all(committed .eqv. [.false., .true.]), 'what was committed')
  call check_amplitudes('after a move')
end subroutine

! Walker 2 has modes 2, 3 and 7.
subroutine derivatives()
  NUMBER(wp) :: got(M, 2, W), wanted(M, 2)
  got = 0
  wanted = 0
  wanted(2, :) = [orbitals(3, 2), -orbitals(3, 1)]
  wanted(3, :) = [-orbitals(2, 2), orbitals(2, 1)]
  wanted = wanted / sum(wanted(2, :) * orbitals(2, :))
  wanted(7, 1) = 1 / orbitals(7, 1)
  call ok(fdet_lattice_log_derivatives(lattice, got))
  call assert(all(abs(got(:, :, 2) - wanted) < allowed * maxval(abs(wanted))), 'the derivatives')
end subroutine
