// One step of a reduction by OP along one axis, which is cut into pieces of `piece` rows. The
// kernel writes one partial result for each piece and each column, and the host repeats it until
// one piece is left. A column is one position along the other axes, which the layout `kept` covers.
// Its operands are `values` and `other`.
//
// A group takes one piece of a panel of GROUP / team columns. Each column has a team of work-items,
// whose members take every `team`th row and then combine their results in shared memory.

// Term 0 is the value itself, which needs no second operand.
#define HAS_OTHER(args) (args.term != 0)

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

DEVICE Number read_as(TypedPointer array, int dtype, Word item) { return widen(dtype, cast(array.dtype, dtype, item)); }

ENTRY(reduce) {
    SHARED Partial partials[GROUP];
    const Args a = ARGUMENTS;
    // Work-items are numbered along whichever axis is closer in memory, so that loads coalesce.
    const int id = (int)local_id(0), width = GROUP / a.team, member_stride = a.is_reduced_fastest ? 1 : width;
    const int member = a.is_reduced_fastest ? id % a.team : id / width;
    const Index piece = quotient((Index)group_id(0), a.panels);
    const Index column = ((Index)group_id(0) - piece * a.panels.len) * width + (a.is_reduced_fastest ? id / a.team : id % width);
    const Index end = column < a.kept.size ? index_min(a.len, (piece + 1) * a.piece) : 0;
    const Offsets at = offsets_of(&a.kept, index_min(column, a.kept.size - 1));

    Partial total = {widen(a.dtype, word_of(a.identity[0], a.identity[1])), a.len};
    for (Index first = piece * a.piece + member; first < end; first += BATCH * a.team) {
        Word xs[BATCH], ys[BATCH];
        EACH(k, BATCH) {
            const Index row = index_min(first + k * a.team, end - 1);
            xs[k] = load_item(a.values.at + (at.of[0] + row * a.stride), a.values.dtype);
            if (HAS_OTHER(a)) ys[k] = load_item(a.other.at + (at.of[1] + row * a.other_stride), a.other.dtype);
        }
        EACH(k, BATCH) if (first + k * a.team < end) {
            Partial term = {read_as(a.values, a.dtype, xs[k]), first + k * a.team};
            if (HAS_OTHER(a)) {
                const Number y = read_as(a.other, a.dtype, ys[k]);
                term.value = term_of(a.term, term.value, y, y, y, 0);
            }
            total = combine(total, term);
        }
    }

    // A team combines its results in two rounds of up to 16, which needs only two barriers.
    partials[id] = total;
    local_barrier();
    for (int k = member + 16; member < 16 && k < a.team; k += 16) total = combine(total, partials[id + (k - member) * member_stride]);
    if (member < 16) partials[id] = total;
    local_barrier();
    if (member != 0 || column >= a.kept.size) return;
    for (int k = 1; k < index_min(16, a.team); k++) total = combine(total, partials[id + k * member_stride]);
    const Index out_index = piece * a.kept.size + column;
    store_item(a.out + out_index * size_of(a.dtype), a.dtype, narrow(a.dtype, total.value));
    if (FINDS_POSITION) list_set(a.positions, out_index, total.position);
}
