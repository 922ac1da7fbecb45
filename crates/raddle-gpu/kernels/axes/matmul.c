// A group computes a tile of one product, each work-item 4 x 4 elements of it, from slices of the
// operands in shared memory. The walk `batch` has `left` and `right`.

#define ROWS (GROUP / 4)
#define COLUMNS 64
#define DEPTH 8

// A matrix seen from the summed axis: `len` lines of it, `stride` apart, with `step` along it.
typedef struct {
    GLOBAL char* at;
    Index len, stride, step, is_along;
    Divisor tiles;
} Side;

ARGS

// Copies DEPTH elements of `count` lines, with zeros past the edges.
DEVICE void fetch(LOCAL Number* slice, int count, Side side, Index offset, Index first, Index depth, Index end) {
    for (int n = (int)local_id(0); n < count * DEPTH; n += GROUP) {
        const int line = side.is_along ? n / DEPTH : n % count, k = side.is_along ? n % DEPTH : n / count;
        Word item = word_of(0, 0);
        if (first + line < side.len && depth + k < end) {
            item = load_item(side.at + (offset + (first + line) * side.stride + (depth + k) * side.step), NUMBER);
        }
        slice[k * (count + 1) + line] = widen(NUMBER, item);
    }
}

ENTRY(matmul) {
    SHARED Number left[DEPTH * (ROWS + 1)], right[DEPTH * (COLUMNS + 1)];
    const Args a = ARGUMENTS;
    const int x = (int)local_id(0) % 16, y = (int)local_id(0) / 16;
    const Index band = quotient((Index)group_id(0), a.right.tiles), matrix = quotient(band, a.left.tiles);
    const Index row = (band - matrix * a.left.tiles.len) * ROWS;
    const Index column = ((Index)group_id(0) - band * a.right.tiles.len) * COLUMNS;
    const Offsets at = locate(&a.batch, matrix);

    // Long sums are taken in blocks, for accuracy.
    const Number zero = widen(NUMBER, word_of(0, 0));
    Number sums[4][4], totals[4][4];
    EACH(i, 4) EACH(j, 4) sums[i][j] = totals[i][j] = zero;
    for (Index depth = 0; depth < a.depth; depth += DEPTH) {
        fetch(left, ROWS, a.left, at.of[0], row, depth, a.depth);
        fetch(right, COLUMNS, a.right, at.of[1], column, depth, a.depth);
        local_barrier();
        for (int k = 0; k < DEPTH; k++) {
            EACH(i, 4) EACH(j, 4) {
                const Number l = left[k * (ROWS + 1) + 4 * y + i], r = right[k * (COLUMNS + 1) + 16 * j + x];
#if IS_COMPLEX
                sums[i][j] = add(sums[i][j], multiply(l, r));
#else
                sums[i][j] = fma(l, r, sums[i][j]);
#endif
            }
        }
        EACH(i, 4) EACH(j, 4) if (depth % 256 == 256 - DEPTH) {
            totals[i][j] = add(totals[i][j], sums[i][j]);
            sums[i][j] = zero;
        }
        local_barrier();
    }
    EACH(i, 4) EACH(j, 4) if (row + 4 * y + i < a.left.len && column + 16 * j + x < a.right.len) {
        const Index place = (matrix * a.left.len + row + 4 * y + i) * a.right.len + column + 16 * j + x;
        ((GLOBAL Number*)a.out)[place] = add(totals[i][j], sums[i][j]);
    }
}
