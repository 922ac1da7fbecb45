// One step of a reduction by OP along one axis, which is cut into pieces. The kernel writes one
// partial result for each piece and each column, and a second launch reduces those. A column is one
// position along the other axes, which the layout `kept` covers.
//
// A work-item loads LANES adjacent elements at once. They are either COLUMNS columns of one row, or
// ROWS rows of one column. `kept`, `steps` and `piece` count such loads.
//
// A group reduces one piece of a panel of GROUP / team adjacent loads. A team of work-items shares
// each load's column: its members take every `team`th step, and then combine their results.
//
// If STAGED_BYTES is not 0, the columns are short and lie end to end, with elements of that size.
// The group then copies its whole panel to shared memory first, so that its loads coalesce.

#define ROWS (LANES / COLUMNS)

// Term 0 is the value itself, which needs no second operand.
#define HAS_OTHER(args) ((args)->term != 0)

// `stride` is that of the reduced axis, and `lane_stride` is the element's size or 0.
typedef struct {
    TypedPointer start;
    Index stride, lane_stride, is_aligned;
} Operand;

ARGS

// A partial result. `position` is the row of the extreme value, and is used only if FINDS_POSITION.
typedef struct {
    Number value;
    Index position;
} Partial;

DEVICE Partial combine(Partial a, Partial b) {
#if FINDS_POSITION
    // Of two NaNs or two equal values, the earlier wins.
    const bool is_nan = !equal(a.value, a.value), other_is_nan = !equal(b.value, b.value);
    const bool ties = is_nan ? other_is_nan : equal(a.value, b.value);
    const bool stays = is_nan || (!other_is_nan && equal(OP(a.value, b.value), a.value));
    return (ties ? a.position < b.position : stays) ? a : b;
#else
    a.value = OP(a.value, b.value);
    return a;
#endif
}

// The same as `combine`, in fewer instructions, if `later` is from a later row than `a`.
DEVICE Partial combine_in_order(Partial a, Partial later) {
#if FINDS_POSITION
    return equal(a.value, a.value) && !equal(OP(a.value, later.value), a.value) ? later : a;
#else
    return combine(a, later);
#endif
}

// Misaligned lanes are loaded one by one, so that the order of additions never depends on an address.
DEVICE Word load_step(Operand operand, Index offset) {
    if (LANES == 1 || operand.is_aligned) return load_lanes(operand.start.at + offset, operand.start.dtype, LANES);
    Word word = word_of(0, 0);
    EACH(lane, LANES) {
        const Word item = load_item(operand.start.at + (offset + lane * operand.lane_stride), operand.start.dtype);
        word = set_lane(word, size_of(operand.start.dtype), lane, item);
    }
    return word;
}

DEVICE Number read_lane(Operand operand, int dtype, Word word, int lane) {
    const Word item = LANES == 1 ? word : get_lane(word, size_of(operand.start.dtype), lane);
    return widen(dtype, cast(operand.start.dtype, dtype, item));
}

DEVICE Partial partial_of(const Args* a, Word x, Word y, int lane, Index position) {
    Partial term = {read_lane(a->values, a->dtype, x, lane), position};
    if (HAS_OTHER(a)) {
        const Number other = read_lane(a->other, a->dtype, y, lane);
        term.value = term_of(a->term, term.value, other, other, other, 0);
    }
    return term;
}

// Combines the results of the work-items that are `stride` apart in each run of `len`, which is at
// most 32. Only the first `stride` work-items of a run get a meaningful result.
#if HAS_WARPS
DEVICE Partial combine_run(Partial own, int stride, int len, LOCAL Partial* scratch) {
    for (int distance = stride; distance < len; distance *= 2) {
        Word bits = narrow(NUMBER, own.value);
        if (NUMBER == FLOAT32) bits.x = __shfl_down_sync(0xffffffffu, (u32)bits.x, distance);
        else bits.x = __shfl_down_sync(0xffffffffu, bits.x, distance);
        if (NUMBER == COMPLEX128) bits.y = __shfl_down_sync(0xffffffffu, bits.y, distance);
        const Partial later = {widen(NUMBER, bits), FINDS_POSITION ? __shfl_down_sync(0xffffffffu, own.position, distance) : 0};
        own = combine(own, later);
    }
    return own;
}
#else
DEVICE Partial combine_run(Partial own, int stride, int len, LOCAL Partial* scratch) {
    const int id = (int)local_id(0);
    scratch[id] = own;
    local_barrier();
    for (int distance = stride; distance < len && id % len < stride; distance += stride) own = combine(own, scratch[id + distance]);
    local_barrier();
    return own;
}
#endif

// Combines the results of a team, whose members are `stride` apart, in its first member. Every
// work-item must call this.
DEVICE Partial combine_team(Partial own, int team, int stride, LOCAL Partial* scratch) {
    const int id = (int)local_id(0), len = team * stride, run = stride > 32 ? stride : 32;
    own = combine_run(own, stride, len < 32 ? len : 32, scratch);
    if (HAS_WARPS && len <= run) return own;
    scratch[id] = own;
    local_barrier();
    for (int distance = run; distance < len && id % len < stride; distance += run) own = combine(own, scratch[id + distance]);
    if (COLUMNS > 1) local_barrier();
    return own;
}

ENTRY(reduce) {
    SHARED Partial scratch[GROUP];
    const Args a = ARGUMENTS;
    // Work-items are numbered along whichever axis is closer in memory, so that loads coalesce.
    const int id = (int)local_id(0), width = GROUP / a.team;
    const int member = a.is_reduced_fastest ? id % a.team : id / width;
    const Index piece = quotient((Index)group_id(0), a.panels);
    const Index column = ((Index)group_id(0) - piece * a.panels.len) * width + (a.is_reduced_fastest ? id / a.team : id % width);
    const Index end = column < a.kept.size ? index_min(a.steps, (piece + 1) * a.piece) : 0;
    const Offsets at = offsets_of(&a.kept, index_min(column, a.kept.size - 1));

#if STAGED_BYTES
    SHARED u64 tile[BATCH * GROUP * STAGED_BYTES / 8];
    const Index panel_start = (Index)group_id(0) * width * a.len, size = a.kept.size * a.len;
    const int count = (int)index_min(width * a.len, size - panel_start);
    EACH(k, BATCH) if (k * GROUP + id < count) {
        const int nth = k * GROUP + id;
        const Word item = load_word(a.values.start.at + (panel_start + nth) * STAGED_BYTES, STAGED_BYTES);
        store_shared((LOCAL char*)tile + nth * STAGED_BYTES, STAGED_BYTES, item);
    }
    local_barrier();
#define LOAD_VALUES(step) load_shared((LOCAL char*)tile + (id / a.team * a.len + (step)) * STAGED_BYTES, STAGED_BYTES)
#else
#define LOAD_VALUES(step) load_step(a.values, at.of[0] + (step) * ROWS * a.values.stride)
#endif

    const Partial identity = {widen(a.dtype, word_of(a.identity[0], a.identity[1])), a.len};
    Partial totals[COLUMNS];
    EACH(nth, COLUMNS) totals[nth] = identity;
    for (Index first = piece * a.piece + member; first < end; first += BATCH * a.team) {
        Word xs[BATCH], ys[BATCH];
        EACH(k, BATCH) {
            const Index step = first + k * a.team;
            xs[k] = ys[k] = word_of(0, 0);
            if (step < end) xs[k] = LOAD_VALUES(step);
            if (step < end && HAS_OTHER(&a)) ys[k] = load_step(a.other, at.of[1] + step * ROWS * a.other.stride);
        }
        // Reduce the BATCH loads to one partial result before adding it to the total, to limit rounding error.
        EACH(nth, COLUMNS) {
            Partial batch;
            EACH(k, BATCH) if (k == 0 || first + k * a.team < end) EACH(row, ROWS) {
                Index position = (first + k * a.team) * ROWS + row;
                if (FINDS_POSITION && a.given_positions.bytes) position = (Index)list_get(a.given_positions, position * a.kept.size + column);
                const Partial term = partial_of(&a, xs[k], ys[k], nth + row, position);
                batch = k == 0 && row == 0 ? term : combine_in_order(batch, term);
            }
            totals[nth] = combine(totals[nth], batch);
        }
    }
    // The last piece also takes the rows that do not fill a step.
    for (Index row = a.steps * ROWS + member; ROWS > 1 && end == a.steps && row < a.len; row += a.team) {
        const Word x = load_item(a.values.start.at + (at.of[0] + row * a.values.stride), a.values.start.dtype);
        const Word y = HAS_OTHER(&a) ? load_item(a.other.start.at + (at.of[1] + row * a.other.stride), a.other.start.dtype) : x;
        totals[0] = combine(totals[0], partial_of(&a, x, y, 0, row));
    }

    EACH(nth, COLUMNS) totals[nth] = combine_team(totals[nth], a.team, a.is_reduced_fastest ? 1 : width, scratch);
    if (member != 0 || column >= a.kept.size) return;
    const Index out_index = (piece * a.kept.size + column) * COLUMNS;
    Word results = word_of(0, 0);
    EACH(nth, COLUMNS) results = set_lane(results, size_of(a.dtype), nth, narrow(a.dtype, totals[nth].value));
    store_lanes(a.out + out_index * size_of(a.dtype), a.dtype, COLUMNS, results);
    EACH(nth, COLUMNS) if (FINDS_POSITION) list_set(a.positions, out_index + nth, totals[nth].position);
}
