//! Finds and runs NVRTC, NVIDIA's run-time compiler. The bindings are written by hand, so that
//! either major version can be opened by its full path.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use libloading::Library;
use raddle_core::{Result, ensure, error};

use super::{headers, signature};
use crate::drivers::binary::KernelBinary;
use crate::drivers::{Parameter, Program, c_string};

pub const PRELUDE: &str = include_str!("../../../kernels/prelude/cuda.h");

/// Each major version, newest first, with its folder in NVIDIA's Python packages.
const VERSIONS: [(i32, &str); 2] = [(13, "nvidia/cu13/lib"), (12, "nvidia/cuda_nvrtc/lib")];

static PACKAGE_FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Makes the search for NVRTC and cuBLAS start in these folders of Python packages. Only the first call has an
/// effect.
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
    parameters: Vec<Parameter>,
}

impl CudaBuild {
    pub(super) fn to_binary(&self) -> Vec<u8> {
        let parameters = self.parameters.clone();
        KernelBinary { symbol: &self.symbol, parameters, code: &self.cubin }.to_bytes()
    }
}

/// Compiles a source in the portable dialect for a compute capability such as 90. No GPU is needed.
/// The log lists the kernel's registers and spills.
pub fn compile_for_cuda(
    definitions: &str,
    source: &str,
    name: &str,
    capability: i32,
) -> Result<CudaBuild> {
    let (nvrtc, architecture) = Nvrtc::find(VERSIONS[0].0, capability)?;
    let (source, options) =
        (&[definitions, PRELUDE, source].concat(), &["--ptxas-options=-v".into()]);
    nvrtc.compile(Program { source, name, options, reads_types: false }, architecture)
}

fn package_folders() -> &'static [PathBuf] {
    PACKAGE_FOLDERS.get().map_or(&[], Vec::as_slice)
}

fn toolkit() -> PathBuf {
    std::env::var_os("CUDA_HOME").unwrap_or("/usr/local/cuda".into()).into()
}

/// The folders in which to look for one of NVIDIA's libraries, given its folder in a Python package.
pub(super) fn library_folders(in_package: &str) -> impl Iterator<Item = PathBuf> {
    let packages = package_folders().iter().map(move |folder| folder.join(in_package));
    // The empty path leaves the search to the system's loader.
    packages.chain([PathBuf::new(), toolkit().join("lib64")])
}

type Handle = *mut c_void;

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
    create = "nvrtcCreateProgram"(*mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
    destroy = "nvrtcDestroyProgram"(*mut Handle);
    add_name = "nvrtcAddNameExpression"(Handle, *const c_char);
    get_symbol = "nvrtcGetLoweredName"(Handle, *const c_char, *mut *const c_char);
    build = "nvrtcCompileProgram"(Handle, c_int, *const *const c_char);
    log_size = "nvrtcGetProgramLogSize"(Handle, *mut usize);
    get_log = "nvrtcGetProgramLog"(Handle, *mut u8);
    ptx_size = "nvrtcGetPTXSize"(Handle, *mut usize);
    get_ptx = "nvrtcGetPTX"(Handle, *mut u8);
    cubin_size = "nvrtcGetCUBINSize"(Handle, *mut usize);
    get_cubin = "nvrtcGetCUBIN"(Handle, *mut u8);
}

impl Nvrtc {
    /// Returns the newest NVRTC that works with a driver for CUDA `major` and supports the compute
    /// capability, and the architecture to compile for.
    pub fn find(major: i32, capability: i32) -> Result<(&'static Self, i32)> {
        static LOADED: [OnceLock<Option<Nvrtc>>; 2] = [const { OnceLock::new() }; 2];
        ensure!(
            major >= 12,
            Device,
            "NVIDIA's driver is for CUDA {major}; upgrade it to 12 or later"
        );
        let usable = VERSIONS.iter().zip(&LOADED).filter(|((version, _), _)| *version <= major);
        let mut found = usable.filter_map(|(&(version, folder), slot)| {
            slot.get_or_init(|| Self::load(version, folder)).as_ref()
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
        let mut nvrtc =
            library_folders(in_package).find_map(|folder| Self::load_from(&folder, major))?;
        let [major, minor] = &mut nvrtc.version;
        // SAFETY: the call writes two integers.
        unsafe { (nvrtc.get_version)(major, minor) };
        Some(nvrtc)
    }

    fn load_from(folder: &Path, major: i32) -> Option<Self> {
        // SAFETY: the initializers of NVIDIA's libraries have no preconditions.
        let open = |path: PathBuf| unsafe { Library::new(path) }.ok();
        let library = open(folder.join(format!("libnvrtc.so.{major}")))?;
        // NVRTC opens its builtins library by bare name. Outside the library path, that works only
        // if the library is already loaded.
        let builtins = format!("libnvrtc-builtins.so.{major}");
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&builtins) {
                std::mem::forget(open(entry.path()));
            }
        }
        Self::bind(library)
    }

    /// Returns `capability` if this NVRTC supports it, or else x.0, whose machine code runs on
    /// every x.y. Other minor versions are not tried, because they may belong to Tegra chips.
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

    fn options(&self, program: Program<'_>, architecture: i32) -> Vec<String> {
        let mut options =
            vec![format!("--gpu-architecture=sm_{architecture}"), "--diag-suppress=177".into()];
        let chooses_fusion =
            |option: &String| option.contains("fmad") || option.contains("fast_math");
        if !program.options.iter().any(chooses_fusion) {
            options.push("--fmad=false".into());
        }
        // From 12.9 NVRTC keeps a cache of its own. That would duplicate raddle's, and a hit in it
        // leaves the log empty.
        options.extend((self.version >= [12, 9]).then(|| "--no-cache".into()));
        options.extend_from_slice(program.options);
        if program.has_includes() {
            let folders = headers::folders(self.version[0], package_folders(), &toolkit());
            options.extend(folders.iter().map(|folder| format!("-I{}", folder.display())));
        }
        options
    }

    pub fn compile(&self, program: Program<'_>, architecture: i32) -> Result<CudaBuild> {
        let Program { source, name, reads_types, .. } = program;
        // The declarations go first. They do not shift the line numbers in errors, because the
        // user's source has a `#line` directive.
        let declarations = if reads_types { signature::declarations() } else { String::new() };
        let compilation = Compilation::new(self, &c_string(&(declarations + source))?)?;
        let kernel = c_string(name)?;
        let types = reads_types.then(|| c_string(&signature::expression(name))).transpose()?;
        let options = self.options(program, architecture);
        let options = options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>>>()?;
        let is_built =
            compilation.run([Some(&kernel), types.as_ref()].into_iter().flatten(), &options);

        let log = compilation.output(self.log_size, self.get_log);
        let log = String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned();
        let symbol = is_built.then(|| compilation.symbol(&kernel)).flatten().ok_or_else(|| {
            let advice = headers::advice(self.version[0], &log);
            error!(Kernel, "NVRTC could not build {name:?}:\n{log}{advice}")
        })?;
        let ptx = compilation.output(self.ptx_size, self.get_ptx);
        let types = types.and_then(|types| compilation.symbol(&types));
        let parameters =
            signature::parameters(&String::from_utf8_lossy(&ptx), &symbol, types.as_deref())
                .ok_or_else(|| error!(Kernel, "the source has no kernel named {name:?}"))?;
        let cubin = compilation.output(self.cubin_size, self.get_cubin);
        ensure!(
            !cubin.is_empty(),
            Kernel,
            "NVRTC gave no machine code for {name:?} with its options"
        );
        Ok(CudaBuild { cubin, log, symbol, parameters })
    }
}

/// An `nvrtcProgram`, which is destroyed when this is dropped.
struct Compilation<'a> {
    nvrtc: &'a Nvrtc,
    handle: Handle,
}

impl<'a> Compilation<'a> {
    fn new(nvrtc: &'a Nvrtc, source: &CStr) -> Result<Self> {
        let standard_library = c_string(headers::STANDARD_LIBRARY)?;
        let names = headers::STANDARD_NAMES.map(CStr::as_ptr);
        let (texts, mut handle) = (names.map(|_| standard_library.as_ptr()), null_mut());
        // SAFETY: both lists have the given length, and NVRTC copies the strings.
        let status = unsafe {
            (nvrtc.create)(
                &mut handle,
                source.as_ptr(),
                c"kernel".as_ptr(),
                names.len() as c_int,
                texts.as_ptr(),
                names.as_ptr(),
            )
        };
        ensure!(status == 0, Device, "NVRTC failed to start, with error {status}");
        Ok(Self { nvrtc, handle })
    }

    /// Compiles the program and returns whether that succeeded. [`symbol`](Self::symbol) then gives
    /// the mangled name of each of `expressions`.
    fn run<'e>(&self, expressions: impl Iterator<Item = &'e CString>, options: &[CString]) -> bool {
        for expression in expressions {
            // SAFETY: the program is live, and NVRTC copies the string.
            unsafe { (self.nvrtc.add_name)(self.handle, expression.as_ptr()) };
        }
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the program is live, and the list has the given length.
        unsafe { (self.nvrtc.build)(self.handle, options.len() as c_int, options.as_ptr()) == 0 }
    }

    fn symbol(&self, expression: &CStr) -> Option<String> {
        let mut symbol = null();
        // SAFETY: the program is live, and the call writes only the pointer.
        let status =
            unsafe { (self.nvrtc.get_symbol)(self.handle, expression.as_ptr(), &mut symbol) };
        // SAFETY: on success, `symbol` points to a string that lives as long as the program.
        (status == 0).then(|| unsafe { CStr::from_ptr(symbol) }.to_string_lossy().into_owned())
    }

    /// Reads the log, the PTX or the cubin, given NVRTC's functions for its size and its contents.
    fn output(
        &self,
        get_size: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
        get: unsafe extern "C" fn(Handle, *mut u8) -> c_int,
    ) -> Vec<u8> {
        let mut size = 0;
        // SAFETY: the program is live, and the call writes only the size.
        unsafe { get_size(self.handle, &mut size) };
        let mut bytes = vec![0; size];
        if size > 0 {
            // SAFETY: the call writes `size` bytes, which is the vector's length.
            unsafe { get(self.handle, bytes.as_mut_ptr()) };
        }
        bytes
    }
}

impl Drop for Compilation<'_> {
    fn drop(&mut self) {
        // SAFETY: `self` owns the program, and no string from the program is still borrowed.
        unsafe { (self.nvrtc.destroy)(&mut self.handle) };
    }
}
