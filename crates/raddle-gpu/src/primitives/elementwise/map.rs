//! Copies, casts, fills and elementwise functions.

use raddle_core::{DType, Input, Item, Kind, MapOp, Result, View};
use smallvec::SmallVec;

use super::transpose;
use crate::Gpu;
use crate::runtime::launch::sources::{ARANGE, MAP};
use crate::runtime::launch::walk::{Walk, widest};

pub fn copy(gpu: &Gpu, from: Input<'_>, to: &View) -> Result<()> {
    // Moving bits needs no arithmetic, so the dtypes of one size share a kernel.
    let plain = |dtype: DType| {
        if dtype.kind() == Kind::Complex {
            dtype
        } else {
            DType::of(Kind::Unsigned, dtype.size()).unwrap_or(dtype)
        }
    };
    let as_bits =
        |view: &View| View::new(view.buffer().clone(), view.layout().clone(), plain(view.dtype()));
    match from {
        _ if to.size() == 0 => Ok(()),
        Input::Item(item) => {
            let mut bits = Item::zero(plain(to.dtype()));
            bits.bytes_mut().copy_from_slice(item.cast(to.dtype()).bytes());
            Map::copy(&[Input::Item(bits)], &as_bits(to)?).run(gpu)
        }
        Input::View(from) if from.dtype() == to.dtype() => {
            if transpose::try_copy(gpu, from, to)? {
                return Ok(());
            }
            Map::copy(&[Input::View(&as_bits(from)?)], &as_bits(to)?).run(gpu)
        }
        Input::View(_) => Map::copy(&[from], to).run(gpu),
    }
}

pub fn map(gpu: &Gpu, op: MapOp, dtype: DType, inputs: &[Input<'_>], out: &View) -> Result<()> {
    let op = (op != MapOp::Where).then_some(op);
    Map { op, dtype: Some(dtype), inputs, out, is_masked: false }.run(gpu)
}

pub fn fill_where(gpu: &Gpu, mask: &View, item: Item, target: &View) -> Result<()> {
    let dtype = target.dtype();
    // Another library's stream may be writing the other elements of a shared buffer. Only our own
    // queue can reach private memory, where storing whole words is faster.
    let is_masked = gpu.is_shared(target.buffer())?;
    let others = if is_masked { Input::Item(Item::zero(dtype)) } else { Input::View(target) };
    let inputs = &[Input::View(mask), Input::Item(item), others];
    Map { op: None, dtype: Some(dtype), inputs, out: target, is_masked }.run(gpu)
}

pub fn arange(gpu: &Gpu, start: Item, step: Item, out: &View) -> Result<()> {
    assert!(out.is_c_contiguous());
    gpu.kernel(&ARANGE, out.size())
        .computes_in(out.dtype())
        .typed("out", out)
        .number("size", out.size())
        .item("start", start.cast(out.dtype()))
        .item("step", step.cast(out.dtype()))
        .run(out.size())
}

/// Without an `op`, it copies one input or chooses between the last two of three.
struct Map<'a> {
    op: Option<MapOp>,
    dtype: Option<DType>,
    inputs: &'a [Input<'a>],
    out: &'a View,
    /// Whether it stores only where the first input is true.
    is_masked: bool,
}

impl<'a> Map<'a> {
    fn copy(inputs: &'a [Input<'a>; 1], out: &'a View) -> Self {
        Self { op: None, dtype: None, inputs, out, is_masked: false }
    }

    fn views(&self) -> SmallVec<[Option<&View>; 4]> {
        let inputs = self
            .inputs
            .iter()
            .map(|input| if let Input::View(view) = *input { Some(view) } else { None });
        [Some(self.out)].into_iter().chain(inputs).collect()
    }

    fn run(&self, gpu: &Gpu) -> Result<()> {
        let views = self.views();
        assert!(views.iter().flatten().all(|view| view.layout().broadcasts_to(self.out.shape())));
        let mut walk = Walk::in_memory_order(&views);
        if !gpu.specializes(walk.size()) || walk.size() == 0 {
            return self.launch(gpu, &walk, 1, [0; 4]);
        }
        let largest = views.iter().flatten().map(|view| view.dtype().size()).fold(1, usize::max);
        let lanes = widest(16 / largest, |lanes| {
            let suits = |(nth, view): (usize, &Option<&View>)| {
                nth > 0 && walk.is_repeated(nth)
                    || view.is_some_and(|view| {
                        walk.is_packed(nth, (view.address(), view.dtype().size()), lanes)
                    })
            };
            views.iter().enumerate().all(suits)
                && (walk.0.len() == 1 || walk.0[0].len.is_multiple_of(lanes))
        });
        self.launch(gpu, &walk, lanes, [0; 4])?;
        // What is left at the end of a single axis.
        let Some(axis) = walk.0.first_mut() else { return Ok(()) };
        let done = axis.len / lanes * lanes;
        axis.len -= done;
        let skipped = axis.strides.map(|stride| stride * done as isize);
        self.launch(gpu, &walk, 1, skipped)
    }

    fn launch(&self, gpu: &Gpu, whole: &Walk, lanes: usize, skipped: [isize; 4]) -> Result<()> {
        let (walk, views) = (whole.clone().in_steps_of(lanes), self.views());
        let operand = |launch: &mut crate::runtime::launch::arguments::Launch<'_>,
                       name,
                       nth: usize,
                       dtype| {
            launch.nested("Typed", name, |typed| {
                match views[nth] {
                    Some(view) => {
                        typed.bytes("", view.buffer(), view.layout().offset() + skipped[nth])
                    }
                    None => typed.pointer("", None),
                }
                .dtype("", Some(dtype))
            });
        };
        let mut launch = gpu.kernel(&MAP, whole.size());
        operand(&mut launch, "out", 0, self.out.dtype());
        launch
            .operation(self.op, self.dtype.unwrap_or(DType::Bool))
            .define("ARITY", self.inputs.len())
            .define("GIVES_BOOL", self.op.is_some_and(|op| op.entry().returns_bool).into())
            .define("LANES", lanes)
            .define("MASKED", self.is_masked.into())
            .items(if lanes > 1 { 2 } else { 4 })
            .dtype("dtype", self.dtype)
            .walk("walk", &walk, views.len())
            .array("Input", "inputs", self.inputs.len(), |launch, nth| {
                let (own_lanes, item) = match self.inputs[nth] {
                    Input::Item(item) => (0, item),
                    Input::View(_) => {
                        (if whole.is_repeated(nth + 1) { 1 } else { lanes }, Item::new(false))
                    }
                };
                launch.nested("", "", |input| {
                    operand(input, "", nth + 1, self.inputs[nth].dtype());
                    input.knob("", own_lanes).item("", item)
                });
            })
            .run(walk.size())
    }
}
