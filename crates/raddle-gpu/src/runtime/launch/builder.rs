//! Starts the description of a launch, and defines the macros that configure the kernel.

use raddle_core::{DType, Kind, MapOp, Term};
use smallvec::SmallVec;

use super::KernelSource;
use super::definitions::Token;
use crate::runtime::Gpu;

/// A number that is passed to the kernel at run time.
#[derive(Clone, Copy)]
pub enum RuntimeNumber {
    Known(i64),
    /// The multiplier for dividing by this length. It depends on the width of `Index`, which is
    /// known only once all arguments have been added.
    MagicFor(usize),
}

/// One launch of a built-in kernel, while its macros and arguments are being added.
pub struct LaunchBuilder<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) source: &'static KernelSource,
    pub(super) is_specialized: bool,
    /// `ITEMS`: the number of elements for each work-item.
    pub(super) items: usize,
    /// `RANK`: the number of axes that a `JointLayout` has room for.
    pub(super) rank: usize,
    /// The largest count, offset or buffer size so far, which decides the width of `Index`.
    pub(super) largest_index: usize,
    pub(super) needs_float64: bool,
    pub(super) tokens: Vec<Token>,
    pub(super) numbers: Vec<RuntimeNumber>,
    /// The block of each pointer argument.
    pub(super) blocks: SmallVec<[usize; 12]>,
}

impl Gpu {
    /// Starts a launch that touches about `elements` elements. That number decides whether the
    /// kernel is specialized.
    pub(crate) fn kernel(
        &self,
        source: &'static KernelSource,
        elements: usize,
    ) -> LaunchBuilder<'_> {
        let is_specialized = self.specializes(elements);
        LaunchBuilder {
            gpu: self,
            source,
            is_specialized,
            items: if is_specialized { 4 } else { 1 },
            rank: 1,
            largest_index: elements,
            needs_float64: false,
            tokens: Vec::with_capacity(128),
            numbers: Vec::with_capacity(64),
            blocks: SmallVec::new(),
        }
    }
}

/// The dtype in which a kernel does arithmetic on values of `dtype`.
pub fn number_for(dtype: DType) -> DType {
    match dtype.kind() {
        Kind::Bool | Kind::Unsigned => DType::UInt64,
        Kind::Signed => DType::Int64,
        _ if dtype.is_half() => DType::Float32,
        _ => dtype,
    }
}

impl LaunchBuilder<'_> {
    /// Defines a macro. Each distinct value costs a compile, even for small work.
    pub fn define(&mut self, name: &'static str, value: usize) -> &mut Self {
        self.push(Token::Define(name, value))
    }

    /// Sets `ITEMS`, the number of elements for each work-item of a specialized kernel. The default
    /// is 4. A general kernel always has 1.
    pub fn items(&mut self, items: usize) -> &mut Self {
        self.items = self.unrolled(items);
        self
    }

    /// Defines `BATCH`, the number of rows that a loop loads before it uses any of them. A general
    /// kernel always has 1.
    pub fn batch(&mut self, rows: usize) -> &mut Self {
        self.define("BATCH", self.unrolled(rows))
    }

    /// Defines `COUNT`, the C type that `group_sum.h` adds in.
    pub fn sums_in(&mut self, c_type: &'static str) -> &mut Self {
        self.push(Token::DefineText("COUNT", c_type))
    }

    /// Defines `NUMBER`, so that `numbers.h` does the arithmetic of `dtype`.
    pub fn computes_in(&mut self, dtype: DType) -> &mut Self {
        self.needs_float64 |= dtype.real_part() == DType::Float64;
        self.define("NUMBER", number_for(dtype) as usize)
    }

    /// Lists the terms that `terms.h` can evaluate.
    pub fn terms(&mut self, terms: impl Iterator<Item = Term>) -> &mut Self {
        self.push(Token::Terms(terms.fold(0, |bits, term| bits | 1 << term as u32)))
    }

    /// Defines `NUMBER`, and defines `OP` as the C expression of `op` if one is given.
    pub fn operation(&mut self, op: Option<MapOp>, dtype: DType) -> &mut Self {
        match op {
            Some(op) => self.computes_in(dtype).expression(op),
            None => self.computes_in(DType::UInt64),
        }
    }

    /// Defines `OP` as the C expression of `op`.
    pub fn expression(&mut self, op: MapOp) -> &mut Self {
        let name = ["OP(a)", "OP(a, b)", "OP(a, b, c)"][op.arity() - 1];
        self.push(Token::DefineText(name, op.entry().c))
    }

    pub(super) fn push(&mut self, token: Token) -> &mut Self {
        self.tokens.push(token);
        self
    }

    /// General kernels are not unrolled, which keeps them quick to compile.
    fn unrolled(&self, count: usize) -> usize {
        if self.is_specialized { count } else { 1 }
    }
}
