// Keeps the `len` candidates that come first. It starts with `len` copies of a bound, which only
// candidates that precede it replace. `rows` and `squares` get the result, from element `start` on.
//
// The host defines KEPT, the number of candidates that fit in registers. If it is 0, they are a binary
// heap in the result's own memory, which suits any length.

typedef struct {
    IntList rows;
    GLOBAL Real* squares;
    Index start, len;
    // Last first. The entries from `len` on precede every candidate, so they never move.
    Candidate kept[KEPT ? KEPT : 1];
} Nearest;

// `?:` on whole structs may select between their addresses, which would keep both in memory.
DEVICE Candidate either(bool is_first, Candidate first, Candidate second) {
    const Candidate chosen = {is_first ? first.squared : second.squared, is_first ? first.row : second.row};
    return chosen;
}

DEVICE Candidate last_kept(const Nearest* nearest) { return nearest->kept[0]; }

DEVICE void store_candidate(const Nearest* nearest, Index nth, Candidate candidate) {
    list_set(nearest->rows, nearest->start + nth, candidate.row);
    if (nearest->squares) nearest->squares[nearest->start + nth] = candidate.squared;
}

#if KEPT

DEVICE void start_keeping(Nearest* nearest, Candidate bound) {
    const Candidate first = {-1, 0};
    EACH(nth, KEPT) nearest->kept[nth] = either(nth < nearest->len, bound, first);
}

// Replaces the last candidate with one that precedes it.
DEVICE void keep(Nearest* nearest, Candidate candidate) {
    bool is_moving = true;
    EACH(nth, KEPT) {
        const Candidate next = nearest->kept[nth + 1 < KEPT ? nth + 1 : nth];
        const bool moves_on = nth + 1 < KEPT && precedes(candidate, next);
        if (is_moving) nearest->kept[nth] = either(moves_on, next, candidate);
        is_moving = moves_on;
    }
}

DEVICE void store_in_order(Nearest* nearest) {
    EACH(nth, KEPT) if (nth < nearest->len) store_candidate(nearest, nearest->len - 1 - nth, nearest->kept[nth]);
}

#else

DEVICE Candidate load_candidate(const Nearest* nearest, Index nth) {
    const Candidate candidate = {nearest->squares[nearest->start + nth], (u32)list_get(nearest->rows, nearest->start + nth)};
    return candidate;
}

DEVICE void start_keeping(Nearest* nearest, Candidate bound) {
    for (Index nth = 0; nth < nearest->len; nth++) store_candidate(nearest, nth, bound);
    nearest->kept[0] = bound;
}

// Replaces the root of the heap, and sifts it down.
DEVICE void keep(Nearest* nearest, Candidate candidate) {
    Index hole = 0;
    nearest->kept[0] = candidate;
    while (hole < nearest->len / 2) {
        const Index left = 2 * hole + 1, right = index_min(left + 1, nearest->len - 1);
        const Candidate on_left = load_candidate(nearest, left), on_right = load_candidate(nearest, right);
        const bool is_right_later = precedes(on_left, on_right);
        const Candidate later = either(is_right_later, on_right, on_left);
        if (!precedes(candidate, later)) break;
        if (hole == 0) nearest->kept[0] = later;
        store_candidate(nearest, hole, later);
        hole = is_right_later ? right : left;
    }
    store_candidate(nearest, hole, candidate);
}

DEVICE void store_in_order(Nearest* nearest) {
    while (--nearest->len > 0) {
        const Candidate displaced = load_candidate(nearest, nearest->len);
        store_candidate(nearest, nearest->len, last_kept(nearest));
        keep(nearest, displaced);
    }
}

#endif
