// What the kernels of one pass of the radix sort share. A pass sorts each row stably by one digit.
// A row is cut into tiles, which have KEYS keys for each work-item, and consecutive tiles form
// spans. COUNT is a type that holds a row's length.
//
// The first pass turns elements into keys, and the last turns them back. In between, the keys move
// back and forth between two buffers, and they end in buffer 0. The device itself decides which
// passes to skip, so that the host need not wait, and hence also which buffer a pass reads.

// A streaming load lets the cache evict its data first.
#if HAS_WARPS
#define load_key(at, streams) ((streams) ? __ldcs(at) : *(at))
#else
#define load_key(at, streams) (*(at))
#endif

#define TILE (KEYS * GROUP)

typedef struct {
    KeyOrder key_order;
    GLOBAL char* input;
    GLOBAL char* buffers[2];
    PassChoice choice;
    Index digit_bits, len;
    // The numbers of spans and of tiles in a row, and of tiles in a span.
    Divisor spans, tiles, span_tiles;
} RadixPass;

// A pass's place among those that run.
typedef struct {
    bool runs, is_first, is_last;
    // Whether the buffers hold only the low halves of 8-byte keys, whose high halves do not vary.
    bool is_narrow;
    // The buffer that the pass writes.
    int to;
} Turn;

DEVICE Turn turn_of(const RadixPass* pass) {
    const Plan plan = plan_of(&pass->choice);
    const u32 own = 1u << pass->choice.number;
    const int later = popcount(plan.passes >> pass->choice.number >> 1) + plan.is_partial;
    const bool is_narrow = KEY_BYTES == 8 && pass->digit_bits == 8 && is_low_half(plan.passes);
    const Turn turn = {(plan.passes & own) != 0, (plan.passes & (own - 1)) == 0, later == 0, is_narrow, later % 2};
    return turn;
}

// Loads the keys at `first`, `first + step` and so on. Those that are `remaining` or more past the
// first become the highest key.
DEVICE void load_keys(const RadixPass* pass, Turn turn, Index first, int step, int remaining, bool streams, Key* keys) {
    const KeyMap map = key_map(pass->key_order);
    GLOBAL const char* const buffer = turn.to ? pass->buffers[0] : pass->buffers[1];
    if (turn.is_first) {
        GLOBAL const Stored* const elements = (GLOBAL const Stored*)pass->input + first;
        EACH(k, KEYS) keys[k] = k * step < remaining ? load_key(elements + k * step, streams) : element_of(map, map.all);
        EACH(k, KEYS) keys[k] = key_of(map, keys[k]);
    } else if (turn.is_narrow) {
        GLOBAL const u32* const halves = (GLOBAL const u32*)buffer + first;
        EACH(k, KEYS) keys[k] = k * step < remaining ? load_key(halves + k * step, streams) : ~0u;
    } else {
        GLOBAL const Stored* const stored = (GLOBAL const Stored*)buffer + first;
        EACH(k, KEYS) keys[k] = k * step < remaining ? load_key(stored + k * step, streams) : map.all;
    }
}

DEVICE u32 digit_of(const RadixPass* pass, Key key) {
    return (u32)(key >> (int)(pass->choice.number * pass->digit_bits)) & ((1u << pass->digit_bits) - 1);
}

// What moves with each key, through `orders`, unless CARRIED_BYTES is 0.
#if CARRIED_BYTES == 8
typedef u64 Carried;
#else
typedef u32 Carried;
#endif
