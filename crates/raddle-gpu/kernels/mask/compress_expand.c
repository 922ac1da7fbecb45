// Moves the rows that a packed mask keeps between `base` and `packed`, or lists their offsets.
// Each tile of the mask has `parts` groups, which first list its set bits in shared memory, so
// that no work-item idles on an unset one. The walk `row` has `base` and `packed`.

enum { LIST, COMPRESS, EXPAND };

ARGS

ENTRY(compress_expand) {
    SHARED u16 kept[32 * GROUP];
    SHARED u32 scratch[SUM_SCRATCH];
    const Args a = ARGUMENTS;
    const int id = (int)local_id(0);
    const Index tile = quotient((Index)group_id(0), a.parts), part = (Index)group_id(0) - tile * a.parts.len;

    u32 bits = ((GLOBAL const u32*)a.words)[tile * GROUP + id];
    const Sums sums = group_sum(popcount(bits), scratch);
    for (u32 place = sums.before; bits != 0; bits &= bits - 1) {
        kept[place++] = 32 * id + popcount(~bits & (bits - 1));
    }
    local_barrier();

    const Index first = (Index)((GLOBAL const i64*)a.starts)[tile], size = sums.total * a.width.len;
    for (Index start = part * ITEMS * GROUP + id; start < size; start += a.parts.len * ITEMS * GROUP) {
        Word words[ITEMS];
        Index places[ITEMS];
        EACH(item, ITEMS) {
            const Index n = least(start + item * GROUP, size - 1);
            const Index nth = a.row.rank ? quotient(n, a.width) : n;
            const Offsets column = locate(&a.row, n - nth * a.width.len);
            const Index in_base = locate(&a.mask, tile * 32 * GROUP + kept[nth]).of[0] + column.of[0];
            const Index in_packed = (first + nth) * a.packed_stride + column.of[1];
            places[item] = a.job == EXPAND ? in_base : in_packed;
            if (a.job == LIST) words[item] = word_of(in_base, 0);
            else words[item] = load_word(a.job == EXPAND ? a.packed + in_packed : a.base + in_base, a.bytes);
        }
        EACH(item, ITEMS) if (start + item * GROUP < size) {
            store_word((a.job == EXPAND ? a.base : a.packed) + places[item], a.bytes, words[item]);
        }
    }
}
