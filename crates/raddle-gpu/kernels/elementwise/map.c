// Computes one element of `out` from the corresponding elements of ARITY inputs. If OP is defined,
// it is applied in `dtype`. Otherwise one input is cast and copied, and three inputs are a `where`.
//
// The operands of `layout` are `out` and then the inputs. Each work-item takes ITEMS words of LANES
// adjacent elements. If MASKED, an element is stored only where the first input is true.

// `lanes` is the number of elements in each load: LANES, or 1 if the array is broadcast along the
// fastest axis, or 0 if the input is the scalar in `item`.
typedef struct {
    TypedPointer array;
    Index lanes;
    u64 item[2];
} MapInput;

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
    Index out_offsets[ITEMS];
    EACH(item, ITEMS) if (element_index(item) < a.layout.size) {
        const Offsets at = offsets_of(&a.layout, element_index(item));
        out_offsets[item] = at.of[0];
        EACH(k, ARITY) {
            const MapInput in = a.inputs[k];
            if (in.lanes == 0) loaded[item][k] = word_of(in.item[0], in.item[1]);
            else loaded[item][k] = load_lanes(in.array.at + at.of[k + 1], in.array.dtype, in.lanes);
        }
    }
    EACH(item, ITEMS) if (element_index(item) < a.layout.size) {
        Word results = word_of(0, 0);
        EACH(lane, LANES) {
            Word x[ARITY];
            EACH(k, ARITY) {
                const MapInput in = a.inputs[k];
                x[k] = get_lane(loaded[item][k], size_of(in.array.dtype), in.lanes > 1 ? lane : 0);
            }
            if (!MASKED) {
                results = set_lane(results, size_of(a.out.dtype), lane, compute(&a, x));
            } else if (is_true(a.inputs[0].array.dtype, x[0])) {
                store_lanes(a.out.at + out_offsets[item] + lane * size_of(a.out.dtype), a.out.dtype, 1, compute(&a, x));
            }
        }
        if (!MASKED) store_lanes(a.out.at + out_offsets[item], a.out.dtype, LANES, results);
    }
}
