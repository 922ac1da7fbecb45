//! NVIDIA's run-time compiler. It is bound by hand, to open either major version by its full path.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use libloading::Library;
use raddle_core::{Result, ensure, error};

use super::c_string;

pub const PRELUDE: &str = include_str!("../../kernels/cuda.h");

/// Each major version, newest first, with its folder in NVIDIA's Python packages.
const VERSIONS: [(i32, &str); 2] = [(13, "nvidia/cu13/lib"), (12, "nvidia/cuda_nvrtc/lib")];

static PACKAGE_FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Makes the search for NVRTC start in these folders of Python packages. The first call counts.
pub fn search_packages_in(folders: Vec<PathBuf>) {
    PACKAGE_FOLDERS.get_or_init(|| folders);
}

/// A kernel as NVRTC built it.
pub struct CudaBuild {
    /// The machine code.
    pub cubin: Vec<u8>,
    /// The compiler's messages.
    pub log: String,
    symbol: String,
    parameter_bytes: Vec<usize>,
}

impl CudaBuild {
    /// A line with the symbol and the size of each parameter, then the machine code.
    pub(super) fn binary(&self) -> Vec<u8> {
        let sizes: String = self.parameter_bytes.iter().map(|bytes| format!(" {bytes}")).collect();
        [format!("{}{sizes}\n", self.symbol).as_bytes(), &self.cubin].concat()
    }
}

/// The reverse of [`CudaBuild::binary`].
pub(super) fn split_binary(binary: &[u8]) -> Result<(&str, Vec<usize>, &[u8])> {
    let split = || {
        let end = binary.iter().position(|&byte| byte == b'\n')?;
        let mut words = str::from_utf8(&binary[..end]).ok()?.split(' ');
        Some((
            words.next()?,
            words.map(|word| word.parse().ok()).collect::<Option<_>>()?,
            &binary[end + 1..],
        ))
    };
    split().ok_or_else(|| error!(Device, "a compiled kernel has no header"))
}

/// Compiles a source in the portable dialect for a compute capability such as 90, with no need of
/// a GPU. The log lists the registers and spills.
pub fn compile_for_cuda(
    definitions: &str,
    source: &str,
    name: &str,
    capability: i32,
) -> Result<CudaBuild> {
    let (nvrtc, architecture) = Nvrtc::find(VERSIONS[0].0, capability)?;
    nvrtc.compile(&[definitions, PRELUDE, source].concat(), name, architecture, true)
}

type Program = *mut c_void;

macro_rules! functions {
    ($($field:ident = $symbol:literal($($parameter:ty),*);)*) => {
        pub struct Nvrtc {
            pub version: [c_int; 2],
            $($field: unsafe extern "C" fn($($parameter),*) -> c_int,)*
        }

        impl Nvrtc {
            fn bind(library: Library) -> Option<Self> {
                // SAFETY: the types are those of `nvrtc.h`, and the library is never unloaded.
                let nvrtc = unsafe { Self { version: [0; 2], $($field: *library.get($symbol).ok()?,)* } };
                std::mem::forget(library);
                Some(nvrtc)
            }
        }
    };
}

functions! {
    get_version = "nvrtcVersion"(*mut c_int, *mut c_int);
    count_architectures = "nvrtcGetNumSupportedArchs"(*mut c_int);
    get_architectures = "nvrtcGetSupportedArchs"(*mut c_int);
    create = "nvrtcCreateProgram"(*mut Program, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
    destroy = "nvrtcDestroyProgram"(*mut Program);
    add_name = "nvrtcAddNameExpression"(Program, *const c_char);
    get_symbol = "nvrtcGetLoweredName"(Program, *const c_char, *mut *const c_char);
    build = "nvrtcCompileProgram"(Program, c_int, *const *const c_char);
    log_size = "nvrtcGetProgramLogSize"(Program, *mut usize);
    get_log = "nvrtcGetProgramLog"(Program, *mut u8);
    ptx_size = "nvrtcGetPTXSize"(Program, *mut usize);
    get_ptx = "nvrtcGetPTX"(Program, *mut u8);
    cubin_size = "nvrtcGetCUBINSize"(Program, *mut usize);
    get_cubin = "nvrtcGetCUBIN"(Program, *mut u8);
}

impl Nvrtc {
    /// The newest NVRTC that a driver for CUDA `major` can use and that knows the GPU, and the
    /// architecture to ask it for.
    pub fn find(major: i32, capability: i32) -> Result<(&'static Self, i32)> {
        static LOADED: [OnceLock<Option<Nvrtc>>; 2] = [const { OnceLock::new() }; 2];
        ensure!(
            major >= 12,
            Device,
            "NVIDIA's driver is for CUDA {major}; upgrade it to 12 or later"
        );
        let usable = VERSIONS.iter().zip(&LOADED).filter(|((own, _), _)| *own <= major);
        let mut found = usable.filter_map(|(&(own, folder), slot)| {
            slot.get_or_init(|| Self::load(own, folder)).as_ref()
        });
        let (wanted, package) = if major == 12 || capability < 75 {
            (12, "nvidia-cuda-nvrtc-cu12")
        } else {
            (13, "nvidia-cuda-nvrtc")
        };
        found.find_map(|nvrtc| Some((nvrtc, nvrtc.architecture_for(capability)?))).ok_or_else(|| {
            error!(
                Device,
                "no libnvrtc.so.{wanted} that knows sm_{capability} was found in Python's packages, \
                 on the library path or in $CUDA_HOME/lib64; run pip install --upgrade {package}"
            )
        })
    }

    fn load(major: i32, in_package: &str) -> Option<Self> {
        let packages =
            PACKAGE_FOLDERS.get().into_iter().flatten().map(|folder| folder.join(in_package));
        let toolkit =
            PathBuf::from(std::env::var_os("CUDA_HOME").unwrap_or("/usr/local/cuda".into()));
        // The empty path leaves the search to the system's loader.
        let mut folders = packages.chain([PathBuf::new(), toolkit.join("lib64")]);
        let mut nvrtc = folders.find_map(|folder| Self::load_from(&folder, major))?;
        let [major, minor] = &mut nvrtc.version;
        // SAFETY: it writes two integers.
        unsafe { (nvrtc.get_version)(major, minor) };
        Some(nvrtc)
    }

    fn load_from(folder: &Path, major: i32) -> Option<Self> {
        // SAFETY: NVIDIA's libraries are safe to load.
        let open = |path: PathBuf| unsafe { Library::new(path) }.ok();
        let library = open(folder.join(format!("libnvrtc.so.{major}")))?;
        // It asks for its companion by bare name, which only works if that is loaded already.
        let companion = format!("libnvrtc-builtins.so.{major}");
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&companion) {
                std::mem::forget(open(entry.path()));
            }
        }
        Self::bind(library)
    }

    /// Machine code for capability x.0 runs on every x.y. That for other minors may be a Tegra's.
    fn architecture_for(&self, capability: i32) -> Option<i32> {
        let mut count = 0;
        // SAFETY: the first call says how many integers the second writes.
        let known = unsafe {
            (self.count_architectures)(&mut count);
            let mut known = vec![0; count as usize];
            (self.get_architectures)(known.as_mut_ptr());
            known
        };
        [capability, capability / 10 * 10].into_iter().find(|wanted| known.contains(wanted))
    }

    pub fn compile(
        &self,
        source: &str,
        name: &str,
        architecture: i32,
        is_verbose: bool,
    ) -> Result<CudaBuild> {
        let (text, expression) = (c_string(source)?, c_string(name)?);
        let target = c_string(&format!("--gpu-architecture=sm_{architecture}"))?;
        let mut options =
            vec![target.as_ptr(), c"--fmad=false".as_ptr(), c"--diag-suppress=177".as_ptr()];
        // It would keep a second cache beside ours, and say nothing of what it finds there.
        options.extend((self.version >= [12, 9]).then_some(c"--no-cache".as_ptr()));
        options.extend(is_verbose.then_some(c"--ptxas-options=-v".as_ptr()));
        let (mut program, mut symbol) = (null_mut(), null());
        // SAFETY: all strings outlive the program, and what it owns is copied before it is destroyed.
        unsafe {
            let status =
                (self.create)(&mut program, text.as_ptr(), c"kernel".as_ptr(), 0, null(), null());
            ensure!(status == 0, Device, "NVRTC failed to start, with error {status}");
            (self.add_name)(program, expression.as_ptr());
            let is_built = (self.build)(program, options.len() as c_int, options.as_ptr()) == 0
                && (self.get_symbol)(program, expression.as_ptr(), &mut symbol) == 0;
            let symbol = is_built.then(|| CStr::from_ptr(symbol).to_string_lossy().into_owned());
            let [log, ptx, cubin] = [
                (self.log_size, self.get_log),
                (self.ptx_size, self.get_ptx),
                (self.cubin_size, self.get_cubin),
            ]
            .map(|(get_size, get)| {
                let mut size = 0;
                get_size(program, &mut size);
                let mut bytes = vec![0; size];
                get(program, bytes.as_mut_ptr());
                bytes
            });
            (self.destroy)(&mut program);

            let log = String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned();
            let symbol =
                symbol.ok_or_else(|| error!(Kernel, "NVRTC could not build {name:?}:\n{log}"))?;
            let parameter_bytes = parameter_bytes(&String::from_utf8_lossy(&ptx), &symbol)
                .ok_or_else(|| error!(Kernel, "the source has no kernel named {name:?}"))?;
            Ok(CudaBuild { cubin, log, symbol, parameter_bytes })
        }
    }
}

/// Reads `.entry symbol(.param .u64 a, .param .align 8 .b8 b[24])`. The driver would not check a
/// launch's arguments against it.
fn parameter_bytes(ptx: &str, symbol: &str) -> Option<Vec<usize>> {
    let list = ptx.split_once(&format!(".entry {symbol}("))?.1.split_once(')')?.0;
    let size = |parameter: &str| {
        let bits = |word: &str| word.strip_prefix('.')?.get(1..)?.parse::<usize>().ok();
        let count =
            parameter.split_once('[').map_or(Ok(1), |(_, rest)| rest.trim_end_matches(']').parse());
        Some(parameter.split_whitespace().find_map(bits)? / 8 * count.ok()?)
    };
    list.split(',').map(str::trim).filter(|parameter| !parameter.is_empty()).map(size).collect()
}
