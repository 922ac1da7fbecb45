//! Generates C from the table of operations: the terms of built-in reductions, and the functions
//! that Python kernels call.

use std::collections::BTreeSet;
use std::fmt::Write;

use raddle_core::{DType, Formula, MapOp, Term, TermInput};

const REALS: &str = include_str!("../../../kernels/prelude/reals.h");

/// Defines the macro `TERM_CASES`, which is the body of the `switch` in `terms.h`.
pub fn term_cases(terms: impl Iterator<Item = Term>) -> String {
    let (mut macros, mut cases) = (BTreeSet::new(), String::new());
    for term in terms {
        let value = expression(term.formula(), &mut macros);
        let _ = write!(cases, " case {}: return {value};", term as usize);
    }
    format!("{}#define TERM_CASES{cases}\n", macros.into_iter().collect::<String>())
}

/// The C for `formula`. The definitions of the macros that it calls are added to `macros`.
fn expression(formula: Formula, macros: &mut BTreeSet<String>) -> String {
    let (op, operands) = match formula {
        Formula::Apply(op, operands) => (op.entry(), operands),
        Formula::Input(input) => {
            return String::from(match input {
                TermInput::X => "x",
                TermInput::A => "a",
                TermInput::B => "b",
                TermInput::Weight => "weight",
                TermInput::Position => "((Number)position)",
                TermInput::Highest => "HIGHEST",
                TermInput::Zero => "0",
            });
        }
    };
    let parameters = ["a", "b", "c"][..op.arity].join(", ");
    macros.insert(format!("#define apply_{}({parameters}) ({})\n", op.name, op.c));
    let arguments: Vec<_> = operands.iter().map(|&operand| expression(operand, macros)).collect();
    format!("apply_{}({})", op.name, arguments.join(", "))
}

/// Defines a C function `apply_NAME_f32` for each operation, or `apply_NAME_f64` for `float64`.
///
/// OpenCL C has no overloading, so the helpers of `reals.h` are renamed for the dtype. One source
/// can thus hold this text once for each of the two dtypes.
pub fn c_functions(ops: &[MapOp], dtype: DType) -> String {
    let real = if dtype == DType::Float64 { "f64" } else { "f32" };
    let mut macros = vec![
        ("IS_REAL", "1".to_string()),
        ("Real", real.to_string()),
        ("real_of_bits", format!("{real}_of_bits")),
        ("bits_of_real", format!("bits_of_{real}")),
    ];
    let helpers = REALS.lines().filter_map(|line| {
        line.strip_prefix("DEVICE ")?.split_once('(')?.0.split_whitespace().next_back()
    });
    macros.extend(helpers.map(|name| (name, format!("{name}_{real}"))));

    let mut text = String::new();
    for (name, value) in &macros {
        let _ = writeln!(text, "#define {name} {value}");
    }
    text += REALS;
    for op in ops.iter().map(|op| op.entry()) {
        let result = if op.returns_bool { "bool" } else { "Real" };
        let parameters = ["Real a", "Real b", "Real c"][..op.arity].join(", ");
        let (name, c) = (op.name, op.c);
        let _ =
            writeln!(text, "DEVICE {result} apply_{name}_{real}({parameters}) {{ return {c}; }}");
    }
    for (name, _) in &macros {
        let _ = writeln!(text, "#undef {name}");
    }
    text
}
