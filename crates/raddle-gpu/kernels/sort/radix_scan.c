// The middle step of a pass of the radix sort, for rows of many spans. It replaces each of the
// `counts` from radix_count.c with the number of keys with that digit in the row's earlier spans,
// and writes each digit's count in the whole row to `totals`.
//
// A group takes COLUMNS adjacent digits of one row, which fill a sector of memory. Each work-item
// sums one digit over `part_len` consecutive spans.

ARGS

#define PARTS (GROUP / COLUMNS)
#define LOADS 8

ENTRY(radix_scan) {
    SHARED COUNT part_sums[GROUP];
    const Args a = ARGUMENTS;
    if (!(plan_of(&a.choice).passes >> a.choice.number & 1)) return;
    const int id = (int)local_id(0), part = id / COLUMNS, column = id % COLUMNS, spans = (int)a.spans;
    const Index row = (Index)group_id(0) / (DIGITS / COLUMNS);
    const int digit = (int)group_id(0) % (DIGITS / COLUMNS) * COLUMNS + column;
    GLOBAL COUNT* const counts = (GLOBAL COUNT*)a.counts + row * spans * DIGITS + digit;
    const int start = part * (int)a.part_len, end = min(start + (int)a.part_len, spans);

    COUNT sum = 0, loaded[LOADS];
    for (int span = start; span < end; span += LOADS) {
        EACH(k, LOADS) loaded[k] = span + k < end ? counts[(span + k) * DIGITS] : 0;
        EACH(k, LOADS) sum += loaded[k];
    }
    part_sums[id] = sum;
    local_barrier();
    sum = 0;
    for (int earlier = 0; earlier < part; earlier++) sum += part_sums[earlier * COLUMNS + column];
    for (int span = start; span < end; span += LOADS) {
        EACH(k, LOADS) loaded[k] = span + k < end ? counts[(span + k) * DIGITS] : 0;
        EACH(k, LOADS) if (span + k < end) {
            counts[(span + k) * DIGITS] = sum;
            sum += loaded[k];
        }
    }
    if (part == PARTS - 1) ((GLOBAL COUNT*)a.totals)[row * DIGITS + digit] = sum;
}
