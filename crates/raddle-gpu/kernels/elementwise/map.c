// Copies, casts, fills and elementwise functions. The walk has `out`, then the ARITY inputs.
// A work-item takes LANES neighbours at a time from each input that is not broadcast along them.
// With MASKED, only the elements that the first input selects are stored.

// An array, or a single item if `lanes` is 0.
typedef struct {
    Typed array;
    Index lanes;
    u64 item[2];
} Input;

ARGS

DEVICE bool is_true(int dtype, Word item) { return (u8)cast(dtype, BOOL, item).x != 0; }

DEVICE Word compute(const Args* a, const Word* x) {
    const int dtype = a->dtype, last = a->inputs[ARITY - 1].array.dtype;
#ifdef OP
    Number n[ARITY];
    EACH(k, ARITY) n[k] = widen(dtype, cast(a->inputs[k].array.dtype, dtype, x[k]));
#if ARITY == 1
#define RESULT (OP(n[0]))
#elif ARITY == 2
#define RESULT (OP(n[0], n[1]))
#else
#define RESULT (OP(n[0], n[1], n[2]))
#endif
#if GIVES_BOOL
    return cast(BOOL, a->out.dtype, word_of(RESULT, 0));
#else
    return cast(dtype, a->out.dtype, narrow(dtype, RESULT));
#endif
#elif ARITY == 3
    const bool is_yes = is_true(a->inputs[0].array.dtype, x[0]);
    const Word yes = cast(a->inputs[1].array.dtype, dtype, x[1]), no = cast(last, dtype, x[2]);
    return cast(dtype, a->out.dtype, word_of(is_yes ? yes.x : no.x, is_yes ? yes.y : no.y));
#else
    return cast(last, a->out.dtype, x[0]);
#endif
}

ENTRY(map) {
    const Args a = ARGUMENTS;
    Word loaded[ITEMS][ARITY];
    Index places[ITEMS];
    EACH(item, ITEMS) if (element(item) < a.walk.size) {
        const Offsets at = locate(&a.walk, element(item));
        places[item] = at.of[0];
        EACH(k, ARITY) {
            const Input in = a.inputs[k];
            if (in.lanes == 0) loaded[item][k] = word_of(in.item[0], in.item[1]);
            else loaded[item][k] = load_lanes(in.array.at + at.of[k + 1], in.array.dtype, in.lanes);
        }
    }
    EACH(item, ITEMS) if (element(item) < a.walk.size) {
        Word results = word_of(0, 0);
        EACH(lane, LANES) {
            Word x[ARITY];
            EACH(k, ARITY) {
                const Input in = a.inputs[k];
                x[k] = get_lane(loaded[item][k], size_of(in.array.dtype), in.lanes > 1 ? lane : 0);
            }
            if (!MASKED) {
                results = set_lane(results, size_of(a.out.dtype), lane, compute(&a, x));
            } else if (is_true(a.inputs[0].array.dtype, x[0])) {
                store_lanes(a.out.at + places[item] + lane * size_of(a.out.dtype), a.out.dtype, 1, compute(&a, x));
            }
        }
        if (!MASKED) store_lanes(a.out.at + places[item], a.out.dtype, LANES, results);
    }
}
