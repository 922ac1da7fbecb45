//! Elementwise functions, copies, casts, fills and `where`, all through one kernel.

use raddle_core::{DType, Input, Item, Kind, MapOp, Result, View};
use smallvec::SmallVec;

use super::transpose;
use crate::runtime::Gpu;
use crate::runtime::launch::{
    JointLayout, KernelSource, LaunchBuilder, kernel_source, widest_lanes,
};

static KERNEL: KernelSource = kernel_source!(
    "elementwise" / "map",
    "prelude/dtypes.h",
    "prelude/numbers.h",
    "prelude/reals.h"
);

pub fn copy(gpu: &Gpu, from: Input<'_>, to: &View) -> Result<()> {
    // A copy needs no arithmetic, so it treats elements as unsigned integers, and all dtypes of one
    // size share a kernel.
    let bits_dtype = |dtype: DType| {
        if dtype.kind() == Kind::Complex {
            dtype
        } else {
            DType::of(Kind::Unsigned, dtype.size()).unwrap_or(dtype)
        }
    };
    let as_bits = |view: &View| {
        View::new(view.buffer().clone(), view.layout().clone(), bits_dtype(view.dtype()))
    };
    match from {
        _ if to.size() == 0 => Ok(()),
        Input::Item(item) => {
            let mut bits = Item::zero(bits_dtype(to.dtype()));
            bits.bytes_mut().copy_from_slice(item.cast(to.dtype()).bytes());
            MapLaunch::copy(&[Input::Item(bits)], &as_bits(to)?).run(gpu)
        }
        Input::View(from) if from.dtype() == to.dtype() => {
            if transpose::try_copy(gpu, from, to)? {
                return Ok(());
            }
            MapLaunch::copy(&[Input::View(&as_bits(from)?)], &as_bits(to)?).run(gpu)
        }
        Input::View(_) => MapLaunch::copy(&[from], to).run(gpu),
    }
}

pub fn map(gpu: &Gpu, op: MapOp, dtype: DType, inputs: &[Input<'_>], out: &View) -> Result<()> {
    let op = (op != MapOp::Where).then_some(op);
    MapLaunch { op, dtype: Some(dtype), inputs, out, is_masked: false }.run(gpu)
}

pub fn fill_where(gpu: &Gpu, mask: &View, item: Item, target: &View) -> Result<()> {
    let dtype = target.dtype();
    // If the buffer is shared, another library's stream may be writing the unselected elements, so
    // only the selected ones may be stored. In private memory it is faster to store whole words,
    // rewriting the unselected elements with their own values.
    let is_masked = gpu.is_shared(target.buffer())?;
    let others = if is_masked { Input::Item(Item::zero(dtype)) } else { Input::View(target) };
    let inputs = &[Input::View(mask), Input::Item(item), others];
    MapLaunch { op: None, dtype: Some(dtype), inputs, out: target, is_masked }.run(gpu)
}

/// One use of `map.c`. Without an `op`, it copies its one input, or acts as `where` on three.
struct MapLaunch<'a> {
    op: Option<MapOp>,
    dtype: Option<DType>,
    inputs: &'a [Input<'a>],
    out: &'a View,
    /// Whether to store only where the first input is true.
    is_masked: bool,
}

impl<'a> MapLaunch<'a> {
    fn copy(inputs: &'a [Input<'a>; 1], out: &'a View) -> Self {
        Self { op: None, dtype: None, inputs, out, is_masked: false }
    }

    /// The output and then each input, with `None` for a scalar.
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
        let mut layout = JointLayout::in_memory_order(&views);
        if !gpu.specializes(layout.size()) || layout.size() == 0 {
            return self.launch(gpu, &layout, 1, [0; 4]);
        }
        let largest = views.iter().flatten().map(|view| view.dtype().size()).fold(1, usize::max);
        let lanes = widest_lanes(16 / largest, |lanes| {
            let is_aligned = |(nth, view): (usize, &Option<&View>)| {
                nth > 0 && layout.is_broadcast(nth)
                    || view.is_some_and(|view| {
                        layout.is_vectorizable(nth, view.address(), view.dtype().size(), lanes)
                    })
            };
            views.iter().enumerate().all(is_aligned)
                && (layout.axes.len() == 1 || layout.axes[0].len.is_multiple_of(lanes))
        });
        self.launch(gpu, &layout, lanes, [0; 4])?;
        // A single axis need not be a multiple of `lanes`, so a second launch does the remainder.
        let Some(axis) = layout.axes.first_mut() else { return Ok(()) };
        let done = axis.len / lanes * lanes;
        axis.len -= done;
        let skipped = axis.strides.map(|stride| stride * done as isize);
        self.launch(gpu, &layout, 1, skipped)
    }

    /// Launches with `lanes` elements in each word, starting `skipped` bytes into each operand.
    fn launch(
        &self,
        gpu: &Gpu,
        in_elements: &JointLayout,
        lanes: usize,
        skipped: [isize; 4],
    ) -> Result<()> {
        let (layout, views) = (in_elements.clone().in_steps_of(lanes), self.views());
        let operand = |launch: &mut LaunchBuilder<'_>, name, nth: usize, dtype| {
            launch.nested("TypedPointer", name, |typed| {
                match views[nth] {
                    Some(view) => {
                        typed.bytes("", view.buffer(), view.layout().offset() + skipped[nth])
                    }
                    None => typed.pointer("", None),
                }
                .dtype("", Some(dtype))
            });
        };
        let mut launch = gpu.kernel(&KERNEL, in_elements.size());
        operand(&mut launch, "out", 0, self.out.dtype());
        launch
            .operation(self.op, self.dtype.unwrap_or(DType::Bool))
            .define("ARITY", self.inputs.len())
            .define("GIVES_BOOL", self.op.is_some_and(|op| op.entry().returns_bool).into())
            .define("LANES", lanes)
            .define("MASKED", self.is_masked.into())
            .items(if lanes > 1 { 2 } else { 4 })
            .dtype("dtype", self.dtype)
            .layout("layout", &layout, views.len())
            .array("MapInput", "inputs", self.inputs.len(), |launch, nth| {
                let (own_lanes, item) = match self.inputs[nth] {
                    Input::Item(item) => (0, item),
                    Input::View(_) => (
                        if in_elements.is_broadcast(nth + 1) { 1 } else { lanes },
                        Item::new(false),
                    ),
                };
                launch.nested("", "", |input| {
                    operand(input, "", nth + 1, self.inputs[nth].dtype());
                    input.specialize("", own_lanes).item("", item)
                });
            })
            .run(layout.size())
    }
}
