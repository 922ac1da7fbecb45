// Multiplies stacks of matrices. A group computes a ROWS x COLUMNS tile of one product, and each
// work-item 4 x 4 elements of the tile. The group steps along the summed axis, copying slices of
// DEPTH elements of both operands to shared memory.
//
// `batch` covers the stack's axes. Its operands are `left` and `right`.
//
// Low occupancy: a work-item keeps its 16 sums in registers, and they are independent, so they hide
// latency as more warps would.

#define ROWS (GROUP / 4)
#define COLUMNS 64
#define DEPTH 8

// An operand as `len` lines along the summed axis: the rows of `left`, or the columns of `right`.
// `stride` is the distance between lines, and `step` the distance between elements of a line.
typedef struct {
    GLOBAL char* at;
    Index len, stride, step, is_depth_fastest;
    Divisor tiles;
} MatmulOperand;

ARGS

// Copies DEPTH elements of each of `count` lines to shared memory, with zeros past the edges.
DEVICE void load_slice(LOCAL Number* slice, int count, MatmulOperand operand, Index offset, Index first, Index depth, Index end) {
    for (int n = (int)local_id(0); n < count * DEPTH; n += GROUP) {
        const int line = operand.is_depth_fastest ? n / DEPTH : n % count, k = operand.is_depth_fastest ? n % DEPTH : n / count;
        Word item = word_of(0, 0);
        if (first + line < operand.len && depth + k < end) {
            item = load_item(operand.at + (offset + (first + line) * operand.stride + (depth + k) * operand.step), NUMBER);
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
    const Offsets at = offsets_of(&a.batch, matrix);

    // For accuracy, each block of 256 products is summed separately and then added to the total.
    const Number zero = widen(NUMBER, word_of(0, 0));
    Number sums[4][4], totals[4][4];
    EACH(i, 4) EACH(j, 4) sums[i][j] = totals[i][j] = zero;
    for (Index depth = 0; depth < a.depth; depth += DEPTH) {
        load_slice(left, ROWS, a.left, at.of[0], row, depth, a.depth);
        load_slice(right, COLUMNS, a.right, at.of[1], column, depth, a.depth);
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
        const Index out_index = (matrix * a.left.len + row + 4 * y + i) * a.right.len + column + 16 * j + x;
        ((GLOBAL Number*)a.out)[out_index] = add(totals[i][j], sums[i][j]);
    }
}
