// What check_offsets.c finds in one span of segments. The host and list_long_segments.c read it.
//
// A long segment's pieces are the rows of a segment at the next level, which may be long in turn.

enum { DECREASES = 1, HAS_EMPTY = 2, HAS_LONG = 4 };

typedef struct {
    // The offsets at which the span starts and ends.
    i64 start, end;
    i64 flags;
    struct {
        i64 long_segments, pieces;
    } levels[LEVELS];
} SpanSummary;

// Returns the number of pieces in a long segment, and 0 for a short one.
DEVICE u64 pieces_if_long(u64 len) { return len > PIECE_ROWS ? (len - 1) / PIECE_ROWS + 1 : 0; }
