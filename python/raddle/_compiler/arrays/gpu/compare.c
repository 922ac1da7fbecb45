// Sets word DIFFERS of a status array if two contiguous vectors of Item differ.

typedef struct {
    i64 start, len, stride;
} Vector;

typedef struct {
    i64 work_items;
    Vector a, b, status;
} Numbers;

KERNEL void run(GLOBAL const char* a, GLOBAL const char* b, GLOBAL char* status, GLOBAL i64* unused,
                const Numbers numbers) {
    GLOBAL const Item* const first = (GLOBAL const Item*)(a + numbers.a.start);
    GLOBAL const Item* const second = (GLOBAL const Item*)(b + numbers.b.start);
    bool differs = false;
    for (i64 at = global_id(0); at < numbers.a.len; at += global_size(0)) {
        differs |= first[at] != second[at];
    }
    if (differs) ((GLOBAL i64*)(status + numbers.status.start))[DIFFERS] = 1;
}
