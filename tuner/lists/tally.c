/* A problem in normal form is mostly zeros and small numbers. It is packed as a mask of its words
 * that are not zero, then those words and its groups in seven bits to a byte. Equal problems pack
 * to equal bytes, which a table with open addressing finds. */
#include "tuner/lists/tally.h"

#include <inttypes.h>
#include <xxhash.h>

enum {
    PROBLEM_WORDS = sizeof(cktune_problem) / sizeof(uint64_t),
    GROUP_WORDS = sizeof(cktune_group) / sizeof(uint64_t),
    GROUPS_WORD = offsetof(cktune_problem, groups) / sizeof(uint64_t),
    MOST_WORD_BYTES = 10,
    INDEX_BITS = 20 /* a slot is an index plus one, under some bits of the hash; 0 is free */
};
_Static_assert(PROBLEM_WORDS <= 64, "the mask is one word");
_Static_assert(LIST_MAX_PROBLEMS < 1 << INDEX_BITS, "an index fits a slot");

#define INDEX_MASK ((UINT32_C(1) << INDEX_BITS) - 1)

struct entry {
    int64_t calls, line;
    const char *file;
    uint32_t packed, name; /* offsets in `bytes`; a name at 0 is none */
};

static struct entry *entry_at(const struct tally *tally, size_t index)
{
    return (struct entry *)tally->entries.bytes + index;
}

static char *pack_word(char *to, uint64_t word)
{
    for (; word >= 0x80; word >>= 7)
        *to++ = (char)(word | 0x80);
    *to++ = (char)word;
    return to;
}

static uint64_t unpack_word(const char **from)
{
    uint64_t word = 0;
    for (int shift = 0;; shift += 7) {
        unsigned char byte = (unsigned char)*(*from)++;
        word |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return word;
    }
}

/* Writes its own length, then the problem. Returns the length. */
static uint32_t pack(const cktune_problem *problem, char *start)
{
    uint64_t words[PROBLEM_WORDS], mask = 0;
    memcpy(words, problem, sizeof words);
    words[GROUPS_WORD] = problem->groups != NULL;
    for (int i = 1; i < PROBLEM_WORDS; i++)
        mask |= (uint64_t)(words[i] != 0) << i;
    char *to = pack_word(start + sizeof(uint32_t), mask);
    for (; mask; mask &= mask - 1)
        to = pack_word(to, words[__builtin_ctzll(mask)]);
    for (int64_t i = 0; problem->groups && i < problem->group_count; i++) {
        cktune_group group = problem_group(problem, i);
        memcpy(words, &group, sizeof group);
        for (int j = 0; j < GROUP_WORDS; j++)
            to = pack_word(to, words[j]);
    }
    uint32_t length = (uint32_t)(to - start);
    memcpy(start, &length, sizeof length);
    return length;
}

static uint32_t packed_length(const char *packed)
{
    uint32_t length = 0;
    memcpy(&length, packed, sizeof length);
    return length;
}

static cktune_status unpack(const char *from, cktune_problem *problem)
{
    uint64_t words[PROBLEM_WORDS] = {sizeof *problem};
    from += sizeof(uint32_t);
    for (uint64_t mask = unpack_word(&from); mask; mask &= mask - 1)
        words[__builtin_ctzll(mask)] = unpack_word(&from);
    memcpy(problem, words, sizeof words);
    if (!words[GROUPS_WORD])
        return CKTUNE_OK;
    cktune_group *groups = calloc((size_t)problem->group_count, sizeof *groups);
    problem->groups = groups;
    if (!groups)
        return out_of_memory();
    for (int64_t i = 0; i < problem->group_count; i++) {
        for (int j = 0; j < GROUP_WORDS; j++)
            words[j] = unpack_word(&from);
        memcpy(&groups[i], words, sizeof *groups);
    }
    return CKTUNE_OK;
}

/* The slot of the packed problem, or the free one that it would take, with `tag` above its index.
 */
static uint32_t *find_slot(const struct tally *tally, const char *packed, uint32_t *tag)
{
    uint32_t length = packed_length(packed);
    uint64_t hash = XXH3_64bits(packed, length);
    *tag = (uint32_t)(hash >> 32) & ~INDEX_MASK;
    for (;; hash++) {
        uint32_t *slot = &tally->slots[hash & (tally->slot_count - 1)];
        if (!*slot)
            return slot;
        if ((*slot & ~INDEX_MASK) != *tag)
            continue;
        const char *other = tally->bytes.bytes + entry_at(tally, (*slot & INDEX_MASK) - 1)->packed;
        if (packed_length(other) == length && memcmp(other, packed, length) == 0)
            return slot;
    }
}

static cktune_status grow_slots(struct tally *tally)
{
    size_t count = tally->slot_count ? 8 * tally->slot_count : 512;
    uint32_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return out_of_memory();
    free(tally->slots);
    tally->slots = slots;
    tally->slot_count = count;
    for (uint32_t i = 0; i < tally->count; i++) {
        uint32_t tag = 0;
        uint32_t *slot = find_slot(tally, tally->bytes.bytes + entry_at(tally, i)->packed, &tag);
        *slot = tag | (i + 1);
    }
    return CKTUNE_OK;
}

static cktune_status too_many(const struct listed_problem *item, const char *limit)
{
    return failure(CKTUNE_ERROR_MEMORY, "%s:%" PRId64 ": past the limit of %s; split the list",
                   item->file, item->line, limit);
}

cktune_status tally_add(struct tally *tally, const struct listed_problem *item, uint32_t *index)
{
    const cktune_problem *problem = &item->problem;
    struct buffer *bytes = &tally->bytes;
    size_t words = 2 + PROBLEM_WORDS + (problem->groups ? GROUP_WORDS * problem->group_count : 0);
    if (bytes->length + words * MOST_WORD_BYTES > UINT32_MAX)
        return too_many(item, "4 GB of names and groups");
    TRY(buffer_reserve(bytes, words * MOST_WORD_BYTES));
    if (2 * tally->count >= tally->slot_count)
        TRY(grow_slots(tally));

    uint32_t length = pack(problem, bytes->bytes + bytes->length), tag = 0;
    uint32_t *slot = find_slot(tally, bytes->bytes + bytes->length, &tag);
    if (!*slot) {
        if (tally->count == LIST_MAX_PROBLEMS)
            return too_many(item, "1,000,000 distinct problems");
        struct entry entry = {0, item->line, item->file, (uint32_t)bytes->length};
        TRY(buffer_append(&tally->entries, &entry, sizeof entry));
        bytes->length += length;
        *slot = tag | (uint32_t)++tally->count;
    }
    *index = (*slot & INDEX_MASK) - 1;
    tally_repeat(tally, *index, item->calls);
    if (!*item->name || entry_at(tally, *index)->name)
        return CKTUNE_OK;
    entry_at(tally, *index)->name = (uint32_t)bytes->length;
    return buffer_append(bytes, item->name, strlen(item->name) + 1);
}

void tally_repeat(struct tally *tally, uint32_t index, int64_t calls)
{
    struct entry *entry = entry_at(tally, index);
    if (__builtin_add_overflow(entry->calls, calls, &entry->calls))
        entry->calls = INT64_MAX;
}

cktune_status tally_item(const struct tally *tally, size_t index, struct listed_problem *item)
{
    const struct entry *entry = entry_at(tally, index);
    item->name = entry->name ? tally->bytes.bytes + entry->name : "";
    item->calls = entry->calls;
    item->file = entry->file;
    item->line = entry->line;
    return unpack(tally->bytes.bytes + entry->packed, &item->problem);
}

void tally_free(struct tally *tally)
{
    free(tally->entries.bytes);
    free(tally->bytes.bytes);
    free(tally->slots);
    *tally = (struct tally){0};
}
