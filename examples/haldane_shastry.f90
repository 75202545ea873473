! Variational Monte Carlo of the Haldane-Shastry chain, H = sum over i < j of J(i - j) S_i . S_j, where
! J(d) = (pi / N)^2 / sin^2(pi d / N). Its ground state is the Fermi sea projected onto one electron a site, which spin
! exchanges never leave. So every configuration has the same local energy, which checks the ratios, and the correlation
! of neighbouring spins checks the sampling.
program haldane_shastry
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use fermidet
  implicit none

  integer, parameter :: sites = 10, n = sites / 2, bonds = sites * (sites - 1) / 2
  integer, parameter :: walkers = 256, warm_up = 50, sweeps = 400
  real(dp), parameter :: pi = acos(-1.0_dp)
  real(dp), parameter :: exact_energy = -pi**2 / 24 * (sites + 5.0_dp / sites), exact_correlation = -0.150250378_dp

  type(fdet_context) :: context
  type(fdet_lattice) :: lattice
  logical :: occupied(2 * sites, walkers) ! mode i is site i with spin up, and mode sites + i with spin down
  integer :: exchanges(2, 2, bonds)
  real(dp) :: coupling(bonds), energy(walkers), correlation(walkers), worst, mean, error
  integer :: step

  call list_exchanges()
  call start()
  correlation = 0
  worst = 0
  do step = 1 - warm_up, sweeps
    call sweep()
    if (step < 1) cycle
    call check(fdet_lattice_occupied(lattice, occupied))
    energy = local_energy()
    if (.not. all(abs(energy - exact_energy) < 1e-9_dp)) error stop 'a local energy is not the exact one'
    worst = max(worst, maxval(abs(energy - exact_energy)))
    correlation = correlation + neighbour_correlation() / sweeps
  end do

  ! The walkers are independent, so the spread of their means gives the error bar.
  mean = sum(correlation) / walkers
  error = sqrt(sum((correlation - mean)**2) / (walkers * (walkers - 1)))
  print '(a, f13.9, a, f13.9, a, es8.1)', 'local energy  ', sum(energy) / walkers, '   exact', exact_energy, &
    '   largest difference', worst
  print '(a, f13.9, a, f13.9, a, es8.1)', '<Sz(i)Sz(i+1)>', mean, '   exact', exact_correlation, '   error bar', error
  call fdet_lattice_destroy(lattice)
  call fdet_context_destroy(context)
  if (.not. (abs(mean - exact_correlation) < 4 * error .and. error < 5e-4_dp)) error stop 'the correlation is wrong'

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= FDET_OK) error stop fdet_last_error()
  end subroutine

  ! Each exchange is two spin flips, so that its ratio is that of S+ S- + S- S+. Between equal spins that is 0.
  subroutine list_exchanges()
    integer :: i, j, bond
    bond = 0
    do i = 1, sites
      do j = 1, i - 1
        bond = bond + 1
        exchanges(:, 1, bond) = [i, sites + i]
        exchanges(:, 2, bond) = [j, sites + j]
        coupling(bond) = (pi / sites / sin(pi * (i - j) / sites))**2
      end do
    end do
  end subroutine

  ! For each spin the n lowest plane waves, made real; and the Neel state.
  subroutine start()
    real(dp) :: orbitals(2 * sites, n)
    integer :: i, j
    call random_init(repeatable=.true., image_distinct=.false.)
    do concurrent(i=1:2 * sites, j=1:n)
      orbitals(i, j) = cos(2 * pi * (j / 2) * i / sites - merge(pi / 2, 0.0_dp, mod(j, 2) == 0))
    end do
    occupied = spread([(mod(i, 2) == 1, i=1, sites), (mod(i, 2) == 0, i=1, sites)], 2, walkers)
    call check(fdet_context_create('cpu', context))
    call check(fdet_lattice_create(context, FDET_FLOAT64, [sites, sites], [n, n], walkers, lattice))
    call check(fdet_lattice_load(lattice, occupied, orbitals))
  end subroutine

  ! Each walker tries as many random exchanges as there are sites.
  subroutine sweep()
    real(dp) :: uniform(sites, walkers, 2)
    call random_number(uniform)
    call check(fdet_lattice_walk(lattice, exchanges, 1 + int(bonds * uniform(:, :, 1)), log(1 - uniform(:, :, 2))))
  end subroutine

  function local_energy() result(total)
    real(dp) :: total(walkers)
    real(dp), allocatable :: ratios(:, :)
    allocate (ratios(bonds, walkers))
    call check(fdet_lattice_ratios(lattice, exchanges, ratios))
    total = matmul(coupling, ratios / 2 + spins_at(exchanges(1, 1, :)) * spins_at(exchanges(1, 2, :)))
  end function

  function spins_at(places) result(sz)
    integer, intent(in) :: places(:)
    real(dp) :: sz(size(places), walkers)
    sz = merge(0.5_dp, -0.5_dp, occupied(places, :))
  end function

  function neighbour_correlation() result(average)
    real(dp) :: average(walkers), sz(sites, walkers)
    sz = merge(0.5_dp, -0.5_dp, occupied(:sites, :))
    average = sum(sz * cshift(sz, 1), 1) / sites
  end function
end program
