//! The extension module `raddle._raddle`. It converts arguments and errors, and leaves all computing
//! to the `raddle` crate.
//!
//! Each module uses only those listed before it: `interpreter`, `array`, `hooks`, `arguments`,
//! `device`, `interchange`, `operands`, then `functions`, `segments` and `kernel`, and `methods` last.

mod arguments;
mod array;
mod device;
mod functions;
mod hooks;
mod interchange;
mod interpreter;
mod kernel;
mod methods;
mod operands;
mod segments;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _raddle {
    #[pymodule_export]
    use crate::{
        array::PyArray,
        device::{
            _allow_avx512_extensions, _built_kernels, _compile_for_cuda, _default_device,
            _force_route, _has_avx512_extensions, _has_float64, _profile, _record_tasks,
            _search_gpus, PyDevice, devices, empty_cache, get_num_threads, get_simd_level,
            set_num_threads, set_simd_level, simd_levels, synchronize,
        },
        functions::conversion::{_operand, array, asarray, from_dlpack},
        functions::creation::{_allocate, _allocate_like, _arange, _fill, _linspace, eye},
        functions::cumulative::{_diff, cumprod, cumsum, cumulative_prod, cumulative_sum},
        functions::elementwise::{_functions, Function},
        functions::elementwise_options::{clip, isclose, round},
        functions::manipulation::{
            broadcast_shapes, concat, moveaxis, repeat, roll, stack, tile, tril, triu,
        },
        functions::merge_axes::merge_axes,
        functions::operation_table::{_c_functions, _operation_table},
        functions::products::{_tensordot, dot, matmul, vecdot},
        functions::promotion::result_type,
        functions::raw_memory::{_address, _whole_buffer},
        functions::reductions::{
            _vector_norm, all, any, argmax, argmin, count_nonzero, max, mean, min, prod,
            standard_deviation, sum, variance,
        },
        functions::sorting::{_partition, _unique, argsort, bincount, isin, searchsorted, sort},
        functions::take::{flatnonzero, put_along_axis, take, take_along_axis},
        hooks::{_install_hooks, _install_torch_hook},
        interchange::arrow::{
            _export_arrow, _export_arrow_stream, _pack_string_views, _read_arrow_schema,
            _unpack_string_views, ArrowSource,
        },
        interchange::streams::{_is_on_stream, _on_stream},
        kernel::per_segment::{SegmentLauncher, segment_layout},
        kernel::raw_kernel::CompiledKernel,
        kernel::{
            _cached, Bindings, Dispatcher, GpuProgram, Launcher, Structure, is_constant,
            launch_layout,
        },
        methods::flags::Flags,
        methods::indexing::OuterIndexer,
        segments::class::PySegments,
        segments::keys::_group_by_keys,
        segments::lists::{
            _list_diff, _list_quantiles, _list_rank, _list_rolling, _list_scan, _list_shift,
            _list_sort, _list_top_k, _list_unique,
        },
        segments::neighbors::{_nearest_neighbors, _neighbors_within},
        segments::ragged::Batch,
        segments::reduce::{_reduce_backward, ReduceBackward, segment_reduce, segment_reduce_vjp},
        segments::row_wise::{
            _softmax_backward, segment_broadcast, segment_cumsum, segment_softmax,
        },
        segments::sampling::{_farthest_points, _sample_rows},
        segments::torch::{
            _gradients_into, _reduce_into, _softmax_backward_into, _softmax_into, _take_into,
        },
    };

    use super::*;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        raddle::check_environment().map_err(interpreter::exceptions::Failure::from)?;
        raddle::gpu::set_blocking_hook(interpreter::gil::wait);
        // Daemon threads outlive the interpreter, whose last act is to call this.
        extern "C" fn shut_down() {
            raddle::shut_down();
        }
        // SAFETY: the GIL is held, and the function uses nothing of Python's.
        unsafe { pyo3::ffi::Py_AtExit(Some(shut_down)) };
        let folders = module.py().import("sys")?.getattr("path")?.try_iter()?;
        raddle::cuda::search_for_nvrtc_in(
            folders.filter_map(|folder| folder.ok()?.extract().ok()).collect(),
        );
        // PyO3 caches these classes in cells that must not be initialized during a fork, so
        // initialize them now. See `interpreter::object_cache`.
        module.py().get_type::<interpreter::exceptions::AxisError>();
        module.py().get_type::<pyo3::panic::PanicException>();
        module
            .add("KernelError", module.py().get_type::<interpreter::exceptions::KernelError>())?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
