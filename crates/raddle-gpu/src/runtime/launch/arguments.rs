//! Describes one launch of a built-in kernel. Both its arguments and the C that receives them come
//! from that description, so the two cannot disagree.
//!
//! A kernel writes `ARGS` to declare the struct `Args`, with a field for each one named here, and
//! `ARGUMENTS` for its value. It also gets `GROUP`, `ITEMS`, `RANK`, `NARROW`, `SPECIALIZED`,
//! `PIECE_ROWS`, `HAS_FLOAT64`, `HAS_ATOMICS_64` and the code of each dtype.
//!
//! A *knob* is a field, such as a dtype, that is passed at run time for small work, so that one
//! general kernel serves all of it. For large work it is compiled in as a constant, and so are the
//! ranks of walks; indices then have 32 bits if those suffice.

use std::sync::Arc;

use raddle_core::{Backend, Buffer, DType, Item, Kind, MapOp, Result, View, ensure, error};
use smallvec::SmallVec;

use super::definitions::{ABSENT, Token, definitions, magic_for, shift_for};
use super::sources::Source;
use super::walk::Walk;
use crate::Gpu;
use crate::drivers::{Argument, Function, Grid, Pointer, Program};
use crate::runtime::lock;

/// Leaves a kernel room to count a little past its work in 32 bits.
const NARROW_LIMIT: usize = (1 << 31) - (1 << 24);
#[derive(Clone, Copy)]
enum Value {
    Plain(i64),
    /// It depends on the width of an index, which is settled last.
    MagicFor(usize),
}

pub type Key = (&'static str, Vec<Token>);

pub struct Launch<'a> {
    gpu: &'a Gpu,
    source: &'static Source,
    is_specialized: bool,
    items: usize,
    rank: usize,
    greatest: usize,
    needs_float64: bool,
    tokens: Vec<Token>,
    values: Vec<Value>,
    blocks: SmallVec<[usize; 12]>,
}

impl Gpu {
    /// Starts a launch that touches about `elements` elements.
    pub(crate) fn kernel(&self, source: &'static Source, elements: usize) -> Launch<'_> {
        let is_specialized = self.specializes(elements);
        Launch {
            gpu: self,
            source,
            is_specialized,
            items: if is_specialized { 4 } else { 1 },
            rank: 1,
            greatest: elements,
            needs_float64: false,
            tokens: Vec::with_capacity(128),
            values: Vec::with_capacity(64),
            blocks: SmallVec::new(),
        }
    }
}

/// The dtype that a kernel computes values of `dtype` in.
fn number_for(dtype: DType) -> DType {
    match dtype.kind() {
        Kind::Bool | Kind::Unsigned => DType::UInt64,
        Kind::Signed => DType::Int64,
        _ if dtype.is_half() => DType::Float32,
        _ => dtype,
    }
}

/// Definitions.
impl Launch<'_> {
    pub fn define(&mut self, name: &'static str, value: usize) -> &mut Self {
        self.push(Token::Define(name, value))
    }

    /// The elements that a work-item has in flight, if the kernel is specialized.
    pub fn items(&mut self, items: usize) -> &mut Self {
        self.items = self.unrolled(items);
        self
    }

    /// Defines `BATCH`: the rows that a loop has in flight, if the kernel is specialized.
    pub fn batch(&mut self, rows: usize) -> &mut Self {
        self.define("BATCH", self.unrolled(rows))
    }

    /// Defines `COUNT` for `group_sum.h`.
    pub fn sums_in(&mut self, c_type: &'static str) -> &mut Self {
        self.push(Token::DefineText("COUNT", c_type))
    }

    /// Defines `NUMBER` for `numbers.h`.
    pub fn computes_in(&mut self, dtype: DType) -> &mut Self {
        self.needs_float64 |= dtype.real_part() == DType::Float64;
        self.define("NUMBER", number_for(dtype) as usize)
    }

    /// Lists the terms that `terms.h` can evaluate.
    pub fn terms(&mut self, terms: impl Iterator<Item = raddle_core::Term>) -> &mut Self {
        self.push(Token::Terms(terms.fold(0, |bits, term| bits | 1 << term as u32)))
    }

    /// Defines `NUMBER`, and `OP` if there is one.
    pub fn operation(&mut self, op: Option<MapOp>, dtype: DType) -> &mut Self {
        match op {
            Some(op) => {
                let name = ["OP(a)", "OP(a, b)", "OP(a, b, c)"][op.arity() - 1];
                self.computes_in(dtype).push(Token::DefineText(name, op.entry().c))
            }
            None => self.computes_in(DType::UInt64),
        }
    }

    fn unrolled(&self, count: usize) -> usize {
        if self.is_specialized { count } else { 1 }
    }
}

/// Fields. An empty name gives a member of the struct or array that is being filled.
impl Launch<'_> {
    pub fn number(&mut self, name: &'static str, value: impl TryInto<i64>) -> &mut Self {
        let value = value.try_into().unwrap_or(i64::MAX);
        self.greatest = self.greatest.max(value.unsigned_abs() as usize);
        self.field("Index", name).value(Token::Number, Value::Plain(value))
    }

    pub fn knob(&mut self, name: &'static str, value: impl Into<usize>) -> &mut Self {
        let value: usize = value.into();
        match self.is_specialized {
            true => self.field("Index", name).push(Token::Constant(value as i64)),
            false => self.number(name, value),
        }
    }

    pub fn dtype(&mut self, name: &'static str, dtype: Option<DType>) -> &mut Self {
        self.needs_float64 |= dtype.is_some_and(|dtype| dtype.real_part() == DType::Float64);
        self.knob(name, dtype.map_or(ABSENT, |dtype| dtype as usize))
    }

    /// The bits of an item, as two `u64`.
    pub fn item(&mut self, name: &'static str, item: Item) -> &mut Self {
        let mut bytes = [0; 16];
        bytes[..item.bytes().len()].copy_from_slice(item.bytes());
        let bits = u128::from_le_bytes(bytes);
        self.array("u64", name, 2, |launch, nth| {
            launch.value(Token::Bits, Value::Plain((bits >> (64 * nth)) as i64));
        })
    }

    pub fn bytes(&mut self, name: &'static str, buffer: &Buffer, offset: isize) -> &mut Self {
        assert_eq!(buffer.backend().device(), self.gpu.device());
        self.greatest = self.greatest.max(buffer.byte_len());
        self.blocks.push(buffer.address());
        self.field("GLOBAL char*", name).value(Token::Pointer, Value::Plain(offset as i64))
    }

    /// The first element of a view.
    pub fn pointer<'v>(
        &mut self,
        name: &'static str,
        view: impl Into<Option<&'v View>>,
    ) -> &mut Self {
        match view.into() {
            Some(view) => self.bytes(name, view.buffer(), view.layout().offset()),
            None if self.is_specialized => self.field("GLOBAL char*", name).push(Token::Null),
            None => {
                self.blocks.push(0);
                self.field("GLOBAL char*", name).value(Token::Pointer, Value::Plain(0))
            }
        }
    }

    pub fn typed<'v>(
        &mut self,
        name: &'static str,
        view: impl Into<Option<&'v View>>,
    ) -> &mut Self {
        let view = view.into();
        self.nested("Typed", name, |typed| typed.pointer("", view).dtype("", view.map(View::dtype)))
    }

    pub fn list<'v>(&mut self, name: &'static str, view: impl Into<Option<&'v View>>) -> &mut Self {
        let view = view.into();
        assert!(
            view.is_none_or(|view| view.is_c_contiguous() && matches!(view.dtype().size(), 4 | 8))
        );
        self.nested("List", name, |list| {
            list.pointer("", view).knob("", view.map_or(0, |view| view.dtype().size()))
        })
    }

    pub fn divisor(&mut self, name: &'static str, len: usize) -> &mut Self {
        self.nested("Divisor", name, |divisor| {
            divisor
                .number("", len)
                .value(Token::Number, Value::MagicFor(len))
                .number("", shift_for(len))
        })
    }

    /// A divisor that is a knob.
    pub fn fixed_divisor(&mut self, name: &'static str, len: usize) -> &mut Self {
        if !self.is_specialized {
            return self.divisor(name, len);
        }
        self.nested("Divisor", name, |divisor| {
            divisor.knob("", len).push(Token::ConstantMagic(len)).knob("", shift_for(len))
        })
    }

    /// A walk over its first `operands` arrays.
    pub fn walk(&mut self, name: &'static str, walk: &Walk, operands: usize) -> &mut Self {
        let rank = walk.0.len();
        let room = if self.is_specialized { rank.max(1) } else { rank.max(1).next_multiple_of(4) };
        self.rank = self.rank.max(room);
        self.nested("Walk", name, |launch| {
            launch.number("", walk.size()).knob("", rank).array("", "", room, |launch, nth| {
                let axis = walk.0.get(nth).copied().unwrap_or(super::walk::Axis::new(1, []));
                launch.nested("", "", |launch| {
                    launch.divisor("", axis.len).array("", "", operands, |launch, k| {
                        launch.number("", axis.strides[k]);
                    })
                });
            })
        })
    }

    pub fn nested(
        &mut self,
        c_type: &'static str,
        name: &'static str,
        fill: impl FnOnce(&mut Self) -> &mut Self,
    ) -> &mut Self {
        fill(self.field(c_type, name).push(Token::Open)).push(Token::Close)
    }

    pub fn array(
        &mut self,
        c_type: &'static str,
        name: &'static str,
        len: usize,
        mut fill: impl FnMut(&mut Self, usize),
    ) -> &mut Self {
        if !name.is_empty() {
            self.push(Token::Field(c_type, name, Some(len)));
        }
        self.push(Token::Open);
        (0..len).for_each(|nth| fill(self, nth));
        self.push(Token::Close)
    }

    fn field(&mut self, c_type: &'static str, name: &'static str) -> &mut Self {
        if name.is_empty() { self } else { self.push(Token::Field(c_type, name, None)) }
    }

    fn value(&mut self, token: Token, value: Value) -> &mut Self {
        self.values.push(value);
        self.push(token)
    }

    fn push(&mut self, token: Token) -> &mut Self {
        self.tokens.push(token);
        self
    }
}

impl Launch<'_> {
    /// Runs it with enough groups for `element(item)` to reach `elements`.
    pub fn run(&mut self, elements: usize) -> Result<()> {
        self.greatest = self.greatest.max(elements);
        self.run_groups(elements.div_ceil(self.items * self.gpu.group))
    }

    pub fn run_groups(&mut self, groups: usize) -> Result<()> {
        let (gpu, limit) = (self.gpu, i32::MAX as usize);
        gpu.driver()?;
        ensure!(
            !self.needs_float64 || gpu.profile.has_float64,
            Type,
            "it needs float64, which {} ({}) lacks; use float32, or another device",
            gpu.device(),
            gpu.profile.name
        );
        ensure!(
            groups <= limit,
            Value,
            "it needs {groups} groups of work-items; the limit is {limit}"
        );
        if groups == 0 {
            return Ok(());
        }
        let is_narrow = self.is_specialized && self.greatest.max(groups * gpu.group) < NARROW_LIMIT;
        let (items, rank) = (self.items, self.rank);
        self.define("SPECIALIZED", self.is_specialized.into());
        self.define("ITEMS", items).define("RANK", rank).define("NARROW", is_narrow.into());
        let argument_bytes = size_of::<u64>() * (self.blocks.len() + self.values.len());
        let numbers_fit = argument_bytes <= gpu.profile.argument_bytes;
        if !numbers_fit {
            self.push(Token::NumbersInMemory);
        }
        let function = self.function(is_narrow)?;

        let number = |value: &Value| match *value {
            Value::Plain(number) => number,
            Value::MagicFor(len) => magic_for(len, is_narrow),
        };
        let numbers: Vec<u8> =
            self.values.iter().flat_map(|value| number(value).to_ne_bytes()).collect();
        let pointers =
            self.blocks.iter().map(|&block| Argument::Pointer(Pointer { block, offset: 0 }));
        let in_memory =
            (!numbers_fit).then(|| gpu.vector(numbers.len(), DType::UInt8)).transpose()?;
        let last = match &in_memory {
            Some(copy) => gpu
                .upload(numbers[..].into(), copy)
                .map(|()| Argument::Pointer(Pointer::first(copy)))?,
            None => Argument::Value(&numbers),
        };
        let arguments: SmallVec<[_; 16]> = pointers.chain([last]).collect();
        let grid = Grid { groups: [groups, 1, 1], group_size: [gpu.group, 1, 1] };
        // SAFETY: the parameters were generated from these arguments, and a built-in kernel stays
        // inside the views that it is given.
        unsafe { gpu.launch(&*function, grid, &arguments) }
    }

    fn function(&mut self, is_narrow: bool) -> Result<Arc<dyn Function>> {
        let (gpu, key) = (self.gpu, (self.source.name, std::mem::take(&mut self.tokens)));
        if let Some(function) = lock(&gpu.kernels).get(&key) {
            return Ok(function.clone());
        }
        let (definitions, body) = (definitions(gpu, &key.1, is_narrow), self.source.parts.concat());
        let function =
            gpu.build(&definitions, Program::generated(&body, self.source.name)).map_err(
                |why| error!(Device, "{} cannot run one of raddle's kernels: {why}", gpu.device()),
            )?;
        let most = function.largest_group()?;
        ensure!(
            most >= gpu.group,
            Device,
            "{} runs raddle's kernel {:?} in groups of at most {most} work-items, not {}; \
             set RADDLE_GROUP_SIZE to a smaller power of two, of at least 64",
            gpu.device(),
            self.source.name,
            gpu.group
        );
        lock(&gpu.built).push((definitions, self.source));
        Ok(lock(&gpu.kernels).entry(key).or_insert_with(|| function.into()).clone())
    }
}
