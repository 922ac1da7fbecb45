// The interface between the driver and translated PTX. It includes no system header, because gcc
// reads it once for each module.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;
typedef unsigned __int128 u128;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long s64;
typedef __int128 s128;
typedef _Float16 f16;
typedef float f32;
typedef double f64;

// A PTX register. Each instruction reads the member that its type names.
typedef union {
    u64 u64;
    u32 u32;
    u16 u16;
    u8 u8;
    s64 s64;
    s32 s32;
    s16 s16;
    s8 s8;
    f64 f64;
    f32 f32;
    f16 f16;
} Register;

typedef struct {
    u32 x, y, z;
} Dim3;

// PTX's special registers, for the thread that is running.
typedef struct {
    Dim3 tid, ntid, ctaid, nctaid;
    u32 laneid, dynamic_smem_size;
    u32 dynamic_smem_start;
    u64 call_trip;  // The instance of the call that is starting a function.
} SpecialRegisters;

extern SpecialRegisters ptx_special;

// A translated module exports one of these for each kernel, as `kernel_NAME`.
typedef struct {
    const char* name;
    void (*run)(char* parameters);
    u32 max_threads;  // Zero if the kernel has no launch bounds.
    u32 static_shared_bytes;
    u32 parameter_count;
    const u32 *parameter_offsets, *parameter_sizes;
    u32 has_module_state;  // Whether the module has variables that a kernel might change.
    const char *module_start, *module_end;  // The module's variables lie between these.
} Kernel;

// A shared address is an offset. Adding this makes it a generic address.
#define SHARED_WINDOW (1ul << 57)

// An `instance` identifies one execution of one instruction. It is equal in the lanes of a warp that
// a GPU would run together, as translator/loops.py explains.

typedef enum { LOAD, STORE, ATOMIC } Access;

// Each of these functions checks an access, and returns the host address of the same bytes.
void* ptx_global(u64 address, u32 bytes, Access access, u64 instance);
void* ptx_shared(u32 offset, u32 bytes);
void* ptx_generic(u64 address, u32 bytes, Access access, u64 instance);

// A barrier for the whole block. Returns the number of threads whose `vote` was not zero.
u32 ptx_barrier(u32 vote);

// What the lanes of a warp gave to an exchange.
typedef struct {
    u32 members;  // The lanes of the mask that have not exited.
    u32 nonzero;  // The members whose value is not zero.
    const u64* values;
} Exchange;

// Waits for the lanes in `mask`. The result is valid until the thread next waits.
const Exchange* ptx_exchange(u32 mask, u64 value);
// The `value` of lane `source`, or poison if that lane is not a member.
u32 ptx_shuffle(u32 mask, u32 value, u32 source);
u32 ptx_lanes_with(const Exchange* lanes, u64 value);
// The lanes that reach this instance before any of them waits for the others.
u32 ptx_active_mask(u64 instance);
// Ends the running thread.
void ptx_exit(void);
// Ends the launch with a CUDA status.
__attribute__((noreturn)) void ptx_fault(int status, const char* format, ...);

// Return the bits of a result, with any NaN replaced by the one canonical NaN that a GPU's float16
// and float32 arithmetic produces.
u16 ptx_result_f16(f16 x);
u32 ptx_result_f32(f32 x);
f32 ptx_flush_subnormal(f32 x);
f64 ptx_saturate(f64 x);
f64 ptx_min(f64 a, f64 b);
f64 ptx_max(f64 a, f64 b);
u64 ptx_to_integer(f64 x, int bits, int is_signed, u64 nan_result);
u16 ptx_to_bfloat16(f32 x);

// The modes are numbered as in x86's MXCSR.
enum { ROUND_NEAREST, ROUND_DOWN, ROUND_UP, ROUND_TO_ZERO };
void ptx_set_rounding(int mode);
// Keeps the optimizer from moving arithmetic on a register past a change of the rounding mode.
#define PIN(name) __asm__ volatile("" : "+r"(name.u64) : : "memory")

u32 ptx_permute_bytes(u32 low, u32 high, u32 selector);
u64 ptx_extract_bits(u64 value, u8 start, u8 length, int width, int is_signed);
u64 ptx_insert_bits(u64 field, u64 value, u8 start, u8 length);
u64 ptx_reverse_bits(u64 value, int width);
u32 ptx_find_set_bit(u32 mask, u32 base, s32 offset);
