//! Finds the parameters of an OpenCL kernel. Not every driver checks a launch against them.

use cl3::kernel::*;
use cl3::types::cl_kernel;
use raddle_core::{DType, Result};

use super::{OpenCl, failure};
use crate::drivers::{Parameter, Passing, Program};

/// The types of OpenCL C, each with its name in the prelude.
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

/// The dtype and the lanes of a type such as `f32` or `float4`.
fn parse(name: &str) -> Option<(DType, usize)> {
    TYPES.into_iter().find_map(|(own, portable, dtype)| {
        let lanes = match name.strip_prefix(own) {
            _ if name == own || name == portable => 1,
            lanes => lanes?.parse().ok().filter(|lanes| [2, 3, 4, 8, 16].contains(lanes))?,
        };
        Some((dtype, lanes))
    })
}

impl OpenCl {
    /// The types of a kernel's parameters. OpenCL knows them only if it built the kernel from source.
    pub(super) fn parameters(
        &self,
        kernel: cl_kernel,
        program: Program<'_>,
    ) -> Result<Vec<Parameter>> {
        let count = get_kernel_info(kernel, CL_KERNEL_NUM_ARGS).map_err(failure)?.to_uint();
        let declared = (0..count).map(|nth| declaration(kernel, nth));
        let (passings, mut names): (Vec<_>, Vec<_>) = declared.collect::<Result<_>>()?;
        if program.reads_types {
            self.resolve_typedefs(&mut names, program);
        }
        let parameter = |(passing, name): (Passing, String)| {
            let (known, is_value) = (parse(&name), passing == Passing::Value);
            // A vector of three takes the room of four.
            let bytes = known.map(|(dtype, lanes)| dtype.size() * lanes.next_power_of_two());
            let is_typed = program.reads_types && (is_value || name != "char");
            let element = known.filter(|_| is_typed).map(|(dtype, _)| dtype);
            Parameter { passing, bytes: bytes.filter(|_| is_value), element }
        };
        Ok(passings.into_iter().zip(names).map(parameter).collect())
    }

    /// OpenCL reports a typedef by its name alone. So the source is built once more, with a probe
    /// kernel for each such name, whose required group size is the type's place in `TYPES`.
    /// A compiler that cannot compare types fails that build, and the names then stay as they are.
    fn resolve_typedefs(&self, names: &mut [String], program: Program<'_>) {
        let is_unknown = |name: &&mut String| parse(name).is_none() && *name != "void";
        let unknown: Vec<_> = names.iter_mut().filter(is_unknown).collect();
        if unknown.is_empty() {
            return;
        }
        let has_float64 = self.0.card.profile.has_float64;
        let usable = TYPES.iter().filter(|own| own.2 != DType::Float64 || has_float64);
        let candidates: Vec<_> = usable.map(|own| own.0).collect();
        let probe = |(nth, name): (usize, &&mut String)| {
            let term =
                |(place, own)| format!(" + {place} * __builtin_types_compatible_p({name}, {own})");
            let size: String = (1..).zip(&candidates).map(term).collect();
            format!(
                "\n__kernel __attribute__((reqd_work_group_size(1{size}, 1, 1))) \
                 void raddle_probe{nth}(void) {{}}"
            )
        };
        let probes: String = unknown.iter().enumerate().map(probe).collect();
        let source = &[program.source, &probes].concat();
        let Ok(built) = self.build_source(Program { source, ..program }) else { return };
        let candidate = |nth| {
            let kernel = self.kernel(&built, &format!("raddle_probe{nth}"), vec![]).ok()?;
            let size = kernel.group_info(CL_KERNEL_COMPILE_WORK_GROUP_SIZE).ok()?;
            candidates.get(size.to_vec_size().first()?.checked_sub(2)?)
        };
        for (nth, name) in unknown.into_iter().enumerate() {
            if let Some(&own) = candidate(nth) {
                *name = own.into();
            }
        }
    }
}

/// How a parameter is passed, and the name of the type that it holds or points to.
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
