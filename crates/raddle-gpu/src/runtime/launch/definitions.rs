//! Generates the C macros that precede a built-in kernel, from the description of its launch.

use std::fmt::Write;

use raddle_core::{DType, PIECE_ROWS, Term};

use super::operations::term_cases;
use crate::runtime::Gpu;

/// The dtype code for an optional array that is not given.
pub const ABSENT: usize = DType::ALL.len();

/// One step in the description of a launch. The list of tokens determines the generated C, so it is
/// also the key of the compiled kernel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Token {
    Define(&'static str, usize),
    DefineText(&'static str, &'static str),
    /// The terms that `terms.h` can evaluate, with bit `term as u32` set for each.
    Terms(u32),
    /// A field of `Args`: the C type, the name, and the length if the field is an array.
    Field(&'static str, &'static str, Option<usize>),
    /// The `{` that starts the initializer of a struct or array.
    Open,
    /// The `}` that ends an initializer.
    Close,
    /// A value that is compiled in.
    Constant(i64),
    /// The multiplier for dividing by this length, compiled in.
    ConstantMagic(usize),
    /// An `Index` from the next run-time number.
    Number,
    /// A `u64` from the next run-time number.
    Bits,
    /// A pointer parameter, offset by the next run-time number.
    Pointer,
    Null,
    /// The run-time numbers exceed the device's limit on arguments, so they are passed in a buffer.
    NumbersInMemory,
}

/// The shift that goes with [`magic_for`].
pub fn shift_for(len: usize) -> usize {
    len.max(1).next_power_of_two().ilog2() as usize
}

/// The multiplier for dividing by `len` with Granlund and Montgomery's method, without its top bit.
/// `quotient` in `base.h` uses it.
pub fn magic_for(len: usize, has_32_bit_indices: bool) -> i64 {
    let (len, power) = (len.max(1) as u128, 1_u128 << shift_for(len));
    (((power - len) << if has_32_bit_indices { 32 } else { 64 }) / len + 1) as i64
}

/// Returns the macros that the top of `kernels/prelude/base.h` lists.
pub fn definitions(gpu: &Gpu, tokens: &[Token], has_32_bit_indices: bool) -> String {
    let mut text = format!(
        "#define GROUP {}\n#define PIECE_ROWS {PIECE_ROWS}\n#define HAS_FLOAT64 {}\n#define HAS_ATOMICS_64 {}\n",
        gpu.group_size,
        u8::from(gpu.profile.has_float64),
        u8::from(gpu.profile.has_atomics_64)
    );
    let mut sizes = 0_u64;
    for dtype in DType::ALL {
        let _ = writeln!(text, "#define {} {}", dtype.name().to_uppercase(), dtype as usize);
        sizes |= u64::from(dtype.size().ilog2()) << (3 * dtype as usize);
    }
    let _ = writeln!(text, "#define ABSENT {ABSENT}\n#define SIZE_POWERS {sizes:#x}");
    let (mut fields, mut parameters, mut values) = (String::new(), String::new(), String::new());
    let (last_parameter, at) = match tokens.contains(&Token::NumbersInMemory) {
        true => ("GLOBAL const Numbers* numbers", "numbers->at"),
        false => ("const Numbers numbers", "numbers.at"),
    };
    let mut numbers = 0;
    for &token in tokens {
        let _ = match token {
            Token::Define(name, value) => writeln!(text, "#define {name} {value}"),
            Token::DefineText(name, value) => {
                writeln!(text, "#define {name} {value}")
            }
            Token::Terms(bits) => {
                let terms = Term::ALL.iter().copied().filter(|&term| bits >> term as u32 & 1 == 1);
                text.write_str(&term_cases(terms))
            }
            Token::Field(c_type, name, None) => write!(fields, "{c_type} {name}; "),
            Token::Field(c_type, name, Some(len)) => write!(fields, "{c_type} {name}[{len}]; "),
            Token::Open => write!(values, "{{"),
            Token::Close => write!(values, "}}, "),
            Token::NumbersInMemory => Ok(()),
            Token::Null => write!(values, "0, "),
            Token::Constant(value) => write!(values, "{value}, "),
            Token::ConstantMagic(len) => {
                write!(values, "(Index){:#x}, ", magic_for(len, has_32_bit_indices))
            }
            Token::Number => write!(values, "(Index){at}[{numbers}], "),
            Token::Bits => write!(values, "(u64){at}[{numbers}], "),
            Token::Pointer => write!(parameters, "GLOBAL char* block{numbers}, ")
                .and(write!(values, "block{numbers} + {at}[{numbers}], ")),
        };
        numbers += usize::from(matches!(token, Token::Number | Token::Bits | Token::Pointer));
    }
    format!(
        "{text}#define ARGS typedef struct {{ i64 at[{numbers}]; }} Numbers; typedef struct {{ {fields}}} Args;\n\
         #define PARAMETERS {parameters}{last_parameter}\n#define ARGUMENTS {{{values}}}\n"
    )
}
