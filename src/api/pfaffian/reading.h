/* The flags that say which skew matrix the caller's entries stand for. */
#ifndef FDET_API_READING_H
#define FDET_API_READING_H

#include "api/check/call.h"
#include "pfaffian.h"

enum { READING_FLAGS = FDET_UPPER | FDET_LOWER | FDET_SKEW_PART };

static inline fdet_reading check_reading(fdet_call *call, uint32_t flags) {
  switch (flags & READING_FLAGS) {
  case FDET_UPPER: return FDET_READING_UPPER;
  case FDET_LOWER: return FDET_READING_LOWER;
  case FDET_SKEW_PART: return FDET_READING_SKEW_PART;
  case 0: break;
  default:
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`flags` may hold only one of FDET_UPPER, FDET_LOWER and FDET_SKEW_PART");
  }
  return FDET_READING_CHECKED;
}

#endif
