/* The numbers that are compiled into users' programs, and that abidiff cannot see because no function's type has them.
 */
#include <fermidet.h>

_Static_assert(FDET_INFO_NOT_FINITE == -1 && FDET_INFO_REFUSED == -2 && FDET_INFO_BAD_INDEX == -3 &&
                   FDET_INFO_UNFLUSHED == -4 && FDET_INFO_SINGULAR == -5 && FDET_INFO_WORN == -6 &&
                   FDET_INFO_NOT_SKEW == -7,
               "the codes of info never change");
_Static_assert(FDET_TRANSPOSE == 1 && FDET_IN_DOUBLE == 2 && FDET_FORCE == 4 && FDET_UPPER == 8 && FDET_LOWER == 16 &&
                   FDET_SKEW_PART == 32,
               "flags never change");
_Static_assert(FDET_MAX_ORDER >= 32768 && FDET_MAX_COUNT >= 2147483647, "limits never shrink");
