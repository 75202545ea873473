! fermidet.h and fermidet/slater.h as they are: the same names and arguments, and indices from 0. Arrays are addresses,
! so they may be a device's, and a descriptor that may be NULL is an optional argument. The module `fermidet` takes
! ordinary arrays.
module fermidet_c
  use, intrinsic :: iso_c_binding
  use fermidet_types
  implicit none

  interface
    type(c_ptr) function fdet_version() bind(c)
      import
    end function
    type(c_ptr) function fdet_last_error() bind(c)
      import
    end function
    type(fdet_batch) function fdet_row_major(type, data, count, rows, columns) bind(c)
      import
      integer(c_int), value :: type
      type(c_ptr), value :: data
      integer(c_int64_t), value :: count, rows, columns
    end function
    type(fdet_batch) function fdet_column_major(type, data, count, rows, columns) bind(c)
      import
      integer(c_int), value :: type
      type(c_ptr), value :: data
      integer(c_int64_t), value :: count, rows, columns
    end function
    type(fdet_index) function fdet_row(row) bind(c)
      import
      integer(c_int64_t), value :: row
    end function
    type(fdet_index) function fdet_row_each(rows, bits) bind(c)
      import
      type(c_ptr), value :: rows
      integer(c_int32_t), value :: bits
    end function
    type(fdet_index) function fdet_list(indices, bits, count) bind(c)
      import
      type(c_ptr), value :: indices
      integer(c_int32_t), value :: bits
      integer(c_int64_t), value :: count
    end function
    integer(c_int) function fdet_context_create(device, options, context) bind(c)
      import
      character(kind=c_char), intent(in) :: device(*)
      type(fdet_context_options), intent(in), optional :: options
      type(c_ptr), intent(out) :: context
    end function
    subroutine fdet_context_destroy(context) bind(c)
      import
      type(c_ptr), value :: context
    end subroutine
    integer(c_int) function fdet_device_count(back_end, count) bind(c)
      import
      character(kind=c_char), intent(in) :: back_end(*)
      integer(c_int32_t), intent(out) :: count
    end function
    type(c_ptr) function fdet_context_description(context) bind(c)
      import
      type(c_ptr), value :: context
    end function
    integer(c_size_t) function fdet_context_bytes(context) bind(c)
      import
      type(c_ptr), value :: context
    end function
    integer(c_int) function fdet_context_set_stream(context, stream) bind(c)
      import
      type(c_ptr), value :: context, stream
    end function
    type(c_ptr) function fdet_context_stream(context) bind(c)
      import
      type(c_ptr), value :: context
    end function
    integer(c_int) function fdet_allocate(context, memory, bytes, pointer) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: memory
      integer(c_size_t), value :: bytes
      type(c_ptr), intent(out) :: pointer
    end function
    integer(c_int) function fdet_free(context, memory, pointer) bind(c)
      import
      type(c_ptr), value :: context, pointer
      integer(c_int), value :: memory
    end function
    integer(c_int) function fdet_copy(context, to, from, bytes) bind(c)
      import
      type(c_ptr), value :: context, to, from
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function fdet_synchronize(context) bind(c)
      import
      type(c_ptr), value :: context
    end function
    integer(c_int) function fdet_invert(context, a, inverse, sign, logabsdet, info, flags) bind(c)
      import
      type(c_ptr), value :: context, sign, logabsdet, info
      type(fdet_batch), intent(in) :: a, inverse
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_slogdet(context, a, sign, logabsdet, info, flags) bind(c)
      import
      type(c_ptr), value :: context, sign, logabsdet, info
      type(fdet_batch), intent(in) :: a
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_lu_factor(context, a, pivots, info) bind(c)
      import
      type(c_ptr), value :: context, pivots, info
      type(fdet_batch), intent(in) :: a
    end function
    integer(c_int) function fdet_lu_solve(context, operation, lu, pivots, b, info) bind(c)
      import
      type(c_ptr), value :: context, pivots, info
      character(kind=c_char), value :: operation
      type(fdet_batch), intent(in) :: lu, b
    end function
    integer(c_int) function fdet_lu_invert(context, lu, pivots, inverse, info) bind(c)
      import
      type(c_ptr), value :: context, pivots, info
      type(fdet_batch), intent(in) :: lu, inverse
    end function
    integer(c_int) function fdet_lu_logdet(context, lu, pivots, logdet, info) bind(c)
      import
      type(c_ptr), value :: context, pivots, logdet, info
      type(fdet_batch), intent(in) :: lu
    end function
    integer(c_int) function fdet_geam(context, operation_a, operation_b, alpha, a, beta, b, c) bind(c)
      import
      type(c_ptr), value :: context, alpha, beta
      character(kind=c_char), value :: operation_a, operation_b
      type(fdet_batch), intent(in), optional :: a, b
      type(fdet_batch), intent(in) :: c
    end function
    integer(c_int) function fdet_convert(context, operation, from, to) bind(c)
      import
      type(c_ptr), value :: context
      character(kind=c_char), value :: operation
      type(fdet_batch), intent(in) :: from, to
    end function
    integer(c_int) function fdet_slater_create(context, type, n, walkers, options, slater) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: type
      integer(c_int64_t), value :: n, walkers
      type(fdet_slater_options), intent(in), optional :: options
      type(c_ptr), intent(out) :: slater
    end function
    subroutine fdet_slater_destroy(slater) bind(c)
      import
      type(c_ptr), value :: slater
    end subroutine
    integer(c_int) function fdet_slater_describe(slater, shape) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_slater_shape), intent(inout) :: shape
    end function
    integer(c_int) function fdet_slater_load(slater, a, walkers) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_batch), intent(in) :: a
      type(fdet_index), intent(in), optional :: walkers
    end function
    integer(c_int) function fdet_slater_load_inverse(slater, a, walkers, inverse, sign, logabsdet, flags) bind(c)
      import
      type(c_ptr), value :: slater, sign, logabsdet
      type(fdet_batch), intent(in) :: a, inverse
      type(fdet_index), intent(in), optional :: walkers
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_slater_propose(slater, row, values, ratios, accept) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_index), intent(in) :: row
      type(fdet_batch), intent(in) :: values
      type(fdet_batch), intent(in), optional :: ratios
      type(fdet_mask), intent(in), optional :: accept
    end function
    integer(c_int) function fdet_slater_propose_rows(slater, rows, values, ratio) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_index), intent(in) :: rows
      type(fdet_batch), intent(in) :: values
      type(fdet_batch), intent(in), optional :: ratio
    end function
    integer(c_int) function fdet_slater_propose_columns(slater, columns, values, ratio) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_index), intent(in) :: columns
      type(fdet_batch), intent(in) :: values
      type(fdet_batch), intent(in), optional :: ratio
    end function
    integer(c_int) function fdet_slater_accept(slater, mask, committed, flags) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_mask), intent(in), optional :: mask, committed
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_slater_update(slater, row, values, ratios, mask, committed, flags) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_index), intent(in) :: row
      type(fdet_batch), intent(in) :: values
      type(fdet_batch), intent(in), optional :: ratios
      type(fdet_mask), intent(in), optional :: mask, committed
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_slater_sweep(slater, proposals, thresholds, coupling, power, accepted) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_batch), intent(in) :: proposals, thresholds
      type(fdet_batch), intent(in), optional :: coupling
      real(c_double), value :: power
      type(fdet_mask), intent(in), optional :: accepted
    end function
    integer(c_int) function fdet_slater_ratios(slater, row, values, ratios, walkers) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_index), intent(in) :: row
      type(fdet_batch), intent(in) :: values, ratios
      type(fdet_index), intent(in), optional :: walkers
    end function
    integer(c_int) function fdet_slater_row_ratios(slater, values, ratios) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_batch), intent(in) :: values, ratios
    end function
    integer(c_int) function fdet_slater_ratio_table(slater, values, ratios) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_batch), intent(in) :: values, ratios
    end function
    integer(c_int) function fdet_slater_inverse_row(slater, row, out) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_index), intent(in) :: row
      type(fdet_batch), intent(in) :: out
    end function
    integer(c_int) function fdet_slater_inverse_rows(slater, first, out) bind(c)
      import
      type(c_ptr), value :: slater
      integer(c_int64_t), value :: first
      type(fdet_batch), intent(in) :: out
    end function
    integer(c_int) function fdet_slater_flush(slater) bind(c)
      import
      type(c_ptr), value :: slater
    end function
    integer(c_int) function fdet_slater_matrix(slater, out) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_batch), intent(in) :: out
    end function
    integer(c_int) function fdet_slater_inverse(slater, out, flags) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_batch), intent(in) :: out
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_slater_slogdet(slater, sign, logabsdet) bind(c)
      import
      type(c_ptr), value :: slater, sign, logabsdet
    end function
    integer(c_int) function fdet_slater_info(slater, info) bind(c)
      import
      type(c_ptr), value :: slater, info
    end function
    integer(c_int) function fdet_slater_pending(slater, pending) bind(c)
      import
      type(c_ptr), value :: slater, pending
    end function
    integer(c_int) function fdet_slater_inversions(slater, inversions) bind(c)
      import
      type(c_ptr), value :: slater, inversions
    end function
    integer(c_int) function fdet_slater_drift(slater, drift) bind(c)
      import
      type(c_ptr), value :: slater, drift
    end function
    integer(c_int) function fdet_slater_refresh(slater, tolerance, mask) bind(c)
      import
      type(c_ptr), value :: slater
      real(c_double), value :: tolerance
      type(fdet_mask), intent(in), optional :: mask
    end function
    integer(c_int) function fdet_slater_gather(slater, walkers) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_index), intent(in) :: walkers
    end function
    integer(c_int) function fdet_slater_packed_bytes(slater, walkers, bytes) bind(c)
      import
      type(c_ptr), value :: slater
      integer(c_int64_t), value :: walkers
      integer(c_size_t), intent(out) :: bytes
    end function
    integer(c_int) function fdet_slater_pack(slater, walkers, buffer, bytes) bind(c)
      import
      type(c_ptr), value :: slater, buffer
      type(fdet_index), intent(in), optional :: walkers
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function fdet_slater_unpack(slater, walkers, buffer, bytes) bind(c)
      import
      type(c_ptr), value :: slater, buffer
      type(fdet_index), intent(in), optional :: walkers
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function fdet_packed_describe(buffer, bytes, shape) bind(c)
      import
      type(c_ptr), value :: buffer
      integer(c_size_t), value :: bytes
      type(fdet_slater_shape), intent(inout) :: shape
    end function
    integer(c_int) function fdet_slater_bind(slater, inverses, flags) bind(c)
      import
      type(c_ptr), value :: slater
      type(fdet_batch), intent(in) :: inverses
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_slater_begin_move(slater, row, derivatives, count, ratios, inverse_row) bind(c)
      import
      type(c_ptr), value :: slater
      integer(c_int64_t), value :: row
      type(fdet_derivatives), intent(in), optional :: derivatives(*)
      integer(c_int32_t), value :: count
      type(fdet_batch), intent(in), optional :: ratios, inverse_row
    end function
    integer(c_int) function fdet_slater_end_move(slater, row, values, mask, committed, derivatives, count) bind(c)
      import
      type(c_ptr), value :: slater
      integer(c_int64_t), value :: row
      type(fdet_batch), intent(in) :: values
      type(fdet_mask), intent(in), optional :: mask, committed
      type(fdet_derivatives), intent(in), optional :: derivatives(*)
      integer(c_int32_t), value :: count
    end function
    integer(c_int) function fdet_slater_next_move(slater, row, values, mask, committed, derivatives, count, ratios, &
                                                  inverse_row) bind(c)
      import
      type(c_ptr), value :: slater
      integer(c_int64_t), value :: row
      type(fdet_batch), intent(in) :: values
      type(fdet_mask), intent(in), optional :: mask, committed
      type(fdet_derivatives), intent(in), optional :: derivatives(*)
      integer(c_int32_t), value :: count
      type(fdet_batch), intent(in), optional :: ratios, inverse_row
    end function
  end interface
end module
