// Evaluates a term of a reduction. The launch generates TERM_CASES from raddle_core's table of terms.

DEVICE Number term_of(int term, Number x, Number a, Number b, Number weight, Index position) {
    switch (term) {
        TERM_CASES
        default: return x;
    }
}
