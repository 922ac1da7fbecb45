//! Finds the parameters of a CUDA kernel, so that raddle can check a launch's arguments. The driver
//! makes no such check.

use raddle_core::DType;

use crate::drivers::{Parameter, Passing};

/// The C++ declarations that [`expression`] needs to encode a kernel's parameter types.
pub fn declarations() -> String {
    let define =
        |(code, name): (usize, &str)| format!("#define RADDLE_{} {code}\n", name.to_uppercase());
    let names = DType::ALL.map(DType::name).into_iter().chain(["unknown"]);
    names.enumerate().map(define).collect::<String>()
        + include_str!("../../../kernels/prelude/cuda_signature.h")
}

/// Returns a C++ expression whose mangled name encodes the parameter types of the kernel `name`.
pub fn expression(name: &str) -> String {
    format!("&raddle_signature<decltype(raddle_codes_of({name}))>")
}

/// Reads the parameters' sizes from a PTX line such as `.entry symbol(.param .u64 a, .param .align
/// 8 .b8 b[24])`, and their types from the mangled name of [`expression`], if given.
pub fn parameters(ptx: &str, symbol: &str, mangled: Option<&str>) -> Option<Vec<Parameter>> {
    let list = ptx.split_once(&format!(".entry {symbol}("))?.1.split_once(')')?.0;
    // A template's `int` argument is mangled as `Li`, its digits and `E`.
    let mut codes = (mangled.unwrap_or_default().split("Li").skip(1))
        .filter_map(|rest| rest.split_once('E')?.0.parse::<usize>().ok());
    let parameter = |declaration: &str| {
        let code = codes.next();
        Some(Parameter {
            passing: code.map_or(Passing::Unknown, |code| match code % 4 {
                0 => Passing::Value,
                1 => Passing::Pointer,
                _ => Passing::ConstPointer,
            }),
            bytes: Some(size(declaration)?),
            element: code.and_then(|code| DType::ALL.get(code / 4).copied()),
        })
    };
    list.split(',').map(str::trim).filter(|text| !text.is_empty()).map(parameter).collect()
}

/// The size in bytes of a PTX parameter such as `.param .u64 a` or `.param .b8 b[24]`.
fn size(declaration: &str) -> Option<usize> {
    let bits = |word: &str| word.strip_prefix('.')?.get(1..)?.parse::<usize>().ok();
    let count =
        declaration.split_once('[').map_or(Ok(1), |(_, rest)| rest.trim_end_matches(']').parse());
    Some(declaration.split_whitespace().find_map(bits)? / 8 * count.ok()?)
}
