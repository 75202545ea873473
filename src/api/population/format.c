#include "api/population/format.h"

#include <stdio.h>
#include <string.h>

#include "api/population/state.h"
#include "kinds.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "packed numbers are little-endian, and are copied as they lie");

enum { FORMAT_VERSION = 1, WORD = sizeof(uint64_t), LANES = 4 };

static const char magic[WORD] = {'f', 'e', 'r', 'm', 'i', 'd', 'e', 't'};

typedef struct header {
  char magic[WORD];
  uint32_t version;
  uint16_t type, kind;
  int64_t n, walkers, determinants, delay;
} header;

_Static_assert(sizeof(header) == 48, "the header has no padding");

static size_t count_extents(const fdet_kind *kind) {
  size_t count = 0;
  while (count < FDET_MOST_EXTENTS && kind->extents[count]) count++;
  return count;
}

size_t fdet_header_bytes(const fdet_kind *kind) { return sizeof(header) + count_extents(kind) * WORD; }

fdet_offsets fdet_offsets_of(const fdet_state_setup *setup, int64_t walkers) {
  const fdet_sections sections = fdet_sections_of(setup);
  fdet_offsets offsets = {.sections = sections.count};
  for (int i = 0; i < sections.count; i++) {
    offsets.offset[i] = offsets.bytes;
    offsets.walker_bytes[i] = (size_t)(fdet_section_bytes(sections.of[i]) * setup->determinants);
    offsets.bytes += offsets.walker_bytes[i] * (size_t)walkers;
  }
  return offsets;
}

size_t fdet_format_bytes(const fdet_state_setup *setup, int64_t walkers) {
  return fdet_header_bytes(setup->kind) + (size_t)fdet_round_up((int64_t)fdet_offsets_of(setup, walkers).bytes, WORD) +
         WORD;
}

static uint64_t word_at(const unsigned char *buffer, size_t word) {
  uint64_t value = 0;
  memcpy(&value, buffer + word * WORD, WORD);
  return value;
}

/* One-to-one, so a change to a single word always changes the checksum. */
static uint64_t mix(uint64_t bits) {
  const uint64_t odd = 0x9E3779B97F4A7C15U;
  bits *= odd;
  return (bits ^ (bits >> 32)) * odd;
}

/* The words are dealt out to independent lanes, whose multiplications overlap in the processor. */
static uint64_t checksum(const unsigned char *buffer, size_t words) {
  uint64_t lanes[LANES] = {1, 2, 3, 4};
  size_t at = 0;
  for (; at + LANES <= words; at += LANES)
    for (size_t i = 0; i < LANES; i++) lanes[i] = mix(lanes[i] ^ word_at(buffer, at + i));
  for (size_t i = 0; at + i < words; i++) lanes[i] = mix(lanes[i] ^ word_at(buffer, at + i));
  uint64_t sum = words;
  for (size_t i = 0; i < LANES; i++) sum = mix(sum ^ lanes[i]);
  return sum;
}

void fdet_format_seal(void *buffer, const fdet_state_setup *setup, int64_t walkers) {
  unsigned char *bytes = buffer;
  header head = {.version = FORMAT_VERSION,
                 .type = (uint16_t)setup->type,
                 .kind = (uint16_t)setup->kind->number,
                 .n = setup->n,
                 .walkers = walkers,
                 .determinants = setup->determinants,
                 .delay = setup->delay};
  memcpy(head.magic, magic, sizeof magic);
  memcpy(bytes, &head, sizeof head);
  memcpy(bytes + sizeof head, setup->extents, count_extents(setup->kind) * WORD);
  const size_t used = fdet_header_bytes(setup->kind) + fdet_offsets_of(setup, walkers).bytes;
  const size_t covered = fdet_format_bytes(setup, walkers) - WORD;
  memset(bytes + used, 0, covered - used);
  const uint64_t sum = checksum(bytes, covered / WORD);
  memcpy(bytes + covered, &sum, WORD);
}

static bool is_plausible(const fdet_state_setup *setup) {
  const fdet_kind *kind = setup->kind;
  return fdet_type_name(setup->type) && setup->n >= 0 && setup->n <= FDET_MAX_ORDER && setup->determinants >= 1 &&
         setup->determinants <= FDET_MAX_COUNT && setup->delay >= 1 && setup->delay <= fdet_max(setup->n, 1) &&
         (!kind->is_plausible || kind->is_plausible(setup)) && setup->walkers >= 0 &&
         setup->walkers <= fdet_most_walkers(setup);
}

static header header_at(const void *pack) {
  header head;
  memcpy(&head, pack, sizeof head);
  return head;
}

int64_t fdet_format_walkers(const void *pack) { return header_at(pack).walkers; }

static fdet_state_setup setup_of(const fdet_kind *kind, const unsigned char *pack) {
  const header head = header_at(pack);
  fdet_state_setup setup = {.kind = kind,
                            .type = (fdet_type)head.type,
                            .n = head.n,
                            .walkers = head.walkers,
                            .determinants = head.determinants,
                            .capacity = head.walkers,
                            .delay = head.delay};
  memcpy(setup.extents, pack + sizeof head, count_extents(kind) * WORD);
  return setup;
}

static bool check_identity(fdet_call *call, const char *name, const fdet_kind *kind, const header *head) {
  if (memcmp(head->magic, magic, sizeof magic) != 0)
    fdet_refuse(call, FDET_ERROR_FORMAT, "%s is corrupt or holds no packed walkers: its magic number is wrong", name);
  if (head->version != FORMAT_VERSION)
    fdet_refuse(call, FDET_ERROR_FORMAT,
                "%s is corrupt or too new: its format version is %" PRIu32 ", and this library reads %d", name,
                head->version, FORMAT_VERSION);
  if (head->kind != kind->number)
    fdet_refuse(call, FDET_ERROR_FORMAT, "%s is corrupt or holds another kind of state: its kind is %d, and must be %d",
                name, head->kind, (int)kind->number);
  return fdet_ok(call);
}

static bool check_setup(fdet_call *call, const char *name, const fdet_state_setup *setup) {
  if (!is_plausible(setup))
    fdet_refuse(call, FDET_ERROR_FORMAT,
                "%s is corrupt: its header has type %d, n = %" PRId64 ", %" PRId64 " walkers, %" PRId64
                " determinants and delay %" PRId64,
                name, (int)setup->type, setup->n, setup->walkers, setup->determinants, setup->delay);
  return fdet_ok(call);
}

/* Back ends store a member as it comes, and another program may have written the buffer. */
static void check_members(fdet_call *call, const char *name, const unsigned char *pack, const fdet_state_setup *setup) {
  const fdet_offsets offsets = fdet_offsets_of(setup, setup->walkers);
  const unsigned char *sections = pack + fdet_header_bytes(setup->kind);
  for (int64_t w = 0; w < setup->walkers * setup->determinants && fdet_ok(call); w++) {
    const unsigned char *parts[FDET_MOST_SECTIONS] = {NULL};
    int32_t info = 0;
    for (int i = 0; i < offsets.sections; i++) {
      parts[i] = sections + offsets.offset[i] + (size_t)w * (offsets.walker_bytes[i] / (size_t)setup->determinants);
      if (i == offsets.sections - 1) memcpy(&info, parts[i], sizeof info);
    }
    if (info < FDET_INFO_SINGULAR || info > setup->n)
      fdet_refuse(call, FDET_ERROR_FORMAT, "%s is corrupt: the info of matrix %" PRId64 " is %" PRId32, name, w, info);
    const char *flaw = setup->kind->flaw_of ? setup->kind->flaw_of(setup, parts) : NULL;
    if (flaw) fdet_refuse(call, FDET_ERROR_FORMAT, "%s is corrupt: in walker %" PRId64 ", %s", name, w, flaw);
  }
}

static bool check_length(fdet_call *call, const char *name, size_t bytes, size_t needed) {
  if (bytes < needed)
    fdet_refuse(call, FDET_ERROR_FORMAT, "%s is truncated: it has %zu bytes, and needs %zu", name, bytes, needed);
  return fdet_ok(call);
}

static bool open_pack(fdet_call *call, const char *name, const fdet_kind *kind, const unsigned char *pack, size_t bytes,
                      fdet_state_setup *setup) {
  if (!check_length(call, name, bytes, sizeof(header) + WORD)) return false;
  const header head = header_at(pack);
  if (!check_identity(call, name, kind, &head) || !check_length(call, name, bytes, fdet_header_bytes(kind)))
    return false;
  *setup = setup_of(kind, pack);
  if (!check_setup(call, name, setup)) return false;
  const size_t needed = fdet_format_bytes(setup, setup->walkers);
  if (!check_length(call, name, bytes, needed)) return false;
  const size_t words = needed / WORD - 1;
  if (checksum(pack, words) != word_at(pack, words))
    fdet_refuse(call, FDET_ERROR_FORMAT, "%s is corrupt: its checksum does not match", name);
  check_members(call, name, pack, setup);
  return fdet_ok(call);
}

/* Whether the bytes after a pack are meant as another. One whose magic number is damaged shows by its other fields. */
static bool starts_pack(const unsigned char *rest, size_t bytes, const fdet_state_setup *first) {
  if (bytes == 0) return false;
  if (memcmp(rest, magic, bytes < sizeof magic ? bytes : sizeof magic) == 0) return true;
  if (bytes < sizeof(header)) return false;
  const header head = header_at(rest);
  return head.version == FORMAT_VERSION && head.type == first->type && head.n == first->n &&
         head.determinants == first->determinants;
}

void fdet_format_check_match(fdet_call *call, const char *name, const fdet_state_setup *packed, const char *other_name,
                             const fdet_state_setup *other) {
  if (packed->type != other->type || packed->n != other->n || packed->determinants != other->determinants)
    fdet_refuse(call, FDET_ERROR_FORMAT,
                "%s does not match %s: it has type %s, n = %" PRId64 " and %" PRId64
                " determinants, %s type %s, n = %" PRId64 " and %" PRId64,
                name, other_name, fdet_type_name(packed->type), packed->n, packed->determinants, other_name,
                fdet_type_name(other->type), other->n, other->determinants);
  for (size_t i = 0; i < count_extents(packed->kind); i++)
    if (packed->extents[i] != other->extents[i])
      fdet_refuse(call, FDET_ERROR_FORMAT, "%s does not match %s in %s: %" PRId64 " against %" PRId64, name, other_name,
                  packed->kind->extents[i], packed->extents[i], other->extents[i]);
}

bool fdet_format_open(fdet_call *call, const fdet_kind *kind, const void *buffer, size_t bytes,
                      fdet_state_setup *setup) {
  const unsigned char *packs = buffer;
  if (!fdet_check_given(call, "buffer", buffer) || !open_pack(call, "`buffer`", kind, packs, bytes, setup))
    return false;
  size_t used = fdet_format_bytes(setup, setup->walkers);
  for (size_t number = 2; fdet_ok(call) && starts_pack(packs + used, bytes - used, setup); number++) {
    char name[48];
    (void)snprintf(name, sizeof name, "pack %zu of `buffer`", number);
    fdet_state_setup later;
    if (!open_pack(call, name, kind, packs + used, bytes - used, &later)) return false;
    fdet_format_check_match(call, name, &later, "the first", setup);
    used += fdet_format_bytes(&later, later.walkers);
    setup->walkers += later.walkers;
    fdet_check_population(call, setup, "buffer", setup->walkers);
  }
  setup->capacity = setup->walkers;
  return fdet_ok(call);
}
