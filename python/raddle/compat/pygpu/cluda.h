// pygpu's portable C names, built on raddle's prelude, which defines KERNEL and local_barrier.
#ifndef CLUDA_H
#define CLUDA_H

#define LID_0 ((ga_size)ga_local_id(0))
#define LID_1 ((ga_size)ga_local_id(1))
#define LID_2 ((ga_size)ga_local_id(2))
#define LDIM_0 ((ga_size)ga_local_size(0))
#define LDIM_1 ((ga_size)ga_local_size(1))
#define LDIM_2 ((ga_size)ga_local_size(2))
#define GID_0 ((ga_size)ga_group_id(0))
#define GID_1 ((ga_size)ga_group_id(1))
#define GID_2 ((ga_size)ga_group_id(2))
#define GDIM_0 ((ga_size)ga_num_groups(0))
#define GDIM_1 ((ga_size)ga_num_groups(1))
#define GDIM_2 ((ga_size)ga_num_groups(2))

// The macros above call these wrappers, because the user's source may redefine the prelude's names.
DEVICE i64 ga_local_id(int d) { return local_id(d); }
DEVICE i64 ga_local_size(int d) { return local_size(d); }
DEVICE i64 ga_group_id(int d) { return group_id(d); }
DEVICE i64 ga_num_groups(int d) { return num_groups(d); }

typedef u8 ga_bool;
typedef i8 ga_byte;
typedef u8 ga_ubyte;
typedef i16 ga_short;
typedef u16 ga_ushort;
typedef i32 ga_int;
typedef u32 ga_uint;
typedef i64 ga_long;
typedef u64 ga_ulong;
typedef i64 ga_ssize;
typedef u64 ga_size;
typedef float ga_float;
#define ga_double double
typedef struct { u16 data; } ga_half;

#ifdef __CUDACC__

#define WITHIN_KERNEL __device__
#define GLOBAL_MEM
#define LOCAL_MEM __shared__
#define LOCAL_MEM_ARG
#define GA_DECL_SHARED_PARAM(type, name)
#define GA_DECL_SHARED_BODY(type, name) extern __shared__ type name[];
#define GA_WARP_SIZE 32
#define GA_SWAP_u32 atomicCAS
#define GA_SWAP_u64 atomicCAS
#define GA_HAS_64_BITS

// Constants that OpenCL predefines and NVRTC does not.
#define MAXFLOAT __int_as_float(0x7f7fffff)
#define HUGE_VALF INFINITY
#define HUGE_VAL ((double)INFINITY)
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 (M_PI / 2)
#define M_PI_4 (M_PI / 4)
#define M_1_PI 0.3183098861837907
#define M_2_PI (M_1_PI * 2)
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 (M_SQRT2 / 2)

DEVICE float ga_half2float(ga_half h) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(h.data));
    return x;
}

DEVICE ga_half ga_float2half(float x) {
    ga_half h;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h.data) : "f"(x));
    return h;
}

#else

#define WITHIN_KERNEL
#define GLOBAL_MEM __global
#define LOCAL_MEM __local
#define LOCAL_MEM_ARG __local
#define GA_DECL_SHARED_PARAM(type, name) , __local type* name
#define GA_DECL_SHARED_BODY(type, name)
// OpenCL does not guarantee that any work-items run in lockstep.
#define GA_WARP_SIZE 1
#define GA_SWAP_u32 atomic_cmpxchg
#define GA_SWAP_u64 atom_cmpxchg
#if defined(cl_khr_int64_base_atomics) && defined(cl_khr_fp64)
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define GA_HAS_64_BITS
#endif

DEVICE float ga_half2float(ga_half h) { return vload_half(0, (const half*)&h.data); }

DEVICE ga_half ga_float2half(float x) {
    ga_half h;
    vstore_half_rte(x, 0, (half*)&h.data);
    return h;
}

#endif

// Defines an atomic that stores `update`, an expression of `old` and `x`, and returns `old`. It
// uses compare-and-swap on the aligned word that contains the element.
#define GA_ATOMIC(name, Space, Type, Word, update)                                   \
    DEVICE Type name(Space Type* at, Type x) {                                       \
        const int nth = (size_t)at % sizeof(Word) / sizeof(Type);                    \
        union { Word bits; Type parts[sizeof(Word) / sizeof(Type)]; } word;          \
        for (Word seen = *(volatile Space Word*)(at - nth);;) {                      \
            const Word expected = word.bits = seen;                                  \
            const Type old = word.parts[nth];                                        \
            word.parts[nth] = update;                                                \
            seen = GA_SWAP_##Word((Space Word*)(at - nth), expected, word.bits);     \
            if (seen == expected) return old;                                        \
        }                                                                            \
    }
#define GA_BUILT_IN(name, Space, Type, Word, add) \
    DEVICE Type name(Space Type* at, Type x) { return add((Space Word*)at, (Word)x); }
#define GA_ATOMICS(code, Type, Word, ADD, sum)                   \
    ADD(atom_add_##code##g, GLOBAL_MEM, Type, Word, sum)         \
    ADD(atom_add_##code##l, LOCAL_MEM_ARG, Type, Word, sum)      \
    GA_ATOMIC(atom_xchg_##code##g, GLOBAL_MEM, Type, Word, x)    \
    GA_ATOMIC(atom_xchg_##code##l, LOCAL_MEM_ARG, Type, Word, x)

GA_ATOMICS(e, ga_half, u32, GA_ATOMIC, ga_float2half(ga_half2float(old) + ga_half2float(x)))
#ifdef __CUDACC__
GA_ATOMICS(i, i32, u32, GA_BUILT_IN, atomicAdd)
GA_ATOMICS(I, u32, u32, GA_BUILT_IN, atomicAdd)
GA_ATOMICS(l, i64, u64, GA_BUILT_IN, atomicAdd)
GA_ATOMICS(L, u64, u64, GA_BUILT_IN, atomicAdd)
#define GA_FLOAT_ADD(name, Space, Type, Word, sum) GA_BUILT_IN(name, Space, Type, Type, atomicAdd)
#else
GA_ATOMICS(i, i32, u32, GA_BUILT_IN, atomic_add)
GA_ATOMICS(I, u32, u32, GA_BUILT_IN, atomic_add)
#ifdef GA_HAS_64_BITS
GA_ATOMICS(l, i64, u64, GA_BUILT_IN, atom_add)
GA_ATOMICS(L, u64, u64, GA_BUILT_IN, atom_add)
#endif
#define GA_FLOAT_ADD GA_ATOMIC
#endif
GA_ATOMICS(f, float, u32, GA_FLOAT_ADD, old + x)
#ifdef GA_HAS_64_BITS
GA_ATOMICS(d, double, u64, GA_FLOAT_ADD, old + x)
#endif

#endif
