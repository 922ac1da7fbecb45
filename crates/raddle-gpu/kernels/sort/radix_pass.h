// What the kernels of one pass of the radix sort share. A pass sorts each row stably by one digit.
// A row is cut into spans of whole tiles, and a group takes one span. A tile has KEYS keys for each
// work-item. COUNT is a type that holds a row's length.
//
// The keys move back and forth between two buffers, and end in buffer 0. The device itself decides
// which passes to skip, so that the host need not wait, and hence also which buffer a pass reads.

#define DIGITS 256
#define TILE (KEYS * GROUP)

typedef struct {
    KeyOrder key_order;
    GLOBAL char* input;
    GLOBAL char* buffers[2];
    // Bit p of the first number is set if pass p must run. Without this list, all passes run.
    IntList needed;
    Index number, passes, digit_bits;
    Index len, span_len;
    Divisor spans;
} RadixPass;

// A pass's place among those that run.
typedef struct {
    bool runs, is_first, is_last;
    // The buffer that the pass writes.
    int to;
} Turn;

DEVICE Turn turn_of(const RadixPass* pass) {
    const u32 all = (1u << pass->passes) - 1, own = 1u << pass->number;
    const u32 needed = pass->needed.bytes ? (u32)list_get(pass->needed, 0) & all : all;
    const int later = popcount(needed >> pass->number >> 1);
    const Turn turn = {(needed & own) != 0, (needed & (own - 1)) == 0, later == 0, later % 2};
    return turn;
}

DEVICE GLOBAL const Stored* keys_to_read(const RadixPass* pass, Turn turn) {
    return (GLOBAL const Stored*)(turn.is_first ? pass->input : turn.to ? pass->buffers[0] : pass->buffers[1]);
}

// The group's row, the index of that row's first key, and the group's part of the row.
typedef struct {
    Index row, row_start, number, start, end;
} Span;

DEVICE Span own_span(const RadixPass* pass) {
    const Index row = quotient((Index)group_id(0), pass->spans);
    const Index number = (Index)group_id(0) - row * pass->spans.len, start = number * pass->span_len;
    const Span span = {row, row * pass->len, number, start, start + index_min(pass->span_len, pass->len - start)};
    return span;
}

DEVICE u32 digit_of(const RadixPass* pass, Key key) {
    return (u32)(key >> (int)(pass->number * pass->digit_bits)) & ((1u << pass->digit_bits) - 1);
}
