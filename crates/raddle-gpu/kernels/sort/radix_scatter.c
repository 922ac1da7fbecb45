// The last step of a pass of the radix sort (see radix_pass.h): moves each key to its place for this
// pass's digit. A key may carry its entry of `payload`, or else its original position.
//
// A group takes one tile, so the groups that run together write next to one another, and the cache
// joins their partial sectors. Each warp ranks consecutive keys, 32 at a time, against its own
// counter for each digit. A prefix sum of the counters then gives each key's rank in the tile. The
// tile is put in that order in shared memory, so that the stores coalesce.
//
// If `is_scanned`, radix_scan.c has summed `counts`. Otherwise each group sums those of its row.

ARGS

#define WARPS (GROUP / WARP)
// The number of consecutive digits whose output positions one work-item finds.
#define OWNED (DIGITS / GROUP)
#define NOWHERE (~(COUNT)0)
// A work-item reads this many ranks of the sorted tile before it stores any. They are GROUP apart.
#define STORES (KEYS % 8 == 0 ? 8 : KEYS % 6 == 0 ? 6 : KEYS % 5 == 0 ? 5 : 2)
#define EACH_BATCH(first) _Pragma("unroll 1") for (int first = (int)local_id(0); first < TILE; first += STORES * GROUP)

// How many lanes of the warp have this lane's digit: before this lane, and in all.
typedef struct {
    u32 before, all;
} Peers;

// `find_peers` includes a `warp_barrier`, and needs another before it is called again.
#if HAS_WARPS

#define warp_barrier __syncwarp
#define EACH_ROUND EACH

// `matching_lanes` in two fewer instructions for each bit. In kernels that call functions, as general
// ones do, the ptxas of CUDA 13.0 can fail to allocate this form's predicate registers.
DEVICE u32 matching_digits(u32 digit) {
    if (!SPECIALIZED) return matching_lanes(digit, 8);
    u32 matching = ALL_LANES;
    EACH(bit, 8) {
        u32 agreeing;
        asm volatile("{\n.reg .pred is_set;\nsetp.ne.u32 is_set, %1, 0;\nvote.sync.ballot.b32 %0, is_set, 0xffffffff;\n@!is_set not.b32 %0, %0;\n}"
                     : "=r"(agreeing) : "r"(digit & 1u << bit));
        matching &= agreeing;
    }
    return matching;
}

DEVICE Peers find_peers(u32 digit, LOCAL u8* digits) {
    const u32 lanes = matching_digits(digit), below = (1u << (int)local_id(0) % WARP) - 1;
    const Peers peers = {(u32)popcount(lanes & below), (u32)popcount(lanes)};
    warp_barrier();
    return peers;
}

DEVICE void prefetch_sector(const char* at) { asm volatile("prefetch.global.L2 [%0];" : : "l"(at)); }

// Returns `x`, but hides that from the compiler, which would otherwise hold more values in registers.
DEVICE u32 opaque(u32 x) {
    asm volatile("" : "+r"(x));
    return x;
}

#else

#define opaque(x) (x)
#define prefetch_sector(at) (void)(at)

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

// How many keys have a digit: in the row, in its earlier spans, and in the span's earlier tiles.
typedef struct {
    COUNT in_row, in_spans, in_tiles;
} DigitCounts;

DEVICE DigitCounts load_counts(const Args* a, Index row, Index tile, int digit) {
    const Index spans = a->pass.spans.len, span = quotient(tile, a->pass.span_tiles);
    GLOBAL const COUNT* const counts = (GLOBAL const COUNT*)a->counts + row * spans * DIGITS + digit;
    DigitCounts found = {0, 0, 0};
    if (tile > span * a->pass.span_tiles.len) found.in_tiles = ((GLOBAL const u16*)a->tile_counts)[(row * a->pass.tiles.len + tile) * DIGITS + digit];
    if (a->is_scanned) {
        found.in_spans = counts[span * DIGITS];
        found.in_row = ((GLOBAL const COUNT*)a->totals)[row * DIGITS + digit];
    } else {
        for (int other = 0; other < (int)spans; other++) {
            const COUNT count = counts[other * DIGITS];
            found.in_spans += other < span ? count : 0;
            found.in_row += count;
        }
    }
    return found;
}

// Sets `starts` to where the tile's first key with each of this work-item's digits goes in the row.
// The call is also a barrier.
DEVICE void find_starts(const DigitCounts* counts, COUNT* starts, LOCAL COUNT* scratch) {
    COUNT sum = 0;
    EACH(k, OWNED) sum += counts[k].in_row;
    COUNT before = group_sum(sum, scratch).before;
    EACH(k, OWNED) {
        starts[k] = before + counts[k].in_spans + counts[k].in_tiles;
        before += counts[k].in_row;
    }
}

// Turns each warp's count of each digit into the rank in the tile of its first such key. `shifts`
// gets what to add to a rank to get a position in the row.
DEVICE void sum_counters(LOCAL u16* counters, LOCAL COUNT* shifts, const COUNT* starts, LOCAL COUNT* scratch) {
    const int first_digit = (int)local_id(0) * OWNED;
    u32 sum = 0;
    EACH(k, OWNED) EACH(warp, WARPS) sum += counters[warp * DIGITS + first_digit + k];
    u32 rank = (u32)group_sum(sum, scratch).before;
    EACH(k, OWNED) {
        shifts[first_digit + k] = starts[k] - rank;
        EACH(warp, WARPS) {
            const u32 count = counters[warp * DIGITS + first_digit + k];
            counters[warp * DIGITS + first_digit + k] = (u16)rank;
            rank += count;
        }
    }
}

// A group's shared memory.
typedef struct {
    union {
        Stored keys[TILE];
        Carried carried[CARRIED_BYTES ? TILE : 1];
    } sorted;
    COUNT shifts[DIGITS], scratch[2][SUM_SCRATCH];
    u16 counters[WARPS * DIGITS];
    u8 sorted_digits[CARRIED_BYTES ? TILE : 1], round_digits[HAS_WARPS ? 1 : GROUP];
} Tile;

// Returns where the key of this rank goes in the row, or NOWHERE if it is padding.
DEVICE COUNT place_of(LOCAL const Tile* tile, int count, int rank, u32 digit) {
    const COUNT place = tile->shifts[digit] + rank;
    return rank < count ? place : NOWHERE;
}

// Stores the first `count` keys of the sorted tile, and notes their digits. The callers pass constants
// for `is_last` and `is_narrow`, so that each case gets a loop of its own.
DEVICE void store_keys(const Args* a, int to, bool is_last, bool is_narrow, Index row_start, int count, LOCAL Tile* tile) {
    const KeyMap map = key_map(a->pass.key_order);
    GLOBAL char* const buffer = to ? a->pass.buffers[1] : a->pass.buffers[0];
    const Key high_half = is_last && is_narrow ? key_of(map, ((GLOBAL const Stored*)a->pass.input)[row_start]) & ~(Key)~0u : 0;
    EACH_BATCH(first) {
        Key keys[STORES];
        COUNT places[STORES];
        EACH(k, STORES) keys[k] = tile->sorted.keys[first + k * GROUP];
        EACH(k, STORES) places[k] = place_of(tile, count, first + k * GROUP, digit_of(&a->pass, keys[k]));
        if (CARRIED_BYTES) EACH(k, STORES) tile->sorted_digits[first + k * GROUP] = (u8)digit_of(&a->pass, keys[k]);
        // A key's place is also outside the row if the input has changed since it was counted.
        EACH(k, STORES) if (places[k] < (COUNT)a->pass.len) {
            const Index place = row_start + (Index)places[k];
            if (!is_last && is_narrow) ((GLOBAL u32*)buffer)[place] = (u32)keys[k];
            else if (!is_last) ((GLOBAL Stored*)buffer)[place] = (Stored)keys[k];
            else if (a->writes_keys) ((GLOBAL Stored*)buffer)[place] = element_of(map, keys[k] | high_half);
        }
    }
}

// Stores what the first `count` keys of the sorted tile carry, in `bytes` bytes each.
DEVICE void store_carried(const Args* a, GLOBAL char* order, int bytes, Index row_start, int count, LOCAL const Tile* tile) {
    EACH_BATCH(first) {
        Carried carried[STORES];
        COUNT places[STORES];
        EACH(k, STORES) carried[k] = tile->sorted.carried[first + k * GROUP];
        EACH(k, STORES) places[k] = place_of(tile, count, first + k * GROUP, tile->sorted_digits[first + k * GROUP]);
        EACH(k, STORES) if (places[k] < (COUNT)a->pass.len) {
            const Index place = row_start + (Index)places[k];
            if (bytes == 4) ((GLOBAL u32*)order)[place] = (u32)carried[k];
            else ((GLOBAL u64*)order)[place] = (u64)carried[k];
        }
    }
}

// Two tiles share the sector at which a digit's keys start. The cache needs the rest of a partly
// written sector from memory, and the stores would wait for that. Keys that carry nothing have
// too few such sectors to gain from this.
DEVICE void prefetch_start(const Args* a, Turn turn, Index place) {
    GLOBAL const char* const keys = turn.to ? a->pass.buffers[1] : a->pass.buffers[0];
    if (!turn.is_last || a->writes_keys) prefetch_sector(keys + place * (turn.is_narrow && !turn.is_last ? 4 : KEY_BYTES));
    prefetch_sector((turn.to ? a->orders[1] : a->orders[0]) + place * (turn.is_last ? a->order_bytes : CARRIED_BYTES));
}

// A rank has 16 bits, so two share a register.
DEVICE u32 get_rank(const u32* ranks, int k) { return ranks[k / 2] >> k % 2 * 16 & 0xffff; }

// The place in the tile of this work-item's first key. Its others follow at steps of WARP.
DEVICE int first_own_key(void) {
    const int id = (int)opaque((u32)local_id(0)), lane = id % WARP;
    return (id - lane) * KEYS + lane;
}

DEVICE void load_carried(const Args* a, Turn turn, Index row_start, Index nth_tile, int count, Carried* carried) {
    const int own = first_own_key(), remaining = turn.is_first && !a->has_payload ? 0 : count - own;
    const Index first = nth_tile * TILE + own;
    GLOBAL const char* const list = turn.is_first ? a->payload : turn.to ? a->orders[0] : a->orders[1];
    GLOBAL const Carried* const source = (GLOBAL const Carried*)list + (row_start + first);
    EACH(k, KEYS) carried[k] = k * WARP < remaining ? source[k * WARP] : (Carried)(first + k * WARP);
}

DEVICE void scatter_tile(const Args* a, Turn turn, Index number, LOCAL Tile* tile) {
    const int id = (int)opaque((u32)local_id(0)), lane = id % WARP, own = first_own_key();
    const Index row = quotient(number, a->pass.tiles), row_start = row * a->pass.len;
    const Index nth_tile = number - row * a->pass.tiles.len, first = nth_tile * TILE + own;
    const int count = (int)index_min(TILE, a->pass.len - nth_tile * TILE), remaining = count - own;
    LOCAL u16* const own_counters = tile->counters + id / WARP * DIGITS;

    DigitCounts counts[OWNED];
    EACH(k, OWNED) counts[k] = load_counts(a, row, nth_tile, id * OWNED + k);
    // A partial tile is padded with the highest key, which ranks last.
    Key keys[KEYS];
    load_keys(&a->pass, turn, row_start + first, WARP, remaining, false, keys);
    EACH(k, DIGITS / WARP) own_counters[k * WARP + lane] = 0;
    COUNT starts[OWNED];
    find_starts(counts, starts, tile->scratch[0]);
    if (CARRIED_BYTES) EACH(k, OWNED) if (starts[k] < (COUNT)a->pass.len) prefetch_start(a, turn, row_start + (Index)starts[k]);

    // At first, a rank is among the warp's keys with that digit.
    u32 ranks[KEYS / 2];
    EACH(k, KEYS / 2) ranks[k] = 0;
    EACH_ROUND(k, KEYS) {
        const u32 digit = digit_of(&a->pass, keys[k]);
        const Peers peers = find_peers(digit, tile->round_digits);
        const u32 earlier = own_counters[digit];
        ranks[k / 2] += (earlier + peers.before) << k % 2 * 16;
        if (k % 2) ranks[k / 2] = opaque(ranks[k / 2]);
        warp_barrier();
        if (peers.before == 0) own_counters[digit] = (u16)(earlier + peers.all);
    }
    local_barrier();
    sum_counters(tile->counters, tile->shifts, starts, tile->scratch[1]);
    local_barrier();

    // The compiler must compute the digits again, and not keep each in a register.
    RadixPass pass = a->pass;
    pass.digit_bits = opaque((u32)pass.digit_bits);
    EACH(k, KEYS) ranks[k / 2] += (u32)own_counters[digit_of(&pass, keys[k])] << k % 2 * 16;
    EACH(k, KEYS / 2) ranks[k] = opaque(ranks[k]);
    EACH(k, KEYS) tile->sorted.keys[get_rank(ranks, k)] = (Stored)keys[k];
    local_barrier();
#if CARRIED_BYTES
    Carried carried[KEYS];
    load_carried(a, turn, row_start, nth_tile, count, carried);
#endif
    if (turn.is_last) store_keys(a, 0, true, turn.is_narrow, row_start, count, tile);
    else if (turn.is_narrow) store_keys(a, turn.to, false, true, row_start, count, tile);
    else store_keys(a, turn.to, false, false, row_start, count, tile);

#if CARRIED_BYTES
    local_barrier();
    EACH(k, KEYS / 2) ranks[k] = opaque(ranks[k]);
    EACH(k, KEYS) tile->sorted.carried[get_rank(ranks, k)] = carried[k];
    local_barrier();
    if (turn.is_last && a->order_bytes > CARRIED_BYTES) store_carried(a, a->orders[0], 8, row_start, count, tile);
    else store_carried(a, turn.to ? a->orders[1] : a->orders[0], CARRIED_BYTES, row_start, count, tile);
#endif
}

// Low occupancy: large tiles have few partly written sectors, and with few groups at work, the cache
// holds those sectors until the next tile completes them. Both matter more than hiding latency.
ENTRY_FITTING(radix_scatter, 512) {
    SHARED Tile tile;
    const Args a = ARGUMENTS;
    const Turn turn = turn_of(&a.pass);
    if (!turn.runs) return;
    for (Index number = (Index)group_id(0); number < a.tile_count; number += (Index)num_groups(0)) {
        scatter_tile(&a, turn, number, &tile);
        // Only a kernel that needs the loop pays its registers.
        if (!a.takes_many_tiles) break;
    }
}
