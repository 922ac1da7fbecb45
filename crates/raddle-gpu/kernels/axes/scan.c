// Running sums or products (OP) of the columns of a run of rows, strictly in order. A run is one
// block of an axis, or of a long segment. A scan of several blocks takes three launches. The first
// writes the total of each block but the last to `carries`, the second scans those totals, and the
// third scans each block and combines every row with the carry of the block before.
//
// One work-item computes each column of a run, which is a chain of dependent operations. So that
// the accesses still coalesce and overlap, the whole group moves `rows` rows of each of its runs
// between global and shared memory. A group takes `runs_per_group` runs, and a panel of their columns.

// A chain reads this many entries at once, also in a general kernel, to hide their latency.
#define CHAIN_BATCH (NUMBER == COMPLEX128 ? 4 : 8)

// In the order of `Runs` in scan.rs.
enum { BLOCKS_OF_AXIS, BLOCKS_OF_SEGMENTS, CARRIES_OF_SEGMENTS };

// An array of shape [outer, len, width].
typedef struct {
    TypedPointer start;
    Index outer_stride, row_stride, column_stride;
} ScanArray;

ARGS

// `carry` is the row of `carries` that precedes the run, or -1.
typedef struct {
    Index outer, first, len, carry;
} Run;

// Returns the number of a long segment's first block. The numbering may leave a gap between segments.
DEVICE Index first_block(const Args* a, Index nth_long) {
    return nth_long + quotient((Index)list_get(a->piece_offsets, nth_long) * PIECE_ROWS, a->block);
}

DEVICE Run find_run(const Args* a, Index number) {
    const Index block = a->block.len;
    if (a->runs == BLOCKS_OF_AXIS) {
        const Index outer = quotient(number, a->blocks), first = (number - outer * a->blocks.len) * block;
        const Run run = {outer, first, index_min(block, a->len - first), first == 0 ? -1 : number - outer - 1};
        return run;
    }
    Index nth_long = a->runs == CARRIES_OF_SEGMENTS ? number : 0;
    for (Index left = a->runs == CARRIES_OF_SEGMENTS ? 0 : a->long_count; left > 1; left -= left / 2) {
        if (first_block(a, nth_long + left / 2) <= number) nth_long += left / 2;
    }
    const Index segment = (Index)list_get(a->long_ids, nth_long), start = (Index)list_get(a->offsets, segment);
    const Index len = (Index)list_get(a->offsets, segment + 1) - start, last_block = quotient(len - 1, a->block);
    if (a->runs == CARRIES_OF_SEGMENTS) {
        const Run run = {0, first_block(a, nth_long), last_block, -1};
        return run;
    }
    const Index nth = number - first_block(a, nth_long);
    if (nth > last_block || (a->finds_totals && nth == last_block)) {
        const Run unused = {0, 0, 0, -1};
        return unused;
    }
    // The arrays of a reverse scan have their rows reversed.
    const Index first = (a->reverse ? a->len - start - len : start) + nth * block;
    const Run run = {0, first, index_min(block, len - nth * block), nth == 0 ? -1 : number - 1};
    return run;
}

// An element of the tile: its run in the group, its row and column in the tile, and its entry.
typedef struct {
    bool exists;
    int run, row, column, entry;
} Cell;

// Each run's rows take an odd number of rows in the tile, which avoids bank conflicts.
DEVICE int first_entry(const Args* a, int run) { return run * (int)((a->rows | 1) * a->panel.len); }

DEVICE Cell cell_at(const Args* a, int nth, LOCAL const Index* lens, Index done, Index columns) {
    Cell cell;
    cell.run = (int)quotient(nth, a->cells_per_run);
    const int in_run = nth - cell.run * (int)a->cells_per_run.len;
    cell.row = (int)quotient(in_run, a->panel);
    cell.column = in_run - cell.row * (int)a->panel.len;
    cell.entry = first_entry(a, cell.run) + in_run;
    cell.exists = cell.run < a->runs_per_group && cell.column < columns && done + cell.row < lens[cell.run];
    return cell;
}

ENTRY(scan) {
    SHARED Number tile[(TILE_ITEMS + 1) * GROUP];
    SHARED Index sources[GROUP], targets[GROUP], lens[GROUP];
    SHARED u32 most_tiles;
    const Args a = ARGUMENTS;
    const int id = (int)local_id(0), dtype = a.dtype, panel = (int)a.panel.len;
    const int own_run = (int)quotient(id, a.panel), own_column = id - own_run * panel;
    const Index group_row = quotient((Index)group_id(0), a.panels), number = group_row * a.runs_per_group + own_run;
    const Index first_column = ((Index)group_id(0) - group_row * a.panels.len) * panel, columns = a.width - first_column;
    if (id == 0) most_tiles = 0;
    local_barrier();

    Run run = {0, 0, 0, -1};
    if (own_run < a.runs_per_group && number < a.run_count && own_column < columns) run = find_run(&a, number);
    if (own_column == 0) {
        sources[own_run] = run.outer * a.values.outer_stride + run.first * a.values.row_stride + first_column * a.values.column_stride;
        targets[own_run] = run.outer * a.out.outer_stride + run.first * a.out.row_stride + first_column * a.out.column_stride;
        lens[own_run] = run.len;
        if (run.len > 0) atomic_max(&most_tiles, (u32)((run.len - 1) / a.rows + 1));
    }
    const Index carry_column = first_column + own_column;
    const bool has_carry = !a.finds_totals && run.carry >= 0;
    Number total = widen(dtype, word_of(0, 0)), carry = total;
    if (has_carry) carry = widen(dtype, load_item(a.carries + (run.carry * a.width + carry_column) * size_of(dtype), dtype));
    local_barrier();

    const u32 tiles = most_tiles;
    const int cells = (int)(a.runs_per_group * a.cells_per_run.len);
    for (u32 nth_tile = 0; nth_tile < tiles; nth_tile++) {
        const Index done = (Index)nth_tile * a.rows;
        for (int first = id; first < cells; first += BATCH * GROUP) {
            Word items[BATCH];
            int entries[BATCH];
            EACH(k, BATCH) {
                const Cell cell = cell_at(&a, first + k * GROUP, lens, done, columns);
                entries[k] = cell.exists ? cell.entry : -1;
                if (!cell.exists) continue;
                const Index offset = sources[cell.run] + (done + cell.row) * a.values.row_stride + cell.column * a.values.column_stride;
                items[k] = load_item(a.values.start.at + offset, a.values.start.dtype);
            }
            EACH(k, BATCH) if (entries[k] >= 0) tile[entries[k]] = widen(dtype, cast(a.values.start.dtype, dtype, items[k]));
        }
        local_barrier();

        const int rows = run.len > done ? (int)index_min(a.rows, run.len - done) : 0;
        LOCAL Number* const chain = tile + (rows > 0 ? first_entry(&a, own_run) + own_column : 0);
        int row = 0;
        if (done == 0 && rows > 0) {
            total = chain[row++];
            if (has_carry) chain[0] = OP(total, carry);
        }
        for (; row + CHAIN_BATCH <= rows; row += CHAIN_BATCH) {
            Number batch[CHAIN_BATCH];
            EACH(k, CHAIN_BATCH) batch[k] = chain[(row + k) * panel];
            EACH(k, CHAIN_BATCH) {
                total = OP(total, batch[k]);
                if (!a.finds_totals) chain[(row + k) * panel] = has_carry ? OP(total, carry) : total;
            }
        }
        for (; row < rows; row++) {
            total = OP(total, chain[row * panel]);
            if (!a.finds_totals) chain[row * panel] = has_carry ? OP(total, carry) : total;
        }
        local_barrier();

        // A work-item stores the entries that it loads next, so no barrier has to follow.
        for (int nth = id; nth < cells && !a.finds_totals; nth += GROUP) {
            const Cell cell = cell_at(&a, nth, lens, done, columns);
            if (!cell.exists) continue;
            const Index offset = targets[cell.run] + (done + cell.row) * a.out.row_stride + cell.column * a.out.column_stride;
            store_item(a.out.start.at + offset, dtype, narrow(dtype, tile[cell.entry]));
        }
    }
    if (a.finds_totals && run.len > 0) {
        store_item(a.carries + (number * a.width + carry_column) * size_of(dtype), dtype, narrow(dtype, total));
    }
}
