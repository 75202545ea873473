! What the tests of the Fortran module assert with.
module checks
  use fermidet
  implicit none
  private
  public :: context, failures, subject, assert, ok, refused

  type(fdet_context) :: context
  integer :: failures = 0
  character(16) :: subject = ''

contains

  subroutine assert(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (condition) return
    failures = failures + 1
    print '(4a)', 'FAILED ', trim(subject), ': ', what
  end subroutine

  subroutine ok(status)
    integer, intent(in) :: status
    call assert(status == FDET_OK, fdet_last_error())
  end subroutine

  ! The call failed, with a message that holds `words`.
  subroutine refused(status, words)
    integer, intent(in) :: status
    character(*), intent(in) :: words
    call assert(status /= FDET_OK .and. index(fdet_last_error(), words) > 0, &
                'expected a refusal with "' // words // '"; the last is "' // fdet_last_error() // '"')
  end subroutine
end module
