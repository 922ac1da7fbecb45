// How the segment kernels divide their work. rows.h then gives each work-item its rows.
//
// A task is a whole short segment, or one piece of a long segment. No task has more than PIECE_ROWS
// rows, so the load is balanced however skewed the lengths are. Each work-item takes LANES columns
// of one task. If STAGED, a group takes `tasks_per_group` whole tasks, and a team of work-items may
// split a column's rows, with each member taking every `team`th row.

#define ZERO widen(NUMBER, word_of(0, 0))

// In the order of raddle_core::Fold.
enum { SUM, PRODUCT, MINIMUM, MAXIMUM };

// The first `pieces` tasks are the pieces of the long segments. One task for each segment follows,
// and does nothing if that segment is long. `long_ids` lists the long segments, and `piece_offsets`
// gives the first task of each.
typedef struct {
    Index tasks, pieces, long_count, tasks_per_group, team;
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
    // The rows of the task that lie in the open window of rows.h.
    Index from, to;
} Assignment;

DEVICE Assignment own_assignment(const TaskSchedule* s) {
    Assignment own = {false, false, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    const Index item = STAGED ? (Index)local_id(0) : element_index(0);
    const Index nth_task = quotient(item, s->items_per_task), rest = item - nth_task * s->items_per_task.len;
    own.task = STAGED ? (Index)group_id(0) * s->tasks_per_group + nth_task : nth_task;
    own.member = STAGED ? quotient(rest, s->items_per_row) : 0;
    own.column = (rest - own.member * s->items_per_row.len) * LANES;
    if (own.task >= s->tasks || (STAGED && nth_task >= s->tasks_per_group)) return own;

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
        operands.a[lane] = rows->first.bytes && has_rows ? ((GLOBAL const Number*)rows->first.at)[nth] : ZERO;
        operands.b[lane] = rows->second.bytes && has_rows ? ((GLOBAL const Number*)rows->second.at)[nth] : ZERO;
    }
    return operands;
}

// BATCH rows, which are loaded together so that the loads overlap. Entries for rows outside the
// window must not be used.
typedef struct {
    Word values[BATCH];
    Number weights[BATCH];
} RowBatch;

// An unrolled loop over the rows of a batch that lie in the window of the Assignment named `own`.
// `k` is the entry in the batch, and `row` the row in the task. The inner `for` runs at most once.
#define EACH_ROW(k, row, first, step) \
    EACH(k, BATCH) for (Index row = (first) + k * (step), once = 1; once && row >= own.from && row < own.to; once = 0)

// Where a kernel stores a result for each row: row r goes to `rows[r]`, or to r if that list is absent.
typedef struct {
    TypedPointer matrix;
    IntList rows;
} RowTarget;

DEVICE bool has_indices(const RowSource* rows) { return rows->gather.indices.dtype != ABSENT; }

// Loads LANES values of a row, given the row's index if there are indices.
DEVICE Word load_values(const RowSource* rows, Index row, u64 index, Index column, bool* failed) {
    const Index source = has_indices(rows) ? resolve_index(rows->gather, index, RAISE, failed) : row;
    return load_lanes(rows->values.at + (source * rows->gather.stride + column * rows->column_stride), rows->values.dtype, LANES);
}

// Casts LANES numbers to the dtype of `out`, and stores them as one word at element `first`.
DEVICE void store_row(TypedPointer out, Index first, const Number* row) {
    Word word = word_of(0, 0);
    EACH(lane, LANES) word = set_lane(word, size_of(out.dtype), lane, number_to(out.dtype, row[lane]));
    store_lanes(out.at + first * size_of(out.dtype), out.dtype, LANES, word);
}
