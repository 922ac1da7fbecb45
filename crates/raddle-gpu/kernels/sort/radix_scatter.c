// The last step of a pass of the radix sort (see radix_pass.h): moves each key to its place for this
// pass's digit. If CARRIES_ORDER, the key's original position moves with it, through `orders`.
//
// The group works through its span a tile at a time. Each warp ranks consecutive keys, 32 at a
// time, against its own counter for each digit. A prefix sum of the counters then gives each key's
// rank in the tile. The tile is put in that order in shared memory, so that the stores coalesce.
//
// If `is_scanned`, radix_scan.c has summed `counts`. Otherwise each group sums those of its row.

ARGS

#define WARPS (GROUP / WARP)
// The number of consecutive digits whose output positions one work-item tracks.
#define OWNED (DIGITS / GROUP)

// How many lanes of the warp have this lane's digit: before this lane, and in all.
typedef struct {
    u32 before, all;
} Peers;

// `find_peers` includes a `warp_barrier`, and needs another before it is called again.
#if HAS_WARPS

#define warp_barrier __syncwarp
#define EACH_ROUND EACH

DEVICE Peers find_peers(u32 digit, LOCAL u8* digits) {
    const u32 lanes = matching_lanes(digit, 8), below = (1u << (int)local_id(0) % WARP) - 1;
    const Peers peers = {(u32)popcount(lanes & below), (u32)popcount(lanes)};
    warp_barrier();
    return peers;
}

#else

// Here a warp is just 32 adjacent work-items. Unrolled barriers would be slow to compile.
#define warp_barrier local_barrier
#define EACH_ROUND(name, count) for (int name = 0; name < (count); name++)

DEVICE Peers find_peers(u32 digit, LOCAL u8* digits) {
    const int id = (int)local_id(0), lane = id % WARP;
    digits[id] = (u8)digit;
    warp_barrier();
    Peers peers = {0, 0};
    for (int other = 0; other < WARP; other++) {
        const bool is_peer = digits[id - lane + other] == digit;
        peers.before += is_peer && other < lane;
        peers.all += is_peer;
    }
    return peers;
}

#endif

// Sets `next` to where the span's first key with each of this work-item's digits goes in the row.
DEVICE void find_starts(const Args* a, Span span, LOCAL COUNT* next, LOCAL COUNT* scratch) {
    const Index spans = a->pass.spans.len;
    COUNT sum = 0;
    EACH(k, OWNED) {
        const int digit = (int)local_id(0) * OWNED + k;
        GLOBAL const COUNT* const counts = (GLOBAL const COUNT*)a->counts + span.row * spans * DIGITS + digit;
        COUNT place = sum;
        if (a->is_scanned) {
            place += counts[span.number * DIGITS];
            sum += ((GLOBAL const COUNT*)a->totals)[span.row * DIGITS + digit];
        } else {
            for (int other = 0; other < (int)spans; other++) {
                const COUNT count = counts[other * DIGITS];
                place += other < span.number ? count : 0;
                sum += count;
            }
        }
        next[k] = place;
    }
    const COUNT before = group_sum(sum, scratch).before;
    EACH(k, OWNED) next[k] += before;
}

// Turns each warp's count of each digit into the rank in the tile of its first such key. `shifts`
// gets what to add to a rank to get a position in the row, and `next` moves past the tile.
DEVICE void sum_counters(LOCAL u16* counters, LOCAL COUNT* shifts, LOCAL COUNT* next, LOCAL COUNT* scratch) {
    const int first_digit = (int)local_id(0) * OWNED;
    u32 sum = 0;
    EACH(k, OWNED) EACH(warp, WARPS) sum += counters[warp * DIGITS + first_digit + k];
    u32 rank = (u32)group_sum(sum, scratch).before;
    EACH(k, OWNED) {
        const COUNT shift = next[k] - rank;
        EACH(warp, WARPS) {
            const u32 count = counters[warp * DIGITS + first_digit + k];
            counters[warp * DIGITS + first_digit + k] = (u16)rank;
            rank += count;
        }
        shifts[first_digit + k] = shift;
        next[k] = shift + rank;
    }
}

// An argsort with 64-bit indices would spill registers at half occupancy, so it runs at a quarter.
ENTRY_FITTING(radix_scatter, SPECIALIZED && !INDEX_IS_32_BIT && CARRIES_ORDER ? 512 : 1024) {
    SHARED Stored tile[TILE];
    SHARED COUNT tile_positions[CARRIES_ORDER ? TILE : 1];
    SHARED u16 counters[WARPS * DIGITS];
    SHARED COUNT shifts[DIGITS], next_places[DIGITS];
    SHARED COUNT scratch[SUM_SCRATCH];
    SHARED u8 digits[HAS_WARPS ? 1 : GROUP];
    const Args a = ARGUMENTS;
    const Turn turn = turn_of(&a.pass);
    if (!turn.runs) return;
    const int id = (int)local_id(0), lane = id % WARP, own = (id - lane) * KEYS + lane;
    const KeyMap map = key_map(a.pass.key_order);
    const Span span = own_span(&a.pass);
    LOCAL u16* const own_counters = counters + id / WARP * DIGITS;
    LOCAL COUNT* const next = next_places + id * OWNED;
    find_starts(&a, span, next, scratch);

    for (Index first = span.start; first < span.end; first += TILE) {
        const int count = (int)index_min(TILE, span.end - first), remaining = count - own;
        GLOBAL const Stored* const elements = keys_to_read(&a.pass, turn) + span.row_start + first + own;
        Key keys[KEYS];
        // At first, a rank is among the warp's keys with that digit, and has the digit in its upper
        // half. That saves a register for each key.
        u32 ranks[KEYS];
        // A partial tile is padded with the highest key, which ranks last.
        EACH(k, KEYS) keys[k] = k * WARP < remaining ? elements[k * WARP] : element_of(map, map.all);
        EACH(k, DIGITS / WARP) own_counters[k * WARP + lane] = 0;
        EACH_ROUND(k, KEYS) {
            keys[k] = key_of(map, keys[k]);
            const u32 digit = digit_of(&a.pass, keys[k]);
            const Peers peers = find_peers(digit, digits);
            const u32 earlier = own_counters[digit];
            ranks[k] = (digit << 16) + earlier + peers.before;
            warp_barrier();
            if (peers.before == 0) own_counters[digit] = (u16)(earlier + peers.all);
        }
        local_barrier();
        sum_counters(counters, shifts, next, scratch);
        local_barrier();

        EACH(k, KEYS) {
            ranks[k] = (ranks[k] & 0xffff) + own_counters[ranks[k] >> 16];
            tile[ranks[k]] = (Stored)keys[k];
        }
#if CARRIES_ORDER
        GLOBAL const COUNT* const order = (GLOBAL const COUNT*)(turn.to ? a.orders[0] : a.orders[1]) + span.row_start + first + own;
        COUNT positions[KEYS];
        EACH(k, KEYS) positions[k] = !turn.is_first && k * WARP < remaining ? order[k * WARP] : (COUNT)(first + own + k * WARP);
        EACH(k, KEYS) tile_positions[ranks[k]] = positions[k];
#endif
        local_barrier();

        GLOBAL Stored* const sorted = (GLOBAL Stored*)(turn.to ? a.pass.buffers[1] : a.pass.buffers[0]) + span.row_start;
        _Pragma("unroll 4") for (int rank = id; rank < count; rank += GROUP) {
            const Key key = tile[rank];
            const COUNT place = shifts[digit_of(&a.pass, key)] + rank;
            // A place is outside the row only if the input has changed since it was counted.
            if (place < (COUNT)a.pass.len) {
                if (a.writes_keys || !turn.is_last) sorted[place] = element_of(map, key);
#if CARRIES_ORDER
                const IntList sorted_order = {turn.to ? a.orders[1] : a.orders[0], turn.is_last ? a.order_bytes : (Index)sizeof(COUNT)};
                list_set(sorted_order, span.row_start + (Index)place, tile_positions[rank]);
#endif
            }
        }
    }
}
