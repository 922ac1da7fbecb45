//! The C that goes ahead of a built-in kernel, from the description of its launch.

use std::fmt::Write;

use raddle_core::{DType, PIECE_ROWS, Term};

use super::operations::term_cases;
use crate::Gpu;

/// The dtype code of an array that is not there.
pub const ABSENT: usize = DType::ALL.len();

/// A piece of the generated source. Together they are the key of a compiled kernel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Token {
    Define(&'static str, usize),
    DefineText(&'static str, &'static str),
    /// The terms that `terms.h` can evaluate, with bit `term as u32` set for each.
    Terms(u32),
    /// Its type, its name, and its length if it is an array.
    Field(&'static str, &'static str, Option<usize>),
    Open,
    Close,
    Constant(i64),
    ConstantMagic(usize),
    Number,
    Bits,
    Pointer,
    Null,
    /// The numbers are too many to be an argument, so the last argument points to them.
    NumbersInMemory,
}

pub fn shift_for(len: usize) -> usize {
    len.max(1).next_power_of_two().ilog2() as usize
}

/// Granlund and Montgomery's multiplier, less its top bit.
pub fn magic_for(len: usize, is_narrow: bool) -> i64 {
    let (len, power) = (len.max(1) as u128, 1_u128 << shift_for(len));
    (((power - len) << if is_narrow { 32 } else { 64 }) / len + 1) as i64
}

pub fn definitions(gpu: &Gpu, tokens: &[Token], is_narrow: bool) -> String {
    let mut text = format!(
        "#define GROUP {}\n#define PIECE_ROWS {PIECE_ROWS}\n#define HAS_FLOAT64 {}\n#define HAS_ATOMICS_64 {}\n",
        gpu.group,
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
                write!(values, "(Index){:#x}, ", magic_for(len, is_narrow))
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
