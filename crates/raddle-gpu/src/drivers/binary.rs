//! The format of a compiled kernel, as [`Driver::compile`](super::Driver::compile) returns it and
//! the disk cache stores it: one line of text with the symbol and the parameters, then the code.

use raddle_core::{DType, Result, error};

use super::{Parameter, Passing};

/// A compiled kernel, with the facts that its machine code alone does not give back.
pub struct KernelBinary<'a> {
    /// The name of the entry point in the code.
    pub symbol: &'a str,
    pub parameters: Vec<Parameter>,
    pub code: &'a [u8],
}

impl<'a> KernelBinary<'a> {
    pub fn to_bytes(&self) -> Vec<u8> {
        let parameters: String = self.parameters.iter().map(format_parameter).collect();
        [format!("{} {parameters}\n", self.symbol).as_bytes(), self.code].concat()
    }

    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let parse = || {
            let end = bytes.iter().position(|&byte| byte == b'\n')?;
            let (symbol, list) = str::from_utf8(&bytes[..end]).ok()?.split_once(' ')?;
            let parameters = list.split_whitespace().map(parse_parameter).collect::<Option<_>>()?;
            Some(Self { symbol, parameters, code: &bytes[end + 1..] })
        };
        parse().ok_or_else(|| error!(Device, "a compiled kernel has no header"))
    }
}

fn format_parameter(&Parameter { passing, bytes, element }: &Parameter) -> String {
    format!(" {passing:?},{},{}", bytes.unwrap_or(0), element.map_or("", DType::name))
}

fn parse_parameter(text: &str) -> Option<Parameter> {
    use Passing::{ConstPointer, Pointer, Shared, Unknown, Value};
    let mut fields = text.split(',');
    let (passing, bytes, element) = (fields.next()?, fields.next()?, fields.next()?);
    Some(Parameter {
        passing: ([Unknown, Value, Pointer, ConstPointer, Shared].into_iter())
            .find(|candidate| format!("{candidate:?}") == passing)?,
        bytes: Some(bytes.parse().ok()?).filter(|&bytes| bytes > 0),
        element: DType::ALL.into_iter().find(|dtype| dtype.name() == element),
    })
}
