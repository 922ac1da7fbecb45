// One step of a reduction by OP. A group takes a piece of the reduced axis for some of the kept
// elements, `team` work-items to each. The walk `kept` has `values` and `other`.

// Term 0 is the value itself, which needs no second operand.
#define HAS_OTHER(args) (args.term != 0)

ARGS

typedef struct {
    Number value;
    Index position;
} Result;

DEVICE Result join(Result a, Result b) {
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

DEVICE Number read(Typed array, int dtype, Word item) { return widen(dtype, cast(array.dtype, dtype, item)); }

ENTRY(reduce) {
    SHARED Result results[GROUP];
    const Args a = ARGUMENTS;
    // Neighbouring work-items read neighbours, whichever way those lie.
    const int id = (int)local_id(0), width = GROUP / a.team, apart = a.is_along ? 1 : width;
    const int member = a.is_along ? id % a.team : id / width;
    const Index piece = quotient((Index)group_id(0), a.panels);
    const Index column = ((Index)group_id(0) - piece * a.panels.len) * width + (a.is_along ? id / a.team : id % width);
    const Index end = column < a.kept.size ? least(a.len, (piece + 1) * a.piece) : 0;
    const Offsets at = locate(&a.kept, least(column, a.kept.size - 1));

    Result total = {widen(a.dtype, word_of(a.identity[0], a.identity[1])), a.len};
    for (Index first = piece * a.piece + member; first < end; first += BATCH * a.team) {
        Word xs[BATCH], ys[BATCH];
        EACH(k, BATCH) {
            const Index row = least(first + k * a.team, end - 1);
            xs[k] = load_item(a.values.at + (at.of[0] + row * a.stride), a.values.dtype);
            if (HAS_OTHER(a)) ys[k] = load_item(a.other.at + (at.of[1] + row * a.other_stride), a.other.dtype);
        }
        EACH(k, BATCH) if (first + k * a.team < end) {
            Result term = {read(a.values, a.dtype, xs[k]), first + k * a.team};
            if (HAS_OTHER(a)) {
                const Number y = read(a.other, a.dtype, ys[k]);
                term.value = term_of(a.term, term.value, y, y, y, 0);
            }
            total = join(total, term);
        }
    }

    // Two rounds of up to 16 results each need only two barriers.
    results[id] = total;
    local_barrier();
    for (int k = member + 16; member < 16 && k < a.team; k += 16) total = join(total, results[id + (k - member) * apart]);
    if (member < 16) results[id] = total;
    local_barrier();
    if (member != 0 || column >= a.kept.size) return;
    for (int k = 1; k < least(16, a.team); k++) total = join(total, results[id + k * apart]);
    const Index place = piece * a.kept.size + column;
    store_item(a.out + place * size_of(a.dtype), a.dtype, narrow(a.dtype, total.value));
    if (FINDS_POSITION) list_set(a.positions, place, total.position);
}
