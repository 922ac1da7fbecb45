// Gives each work-item the rows of its task (see tasks.h), one window at a time. A kernel calls
// `plan_windows`, and then for each window `open_window`, `load_batch` and `put_row` as it needs,
// and `store_window` if it has put rows. Every work-item must make the calls that name a window.
//
// Work-items that read wide rows side by side already have coalesced accesses, so they go straight
// to global memory, and one window holds every row. Narrow rows are STAGED. The group lays the rows
// of its tasks end to end, where each has a place, and copies a window of `window_rows` places to
// shared memory with coalesced loads. Results return the same way. In those copies, a work-item
// has COPY_BATCH loads in flight.

#if STAGED

// A padding entry after every 32 avoids bank conflicts among tasks whose length is a power of two.
#define PADDED(n) ((n) + (n) / 32)

typedef struct {
    // The window's values row by row, and then its weights.
    Number numbers[PADDED(TILE_ITEMS * GROUP)];
    // For each task, the place of its first row, and the row number minus the place.
    int places[GROUP];
    Index shifts[GROUP];
    u32 scratch[SUM_SCRATCH];
} Tile;

typedef struct {
    LOCAL Tile* tile;
    int count, window_rows, tasks;
    Divisor width;
    // The number of places, and the place of the first row of this work-item's task.
    int places, own_place;
    // The first window starts `lead` places before place 0, so that windows start at aligned rows.
    // `start` is the first place of the open window.
    int lead, start;
    // Whether the group's rows are not consecutive. If they are, `shift` serves all tasks.
    bool has_gaps;
    Index shift;
} Windows;

DEVICE Windows plan_windows(LOCAL Tile* tile, const TaskSchedule* s, Index window_rows, Assignment own) {
    const Index first_task = (Index)group_id(0) * s->tasks_per_group;
    const int tasks = (int)index_min(s->tasks_per_group, s->tasks - first_task), nth = (int)(own.task - first_task);
    // Only a task's last work-item adds its length, so all of them get the same sum.
    const bool is_last = own.member == s->team - 1 && own.column == s->items_per_row.len - 1;
    const GroupSum sums = group_sum(is_last ? (u32)own.len : 0, tile->scratch);
    if (is_last && nth < tasks) {
        tile->places[nth] = sums.before;
        tile->shifts[nth] = own.start - (Index)sums.before;
    }
    local_barrier();

    Windows w;
    w.tile = tile;
    w.window_rows = (int)window_rows;
    w.tasks = tasks;
    w.width = s->items_per_row;
    w.places = sums.total;
    w.own_place = sums.before;
    w.shift = tile->shifts[0];
    // Shifts never decrease among the pieces, nor among the segments. So if the tasks are of one kind,
    // and the first and last have equal shifts, their rows are consecutive.
    w.has_gaps = tile->shifts[tasks - 1] != w.shift || (first_task < s->pieces && first_task + tasks > s->pieces);
    w.lead = w.window_rows % 16 == 0 ? (int)(w.shift & 15) : 0;
    w.start = -PIECE_ROWS;
    w.count = w.places == 0 ? 0 : (w.lead + w.places + w.window_rows - 1) / w.window_rows;
    return w;
}

// Returns the number of the `nth` row of the open window, or -1 if no task has a row there.
DEVICE Index row_at(const Windows* w, int nth) {
    const int place = w->start + nth;
    if (nth >= w->window_rows || place < 0 || place >= w->places) return -1;
    if (!w->has_gaps) return place + w->shift;
    int task = 0;
    for (int left = w->tasks; left > 1; left -= left / 2) {
        if (w->tile->places[task + left / 2] <= place) task += left / 2;
    }
    return place + w->tile->shifts[task];
}

DEVICE int rows_in_window(const Windows* w) { return (int)index_min(w->window_rows, w->places - w->start); }

DEVICE void copy_values(const Windows* w, const RowSource* rows, bool* failed) {
    const int width = (int)w->width.len;
    for (int first = (int)local_id(0); first < rows_in_window(w) * width; first += COPY_BATCH * GROUP) {
        Index sources[COPY_BATCH];
        u64 indices[COPY_BATCH];
        Word values[COPY_BATCH];
        EACH(k, COPY_BATCH) sources[k] = row_at(w, (int)quotient(first + k * GROUP, w->width));
        EACH(k, COPY_BATCH) indices[k] = has_indices(rows) && sources[k] >= 0 ? load_index(rows->gather, sources[k] * rows->index_stride) : 0;
        EACH(k, COPY_BATCH) if (sources[k] >= 0) {
            const int nth = first + k * GROUP;
            values[k] = load_values(rows, sources[k], indices[k], nth - quotient(nth, w->width) * width, failed);
        }
        EACH(k, COPY_BATCH) if (sources[k] >= 0) w->tile->numbers[PADDED(first + k * GROUP)] = number_from(rows->values.dtype, values[k]);
    }
}

DEVICE LOCAL Number* weight_at(const Windows* w, int nth) { return &w->tile->numbers[PADDED(w->window_rows * (int)w->width.len + nth)]; }

DEVICE void copy_weights(const Windows* w, const RowSource* rows) {
    for (int first = (int)local_id(0); first < rows_in_window(w); first += COPY_BATCH * GROUP) {
        Index sources[COPY_BATCH];
        Number weights[COPY_BATCH];
        EACH(k, COPY_BATCH) sources[k] = row_at(w, first + k * GROUP);
        EACH(k, COPY_BATCH) if (sources[k] >= 0) weights[k] = ((GLOBAL const Number*)rows->weights.at)[sources[k]];
        EACH(k, COPY_BATCH) if (sources[k] >= 0) *weight_at(w, first + k * GROUP) = weights[k];
    }
}

// Loads window `nth`, unless it is open already, and sets the rows of `own` that lie in it.
DEVICE void open_window(Windows* w, int nth, const RowSource* rows, Assignment* own, bool* failed) {
    const int start = nth * w->window_rows - w->lead;
    const bool is_open = w->start == start;
    w->start = start;
    local_barrier();
    if (!is_open && rows->values.dtype != ABSENT) copy_values(w, rows, failed);
    if (!is_open && rows->weights.bytes) copy_weights(w, rows);
    local_barrier();
    own->from = start > w->own_place ? start - w->own_place : 0;
    own->to = index_min(own->len, start + w->window_rows - w->own_place);
}

DEVICE LOCAL Number* number_at(const Windows* w, Assignment own, Index row) {
    return &w->tile->numbers[PADDED((u32)((w->own_place - w->start + (int)row) * (int)w->width.len + (int)own.column))];
}

DEVICE RowBatch load_batch(const Windows* w, const RowSource* rows, Assignment own, Index first, Index step, bool* failed) {
    RowBatch batch;
    EACH_ROW(k, row, first, step) {
        batch.values[k] = narrow(NUMBER, rows->values.dtype == ABSENT ? ZERO : *number_at(w, own, row));
        batch.weights[k] = rows->weights.bytes ? *weight_at(w, w->own_place - w->start + (int)row) : ZERO;
    }
    return batch;
}

DEVICE Number value_of(const RowSource* rows, const RowBatch* batch, int k, int lane) { return widen(NUMBER, batch->values[k]); }

DEVICE void put_row(const Windows* w, const RowTarget* target, Assignment own, Index row, const Number* results) {
    *number_at(w, own, row) = results[0];
}

// Stores the rows that were put, if `has_results`.
DEVICE void store_window(const Windows* w, const RowTarget* target, bool has_results) {
    const int width = (int)w->width.len, size = has_results ? rows_in_window(w) * width : 0;
    local_barrier();
    for (int first = (int)local_id(0); first < size; first += COPY_BATCH * GROUP) {
        Index targets[COPY_BATCH];
        EACH(k, COPY_BATCH) targets[k] = row_at(w, (int)quotient(first + k * GROUP, w->width));
        EACH(k, COPY_BATCH) if (targets[k] >= 0) targets[k] = list_get_or_nth(target->rows, targets[k]);
        EACH(k, COPY_BATCH) if (targets[k] >= 0) {
            const int nth = first + k * GROUP;
            const Number result = w->tile->numbers[PADDED(nth)];
            store_row(target->matrix, targets[k] * width + (nth - quotient(nth, w->width) * width), &result);
        }
    }
}

#else

// C has no empty structs.
typedef char Tile;

typedef struct {
    int count;
    Index width;
} Windows;

DEVICE Windows plan_windows(LOCAL Tile* tile, const TaskSchedule* s, Index window_rows, Assignment own) {
    const Windows w = {1, s->items_per_row.len * LANES};
    return w;
}

DEVICE void open_window(Windows* w, int nth, const RowSource* rows, Assignment* own, bool* failed) { own->to = own->len; }

DEVICE RowBatch load_batch(const Windows* w, const RowSource* rows, Assignment own, Index first, Index step, bool* failed) {
    RowBatch batch;
    Index sources[BATCH];
    u64 indices[BATCH];
    // Entries outside the task load its nearest row again. Behind branches, the loads would not overlap.
    EACH(k, BATCH) {
        const Index row = first + k * step;
        sources[k] = own.start + (step < 0 && row < 0 ? 0 : index_min(row, own.to - 1));
        indices[k] = has_indices(rows) ? load_index(rows->gather, sources[k] * rows->index_stride) : 0;
        batch.weights[k] = rows->weights.bytes ? ((GLOBAL const Number*)rows->weights.at)[sources[k]] : ZERO;
    }
    EACH(k, BATCH) if (rows->values.dtype != ABSENT) {
        batch.values[k] = load_values(rows, sources[k], indices[k], own.column, failed);
    }
    return batch;
}

DEVICE Number value_of(const RowSource* rows, const RowBatch* batch, int k, int lane) {
    const int dtype = rows->values.dtype;
    return dtype == ABSENT ? ZERO : number_from(dtype, get_lane(batch->values[k], size_of(dtype), lane));
}

DEVICE void put_row(const Windows* w, const RowTarget* target, Assignment own, Index row, const Number* results) {
    store_row(target->matrix, list_get_or_nth(target->rows, own.start + row) * w->width + own.column, results);
}

DEVICE void store_window(const Windows* w, const RowTarget* target, bool has_results) {}

#endif
