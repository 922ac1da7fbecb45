// Counts the 32-byte sectors of global memory that each warp-level instruction touches.

#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum { SECTOR_BYTES = 32 };

bool is_counting_sectors;

// The `Sectors` class in sectors.py has the same counts in the same order.
typedef struct {
    const char* name;
    long read, written, atomic, fetched, requests;
} Record;

static Record* records;
static long record_count;

// The hashes of all that the running block has touched, in an open-addressed table. A slot that an
// earlier block filled is empty.
typedef struct {
    u64 hash, block;
} Slot;

static Slot* slots;
static u64 slot_count, filled_slots, block = 1;

// The finalizer of SplitMix64, applied to the sum.
static u64 mix(u64 hash, u64 value) {
    hash += value;
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
    return hash ^ hash >> 31;
}

static Slot* slot_for(u64 hash) {
    u64 index = hash & (slot_count - 1);
    while (slots[index].block == block && slots[index].hash != hash)
        index = (index + 1) & (slot_count - 1);
    return &slots[index];
}

static void grow(void) {
    Slot* old = slots;
    u64 old_count = slot_count;
    slot_count = old_count ? 2 * old_count : 1 << 12;
    slots = calloc(slot_count, sizeof *slots);
    if (!slots) abort();
    for (u64 k = 0; k < old_count; k++)
        if (old[k].block == block) *slot_for(old[k].hash) = old[k];
    free(old);
}

// Adds `hash` to the table, and returns whether it was absent.
static bool is_new(u64 hash) {
    if (2 * filled_slots >= slot_count) grow();
    Slot* slot = slot_for(hash);
    if (slot->block == block) return false;
    *slot = (Slot){hash, block};
    filled_slots++;
    return true;
}

void begin_sector_record(const char* name) {
    if (!is_counting_sectors) return;
    records = realloc(records, (record_count + 1) * sizeof *records);
    if (!records) abort();
    records[record_count++] = (Record){name};
}

void forget_sectors_of_block(void) {
    block++;
    filled_slots = 0;
}

// An access is aligned and has at most 32 bytes, so it lies within one sector.
void count_access(u64 address, Access access, u64 instance) {
    Record* record = &records[record_count - 1];
    u64 sector = address / SECTOR_BYTES, request = mix(mix(0, instance), running_warp());
    record->requests += is_new(request);
    if (!is_new(mix(request, sector))) return;
    record->written += access == STORE;
    record->atomic += access == ATOMIC;
    record->read += access == LOAD;
    record->fetched += access == LOAD && is_new(mix(1, sector));
}

static long sectors_in(u64 address, u64 size) {
    return (address + size - 1) / SECTOR_BYTES - address / SECTOR_BYTES + 1;
}

void count_transfer(u64 to, u64 from, u64 size) {
    if (!is_counting_sectors) return;
    begin_sector_record(from ? "memcpy" : "memset");
    Record* record = &records[record_count - 1];
    record->written = sectors_in(to, size);
    record->read = record->fetched = from ? sectors_in(from, size) : 0;
}

// Runs all queued work first, so that the records cover exactly the work that was queued while
// counting was on. Returns the context's error, if that work failed.
EXPORT Status standin_count_sectors(bool is_on) {
    lock_driver();
    Status status = wait_for_all_contexts();
    is_counting_sectors = is_on;
    if (is_on) record_count = 0;
    unlock_driver();
    return status;
}

// The record of the `index`th launch or transfer since counting was last turned on, or null.
EXPORT const Record* standin_sector_record(long index) {
    return index < record_count ? &records[index] : NULL;
}
