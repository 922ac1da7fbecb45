// Decides on the device which passes of the radix sort run, from what radix_count.c found.
//
// Wide keys that are spread out are nearly in order once their high bytes are. A partial sort
// therefore skips the low bytes, and radix_finish.c sorts the short runs of keys that share the high
// ones. If it meets a long run, it asks for a second, complete sort.

#define DIGITS 256
// The most keys with equal high bytes that radix_finish.c can sort.
#define LONGEST_RUN 64
// The number of equal pairs in the sample estimates how often a key repeats. With more than this,
// two keys that share their high bytes would be likely to form a long run.
#define MOST_EQUAL_PAIRS 16

// The 32-bit numbers of a survey. Only a sort that may be partial has more than the first.
enum {
    // Bit p is set if pass p must run in a complete sort.
    NEEDED_PASSES,
    // Bit p is set if p is the highest byte in which some pair of the sample differs.
    DECIDING_BYTES,
    EQUAL_PAIRS,
    // NEEDED_PASSES of the second sort.
    REPEATED_PASSES
};

typedef struct {
    // Without a survey, all passes run.
    IntList survey;
    Index may_be_partial, number, passes;
} PassChoice;

typedef struct {
    // A bit for each pass that runs.
    u32 passes;
    bool is_partial;
} Plan;

DEVICE bool is_low_half(u32 passes) { return passes < 1 << 4; }

DEVICE Plan plan_of(const PassChoice* choice) {
    GLOBAL const u32* const survey = (GLOBAL const u32*)choice->survey.at;
    Plan plan = {(1u << choice->passes) - 1, false};
    if (choice->survey.bytes) plan.passes &= survey[NEEDED_PASSES];
    if (choice->may_be_partial) {
        const u32 deciding = survey[DECIDING_BYTES], skipped = plan.passes & ~deciding & (deciding - 1);
        // Finishing the runs costs about as much as one pass.
        plan.is_partial = popcount(skipped) >= 2 && skipped != plan.passes && !is_low_half(plan.passes) &&
                          survey[EQUAL_PAIRS] <= MOST_EQUAL_PAIRS;
        if (plan.is_partial) plan.passes -= skipped;
    }
    return plan;
}
