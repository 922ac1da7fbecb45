//! The kernels' sources, each with the headers that it needs.

/// A kernel: the file `kernels/FOLDER/NAME.c`, whose entry point has that name.
#[derive(Debug)]
pub struct Source {
    pub name: &'static str,
    pub parts: &'static [&'static str],
}

macro_rules! sources {
    ($($constant:ident = $folder:literal $name:literal $(+ $header:literal)*;)*) => {
        $(pub static $constant: Source = Source {
            name: $name,
            parts: &[
                include_str!("../../../kernels/prelude/base.h"),
                $(include_str!(concat!("../../../kernels/", $header, ".h")),)*
                include_str!(concat!("../../../kernels/", $folder, $name, ".c")),
            ],
        };)*
    };
}

sources! {
    BOUNDS = "sort/" "key_offsets";
    CLAIM = "index/" "find_last_writes";
    COUNT_DIGITS = "sort/" "radix_count";
    COUNT_PIECES = "segments/" "count_pieces";
    GATHER = "index/" "gather" + "prelude/dtypes" + "index/indices";
    MAP = "elementwise/" "map" + "prelude/dtypes" + "prelude/numbers" + "prelude/reals";
    MASKED = "mask/" "compress_expand" + "prelude/group_sum";
    MATMUL = "axes/" "matmul" + "prelude/dtypes" + "prelude/numbers" + "prelude/reals";
    PACK_MASK = "mask/" "pack_mask" + "prelude/group_sum";
    PLACE_DIGITS = "sort/" "radix_scatter" + "prelude/group_sum";
    PREFIX_SUM = "" "prefix_sum" + "prelude/dtypes" + "prelude/group_sum";
    ARANGE = "elementwise/" "arange" + "prelude/dtypes" + "prelude/numbers" + "prelude/reals";
    REDUCE = "axes/" "reduce" + "prelude/dtypes" + "prelude/numbers" + "prelude/reals" + "prelude/terms";
    RUNS = "index/" "ordered_scatter" + "prelude/dtypes" + "prelude/numbers" + "prelude/reals";
    SEARCH_SORTED = "sort/" "search_sorted" + "prelude/dtypes" + "sort/keys";
    SEGMENT_REDUCE = "segments/" "segment_reduce" + "prelude/dtypes" + "prelude/numbers" + "prelude/reals" + "prelude/terms" + "index/indices" + "segments/tasks";
    SEGMENT_SCAN = "segments/" "segment_scan" + "prelude/dtypes" + "prelude/numbers" + "prelude/reals";
    SEGMENT_SOFTMAX = "segments/" "segment_softmax" + "prelude/dtypes" + "prelude/numbers" + "prelude/reals" + "prelude/terms" + "index/indices" + "segments/tasks";
    SEGMENT_MAP = "segments/" "segment_map" + "prelude/dtypes" + "prelude/numbers" + "prelude/reals" + "prelude/terms" + "index/indices" + "segments/tasks";
    SLOTS = "index/" "check_indices" + "prelude/dtypes" + "index/indices";
    SORT_KEYS = "sort/" "sort_keys" + "prelude/dtypes" + "sort/keys";
    SURVEY = "segments/" "check_offsets";
    TRANSFER = "index/" "flat_gather_scatter";
    TRANSPOSE = "elementwise/" "transpose";
}
