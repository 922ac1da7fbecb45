// The portable prelude for OpenCL C 1.2, which precedes every kernel, including users' own. It
// defines the same names as cuda.h, so that one source compiles for both drivers.

// Fusing a * b + c would make results differ from the CPU's.
#pragma OPENCL FP_CONTRACT OFF

typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef float f32;
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif

#define KERNEL __kernel
#define DEVICE static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local

DEVICE i64 local_id(int d) { return get_local_id(d); }
DEVICE i64 group_id(int d) { return get_group_id(d); }
DEVICE i64 local_size(int d) { return get_local_size(d); }
DEVICE i64 num_groups(int d) { return get_num_groups(d); }
DEVICE i64 global_id(int d) { return get_global_id(d); }
DEVICE i64 global_size(int d) { return get_global_size(d); }
DEVICE void local_barrier(void) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }

// GROUP is defined only for the kernels that raddle writes or generates, so users' C sources are
// free to use the names below.
#ifdef GROUP

#if HAS_ATOMICS_64
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif

// OpenCL 1.2 has no shuffles or votes, so work-items exchange values through shared memory.
#define HAS_WARPS 0
#define OUT_OF_LINE static __attribute__((noinline))
#define ENTRY(name) KERNEL __attribute__((reqd_work_group_size(GROUP, 1, 1))) void name(PARAMETERS)
#define ENTRY_FITTING(name, items) ENTRY(name)

typedef ulong2 Word;
#define word_of(low, high) ((ulong2)((u64)(low), (u64)(high)))

#define mul_high_u32 mul_hi
#define mul_high_u64 mul_hi
#define f32_of_bits(bits) as_float((u32)(bits))
#define bits_of_f32 as_uint
#define f64_of_bits(bits) as_double((u64)(bits))
#define bits_of_f64 as_ulong

DEVICE f32 f16_to_f32(u16 bits) { return vload_half(0, (const half*)&bits); }

DEVICE u16 f32_to_f16(f32 x) {
    u16 bits;
    vstore_half_rte(x, 0, (half*)&bits);
    return bits;
}

#endif
