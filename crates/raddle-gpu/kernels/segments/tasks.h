// The rows of segments. A job is a piece of a long segment or a whole short one, so none has more
// than PIECE_ROWS rows, however skewed the lengths. A work-item takes LANES columns of a job, and
// of its rows every `team`th.

// In the order of raddle_core::Fold.
enum { SUM, PRODUCT, LEAST, GREATEST };

// The pieces of long segments are the first `pieces` jobs; all segments follow.
typedef struct {
    Index jobs, pieces, longs, team;
    Divisor per_job, per_row;
    List offsets, long_ids, piece_offsets;
} Schedule;

// `picks` locates a row of `values`; its positions may be absent.
typedef struct {
    Index term, width, column_stride, pick_stride;
    Typed values;
    Axis picks;
    List first, second, weights;
} Rows;

typedef struct {
    bool is_active, is_piece;
    // `position` counts the segment's rows before `start`.
    Index job, segment, start, len, position, turn, column;
} Share;

DEVICE Share own_share(const Schedule* s) {
    Share share = {false, false, 0, 0, 0, 0, 0, 0, 0};
    share.job = quotient(element(0), s->per_job);
    const Index rest = element(0) - share.job * s->per_job.len;
    share.turn = s->team == 1 ? 0 : quotient(rest, s->per_row);
    share.column = (rest - share.turn * s->per_row.len) * LANES;
    if (share.job >= s->jobs || share.turn >= s->team) return share;

    share.segment = share.job - s->pieces;
    share.is_piece = share.segment < 0;
    if (share.is_piece) {
        const Index nth = count_below(s->piece_offsets, s->longs, share.job + 1) - 1;
        share.segment = (Index)list_get(s->long_ids, nth);
        share.position = (share.job - (Index)list_get(s->piece_offsets, nth)) * PIECE_ROWS;
    }
    share.start = (Index)list_get(s->offsets, share.segment) + share.position;
    const Index left = (Index)list_get(s->offsets, share.segment + 1) - share.start;
    share.is_active = share.is_piece || left <= PIECE_ROWS;
    share.len = share.is_active ? least(left, PIECE_ROWS) : 0;
    return share;
}

// What a share's rows have in common: the term's `a` and `b`.
typedef struct {
    Number a[LANES], b[LANES];
} Operands;

DEVICE Operands load_operands(const Rows* rows, Share share) {
    Operands operands;
    EACH(lane, LANES) {
        const Index nth = share.segment * rows->width + share.column + lane;
        const bool has_rows = share.len > 0;
        operands.a[lane] = rows->first.bytes && has_rows ? ((GLOBAL const Number*)rows->first.at)[nth] : 0;
        operands.b[lane] = rows->second.bytes && has_rows ? ((GLOBAL const Number*)rows->second.at)[nth] : 0;
    }
    return operands;
}

// BATCH rows, `step` apart, whose loads wait together. Those past the share's end are left unset.
typedef struct {
    Word values[BATCH];
    Number weights[BATCH];
} Batch;

#define EACH_ROW(k, row, first, step) \
    EACH(k, BATCH) for (Index row = (first) + k * (step), once = 1; once && row < share.len; once = 0)

DEVICE Batch load_batch(const Rows* rows, Share share, Index first, Index step, bool* failed) {
    const bool has_picks = rows->picks.positions.dtype != ABSENT;
    Batch batch;
    u64 picks[BATCH];
    EACH_ROW(k, row, first, step) {
        if (has_picks) picks[k] = load_index(rows->picks, (share.start + row) * rows->pick_stride);
        batch.weights[k] = rows->weights.bytes ? ((GLOBAL const Number*)rows->weights.at)[share.start + row] : 0;
    }
    EACH_ROW(k, row, first, step) if (rows->values.dtype != ABSENT) {
        const Index source = has_picks ? resolve(rows->picks, picks[k], RAISE, failed) : share.start + row;
        const Index offset = source * rows->picks.stride + share.column * rows->column_stride;
        batch.values[k] = load_word(rows->values.at + offset, LANES * size_of(rows->values.dtype));
    }
    return batch;
}

DEVICE Number value_of(const Rows* rows, const Batch* batch, int k, int lane) {
    const int dtype = rows->values.dtype;
    return dtype == ABSENT ? 0 : number_from(dtype, get_lane(batch->values[k], size_of(dtype), lane));
}

DEVICE void store_row(Typed out, Index first, const Number* row) {
    Word word = word_of(0, 0);
    EACH(lane, LANES) word = set_lane(word, size_of(out.dtype), lane, number_to(out.dtype, row[lane]));
    store_word(out.at + first * size_of(out.dtype), LANES * size_of(out.dtype), word);
}
