// Finds the lanes of a warp that hold equal numbers.

#define WARP 32

#if HAS_WARPS

#define ALL_LANES 0xffffffffu

// Returns a bit for each lane whose `number` has the same low `bits` bits as this lane's. The whole
// warp must call this. Unlike match.any, votes need no recent GPU, and take a fixed time.
DEVICE u32 matching_lanes(u32 number, int bits) {
    u32 matching = ALL_LANES;
    // From C, the compiler makes two more instructions for each bit.
    EACH(bit, bits) {
        u32 agreeing;
        asm volatile("{\n.reg .pred is_set;\nsetp.ne.u32 is_set, %1, 0;\nvote.sync.ballot.b32 %0, is_set, 0xffffffff;\n@!is_set not.b32 %0, %0;\n}"
                     : "=r"(agreeing) : "r"(number & 1u << bit));
        matching &= agreeing;
    }
    return matching;
}

#endif
