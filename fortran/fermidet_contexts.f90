! Errors, contexts and memory.
module fermidet_contexts
  use, intrinsic :: iso_c_binding
  use fermidet_arguments, only: noted
  use fermidet_c, only: c_allocate => fdet_allocate, c_bytes => fdet_context_bytes, c_copy => fdet_copy, &
                        c_create => fdet_context_create, c_description => fdet_context_description, &
                        c_destroy => fdet_context_destroy, c_device_count => fdet_device_count, c_free => fdet_free, &
                        c_set_stream => fdet_context_set_stream, c_stream => fdet_context_stream, &
                        c_synchronize => fdet_synchronize, c_version => fdet_version
  use fermidet_types
  implicit none
  private
  public :: fdet_version, fdet_last_error, fdet_device_count, fdet_context_create, fdet_context_destroy
  public :: fdet_context_description, fdet_context_bytes, fdet_context_set_stream, fdet_context_stream
  public :: fdet_allocate, fdet_free, fdet_copy, fdet_synchronize

  ! These are generic, since gfortran mistakes a specific procedure for the C function of the same name.
  interface fdet_version; module procedure version; end interface
  interface fdet_last_error; module procedure last_error; end interface
  interface fdet_device_count; module procedure device_count; end interface
  interface fdet_context_create; module procedure context_create; end interface
  interface fdet_context_destroy; module procedure context_destroy; end interface
  interface fdet_context_description; module procedure context_description; end interface
  interface fdet_context_bytes; module procedure context_bytes; end interface
  interface fdet_context_set_stream; module procedure context_set_stream; end interface
  interface fdet_context_stream; module procedure context_stream; end interface
  interface fdet_allocate; module procedure allocate_bytes; end interface
  interface fdet_free; module procedure free_bytes; end interface
  interface fdet_copy; module procedure copy_bytes; end interface
  interface fdet_synchronize; module procedure synchronize; end interface

  interface
    pure type(c_ptr) function message() bind(c, name='fdet_fortran_message')
      import
    end function
    pure integer(c_size_t) function strlen(string) bind(c)
      import
      type(c_ptr), value :: string
    end function
  end interface

contains

  function text_at(string) result(text)
    type(c_ptr), intent(in) :: string
    character(strlen(string)) :: text
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(string, letters, [len(text)])
    if (len(text) > 0) text = transfer(letters, text)
  end function

  function version() result(text)
    character(:), allocatable :: text
    text = text_at(c_version())
  end function

  ! The length is not deferred, because gfortran would keep it in a variable that all threads share.
  function last_error() result(text)
    character(strlen(message())) :: text
    text = text_at(message())
  end function

  integer function device_count(back_end, count) result(status)
    character(*), intent(in) :: back_end
    integer(c_int32_t), intent(out) :: count
    status = noted(c_device_count(trim(back_end) // c_null_char, count))
  end function

  integer function context_create(device, context, options) result(status)
    character(*), intent(in) :: device
    type(fdet_context), intent(out) :: context
    type(fdet_context_options), intent(in), optional :: options
    type(fdet_context_options) :: sized
    if (present(options)) sized = options
    sized%size = c_sizeof(sized)
    status = noted(c_create(trim(device) // c_null_char, sized, context%handle))
  end function

  subroutine context_destroy(context)
    type(fdet_context), intent(inout) :: context
    call c_destroy(context%handle)
    context%handle = c_null_ptr
  end subroutine

  function context_description(context) result(text)
    type(fdet_context), intent(in) :: context
    character(:), allocatable :: text
    text = text_at(c_description(context%handle))
  end function

  integer(c_size_t) function context_bytes(context)
    type(fdet_context), intent(in) :: context
    context_bytes = c_bytes(context%handle)
  end function

  integer function context_set_stream(context, stream) result(status)
    type(fdet_context), intent(in) :: context
    type(c_ptr), intent(in) :: stream
    status = noted(c_set_stream(context%handle, stream))
  end function

  type(c_ptr) function context_stream(context)
    type(fdet_context), intent(in) :: context
    context_stream = c_stream(context%handle)
  end function

  integer function allocate_bytes(context, memory, bytes, pointer) result(status)
    type(fdet_context), intent(in) :: context
    integer(c_int), intent(in) :: memory
    integer(c_size_t), intent(in) :: bytes
    type(c_ptr), intent(out) :: pointer
    status = noted(c_allocate(context%handle, memory, bytes, pointer))
  end function

  integer function free_bytes(context, memory, pointer) result(status)
    type(fdet_context), intent(in) :: context
    integer(c_int), intent(in) :: memory
    type(c_ptr), intent(in) :: pointer
    status = noted(c_free(context%handle, memory, pointer))
  end function

  integer function copy_bytes(context, to, from, bytes) result(status)
    type(fdet_context), intent(in) :: context
    type(c_ptr), intent(in) :: to, from
    integer(c_size_t), intent(in) :: bytes
    status = noted(c_copy(context%handle, to, from, bytes))
  end function

  integer function synchronize(context) result(status)
    type(fdet_context), intent(in) :: context
    status = noted(c_synchronize(context%handle))
  end function
end module
