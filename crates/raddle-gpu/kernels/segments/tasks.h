// How segment_reduce.c, segment_map.c and segment_softmax.c divide their work and read their rows.
//
// A task is a whole short segment, or one piece of a long segment. No task has more than PIECE_ROWS
// rows, so the load is balanced however skewed the lengths are. Each work-item takes LANES columns
// of one task. A team of work-items may split those columns' rows, with each member taking every
// `team`th row.

// In the order of raddle_core::Fold.
enum { SUM, PRODUCT, MINIMUM, MAXIMUM };

// The first `pieces` tasks are the pieces of the long segments. One task for each segment follows,
// and does nothing if that segment is long. `long_ids` lists the long segments, and `piece_offsets`
// gives the first task of each.
typedef struct {
    Index tasks, pieces, long_count, team;
    Divisor items_per_task, items_per_row;
    IntList offsets, long_ids, piece_offsets;
} TaskSchedule;

// The operands of a term. `values` is a matrix whose rows are `gather.stride` apart. If `gather`
// has indices, they select the rows. `first` and `second` hold the term's `a` and `b` for each
// segment.
typedef struct {
    Index term, width, column_stride, index_stride;
    TypedPointer values;
    IndexedAxis gather;
    IntList first, second, weights;
} RowSource;

// The rows and columns that one work-item handles.
typedef struct {
    bool is_active, is_piece;
    // `start` and `len` are the task's rows, and `position` counts the segment's rows before them.
    // `member` is the work-item's number in its team, and `column` is its first column.
    Index task, segment, start, len, position, member, column;
} Assignment;

DEVICE Assignment own_assignment(const TaskSchedule* s) {
    Assignment own = {false, false, 0, 0, 0, 0, 0, 0, 0};
    own.task = quotient(element_index(0), s->items_per_task);
    const Index rest = element_index(0) - own.task * s->items_per_task.len;
    own.member = s->team == 1 ? 0 : quotient(rest, s->items_per_row);
    own.column = (rest - own.member * s->items_per_row.len) * LANES;
    if (own.task >= s->tasks || own.member >= s->team) return own;

    own.segment = own.task - s->pieces;
    own.is_piece = own.segment < 0;
    if (own.is_piece) {
        const Index nth = count_below(s->piece_offsets, s->long_count, own.task + 1) - 1;
        own.segment = (Index)list_get(s->long_ids, nth);
        own.position = (own.task - (Index)list_get(s->piece_offsets, nth)) * PIECE_ROWS;
    }
    own.start = (Index)list_get(s->offsets, own.segment) + own.position;
    const Index left = (Index)list_get(s->offsets, own.segment + 1) - own.start;
    own.is_active = own.is_piece || left <= PIECE_ROWS;
    own.len = own.is_active ? index_min(left, PIECE_ROWS) : 0;
    return own;
}

// The term's `a` and `b`, which are the same for all rows of a segment.
typedef struct {
    Number a[LANES], b[LANES];
} SegmentOperands;

DEVICE SegmentOperands load_operands(const RowSource* rows, Assignment own) {
    SegmentOperands operands;
    EACH(lane, LANES) {
        const Index nth = own.segment * rows->width + own.column + lane;
        const bool has_rows = own.len > 0;
        operands.a[lane] = rows->first.bytes && has_rows ? ((GLOBAL const Number*)rows->first.at)[nth] : 0;
        operands.b[lane] = rows->second.bytes && has_rows ? ((GLOBAL const Number*)rows->second.at)[nth] : 0;
    }
    return operands;
}

// BATCH rows, `step` apart, which are loaded together so that the loads overlap. Entries for rows
// past the end of the task are left unset.
typedef struct {
    Word values[BATCH];
    Number weights[BATCH];
} RowBatch;

// An unrolled loop over the rows of a batch that lie inside the Assignment named `own`. `k` is the
// entry in the batch, and `row` the row in the task. The inner `for` runs at most once.
#define EACH_ROW(k, row, first, step) \
    EACH(k, BATCH) for (Index row = (first) + k * (step), once = 1; once && row < own.len; once = 0)

DEVICE RowBatch load_batch(const RowSource* rows, Assignment own, Index first, Index step, bool* failed) {
    const bool has_indices = rows->gather.indices.dtype != ABSENT;
    RowBatch batch;
    u64 indices[BATCH];
    EACH_ROW(k, row, first, step) {
        if (has_indices) indices[k] = load_index(rows->gather, (own.start + row) * rows->index_stride);
        batch.weights[k] = rows->weights.bytes ? ((GLOBAL const Number*)rows->weights.at)[own.start + row] : 0;
    }
    EACH_ROW(k, row, first, step) if (rows->values.dtype != ABSENT) {
        const Index source = has_indices ? resolve_index(rows->gather, indices[k], RAISE, failed) : own.start + row;
        const Index offset = source * rows->gather.stride + own.column * rows->column_stride;
        batch.values[k] = load_word(rows->values.at + offset, LANES * size_of(rows->values.dtype));
    }
    return batch;
}

DEVICE Number value_of(const RowSource* rows, const RowBatch* batch, int k, int lane) {
    const int dtype = rows->values.dtype;
    return dtype == ABSENT ? 0 : number_from(dtype, get_lane(batch->values[k], size_of(dtype), lane));
}

// Casts LANES numbers to the dtype of `out`, and stores them as one word at element `first`.
DEVICE void store_row(TypedPointer out, Index first, const Number* row) {
    Word word = word_of(0, 0);
    EACH(lane, LANES) word = set_lane(word, size_of(out.dtype), lane, number_to(out.dtype, row[lane]));
    store_word(out.at + first * size_of(out.dtype), LANES * size_of(out.dtype), word);
}
