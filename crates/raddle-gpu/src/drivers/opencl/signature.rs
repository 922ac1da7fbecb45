//! Finds the parameters of an OpenCL kernel, so that raddle can check a launch's arguments. Not
//! every driver makes that check.

use std::sync::Arc;

use cl3::kernel::*;
use cl3::types::cl_kernel;
use raddle_core::{DType, Result};

use super::context::OpenClContext;
use super::error::failure;
use super::kernel::OpenClKernel;
use super::program::BuiltProgram;
use crate::drivers::{Parameter, Passing, Program};
use crate::lock::lock;

/// Each scalar type's name in OpenCL C, its name in the portable prelude, and its dtype.
const TYPES: [(&str, &str, DType); 11] = [
    ("char", "i8", DType::Int8),
    ("short", "i16", DType::Int16),
    ("int", "i32", DType::Int32),
    ("long", "i64", DType::Int64),
    ("uchar", "u8", DType::UInt8),
    ("ushort", "u16", DType::UInt16),
    ("uint", "u32", DType::UInt32),
    ("ulong", "u64", DType::UInt64),
    ("half", "half", DType::Float16),
    ("float", "f32", DType::Float32),
    ("double", "f64", DType::Float64),
];

/// Parses a type name such as `f32` or `float4` into a dtype and a number of lanes.
fn parse(name: &str) -> Option<(DType, usize)> {
    TYPES.into_iter().find_map(|(builtin, portable, dtype)| {
        let lanes = match name.strip_prefix(builtin) {
            _ if name == builtin || name == portable => 1,
            lanes => lanes?.parse().ok().filter(|lanes| [2, 3, 4, 8, 16].contains(lanes))?,
        };
        Some((dtype, lanes))
    })
}

/// Finds the parameters of `program`'s kernel in `built`, which must have been built from source.
pub fn parameters(
    context: &Arc<OpenClContext>,
    built: &BuiltProgram,
    program: Program<'_>,
) -> Result<Vec<Parameter>> {
    let owner = OpenClKernel::new(context, built, program.name, vec![])?;
    let kernel = *lock(&owner.handle) as cl_kernel;
    let count = get_kernel_info(kernel, CL_KERNEL_NUM_ARGS).map_err(failure)?.to_uint();
    let declared = (0..count).map(|nth| declaration(kernel, nth));
    let (passings, mut names): (Vec<_>, Vec<_>) = declared.collect::<Result<_>>()?;
    if program.reads_types {
        resolve_typedefs(context, &mut names, program);
    }
    let parameter = |(passing, name): (Passing, String)| {
        let (known, is_value) = (parse(&name), passing == Passing::Value);
        // A vector of three lanes has the size of one of four.
        let bytes = known.map(|(dtype, lanes)| dtype.size() * lanes.next_power_of_two());
        let is_typed = program.reads_types && (is_value || name != "char");
        let element = known.filter(|_| is_typed).map(|(dtype, _)| dtype);
        Parameter { passing, bytes: bytes.filter(|_| is_value), element }
    };
    Ok(passings.into_iter().zip(names).map(parameter).collect())
}

/// Replaces each typedef in `names` with the scalar type that it stands for.
///
/// OpenCL reports only a typedef's name. So the source is built again with a probe kernel for
/// each unknown name, whose required group size encodes the index of the matching type. On a
/// compiler without `__builtin_types_compatible_p` that build fails, and the names stay.
fn resolve_typedefs(context: &Arc<OpenClContext>, names: &mut [String], program: Program<'_>) {
    let is_unknown = |name: &&mut String| parse(name).is_none() && *name != "void";
    let unknown: Vec<_> = names.iter_mut().filter(is_unknown).collect();
    if unknown.is_empty() {
        return;
    }
    let has_float64 = context.device.profile.has_float64;
    let usable = TYPES.iter().filter(|builtin| builtin.2 != DType::Float64 || has_float64);
    let candidates: Vec<_> = usable.map(|builtin| builtin.0).collect();
    let probe = |(nth, name): (usize, &&mut String)| {
        let term = |(index, builtin)| {
            format!(" + {index} * __builtin_types_compatible_p({name}, {builtin})")
        };
        let size: String = (1..).zip(&candidates).map(term).collect();
        format!(
            "\n__kernel __attribute__((reqd_work_group_size(1{size}, 1, 1))) \
                 void raddle_probe{nth}(void) {{}}"
        )
    };
    let probes: String = unknown.iter().enumerate().map(probe).collect();
    let source = &[program.source, &probes].concat();
    let Ok(built) = BuiltProgram::from_source(context, Program { source, ..program }) else {
        return;
    };
    let candidate = |nth| {
        let kernel =
            OpenClKernel::new(context, &built, &format!("raddle_probe{nth}"), vec![]).ok()?;
        let size = kernel.group_info(CL_KERNEL_COMPILE_WORK_GROUP_SIZE).ok()?;
        candidates.get(size.to_vec_size().first()?.checked_sub(2)?)
    };
    for (nth, name) in unknown.into_iter().enumerate() {
        if let Some(&builtin) = candidate(nth) {
            *name = builtin.into();
        }
    }
}

/// Returns how a parameter is passed, and the name of the type that it holds or points to.
fn declaration(kernel: cl_kernel, nth: u32) -> Result<(Passing, String)> {
    let info = |which| get_kernel_arg_info(kernel, nth, which).map_err(failure);
    let qualifiers = info(CL_KERNEL_ARG_TYPE_QUALIFIER)?.to_ulong();
    let passing = match info(CL_KERNEL_ARG_ADDRESS_QUALIFIER)?.to_uint() {
        CL_KERNEL_ARG_ADDRESS_LOCAL => Passing::Shared,
        CL_KERNEL_ARG_ADDRESS_PRIVATE => Passing::Value,
        CL_KERNEL_ARG_ADDRESS_CONSTANT => Passing::ConstPointer,
        _ if qualifiers & u64::from(CL_KERNEL_ARG_TYPE_CONST) != 0 => Passing::ConstPointer,
        _ => Passing::Pointer,
    };
    let name = String::from(info(CL_KERNEL_ARG_TYPE_NAME)?);
    Ok((passing, name.trim_end_matches(['*', ' ']).to_owned()))
}
