//! The structures of tvm-ffi's `c_api.h` and of `dlpack.h`, and the two functions that we call.

use std::ffi::{CStr, CString, c_char, c_void};
use std::slice;
use std::sync::OnceLock;

use libloading::os::unix::Library;

/// `TVMFFIAny`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Any {
    type_index: i32,
    small_string_len: u32,
    bits: u64,
}

/// The values of `TVMFFITypeIndex` that we know.
mod index {
    pub(super) const NONE: i32 = 0;
    pub(super) const INT: i32 = 1;
    pub(super) const BOOL: i32 = 2;
    pub(super) const FLOAT: i32 = 3;
    pub(super) const DL_TENSOR: i32 = 7;
    pub(super) const RAW_STRING: i32 = 8;
    pub(super) const SMALL_STRING: i32 = 11;
    pub(super) const STRING: i32 = 65;
    pub(super) const SHAPE: i32 = 69;
    pub(super) const TENSOR: i32 = 70;
    pub(super) const ARRAY: i32 = 71;
    pub(super) const BIG_INT: i32 = 78;
}

/// A `TVMFFIObject`, and the cell that follows it.
#[repr(C)]
struct Object<Cell> {
    header: [u64; 3],
    cell: Cell,
}

/// The start of the cell of a string, a shape or an array.
#[repr(C)]
struct Items<T> {
    data: *const T,
    len: usize,
}

/// `DLDevice`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct DlDevice {
    pub(super) kind: i32,
    pub(super) id: i32,
}

/// `DLDataType`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub(super) struct DlType {
    pub(super) code: u8,
    pub(super) bits: u8,
    pub(super) lanes: u16,
}

/// `DLTensor`.
#[repr(C)]
#[derive(Debug)]
pub(super) struct DlTensor {
    data: *mut c_void,
    pub(super) device: DlDevice,
    rank: i32,
    pub(super) dtype: DlType,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// # Safety
/// Unless there are none, the items must be valid for `'a`.
unsafe fn items<'a, T>(data: *const T, len: usize) -> &'a [T] {
    if len == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(data, len) }
}

impl DlTensor {
    pub(super) fn address(&self) -> u64 {
        (self.data.expose_provenance() as u64).wrapping_add(self.byte_offset)
    }

    pub(super) fn shape(&self) -> &[i64] {
        // SAFETY: a `DlTensor` only ever comes from the caller, with one extent for each axis.
        unsafe { items(self.shape, self.rank.max(0) as usize) }
    }

    /// None stands for row-major.
    pub(super) fn strides(&self) -> Option<&[i64]> {
        // SAFETY: as for the shape.
        (!self.strides.is_null()).then(|| unsafe { items(self.strides, self.shape().len()) })
    }
}

/// What an [`Any`] holds.
#[derive(Clone, Copy, Debug)]
pub(super) enum Value<'a> {
    None,
    Integer(i64),
    Bool(bool),
    Float(f64),
    Text(&'a [u8]),
    Tensor(&'a DlTensor),
    Shape(&'a [i64]),
    Array(&'a [Any]),
    Other(&'static str),
}

impl Value<'_> {
    pub(super) const fn in_words(&self) -> &'static str {
        match self {
            Self::None => "None",
            Self::Integer(_) => "an integer",
            Self::Bool(_) => "a bool",
            Self::Float(_) => "a float",
            Self::Text(_) => "a string",
            Self::Tensor(_) => "a tensor",
            Self::Shape(_) | Self::Array(_) => "a sequence",
            Self::Other(words) => words,
        }
    }
}

impl Any {
    /// # Safety
    /// They must be the arguments of a call that lasts for `'a`.
    pub(super) unsafe fn arguments<'a>(first: *const c_void, count: i32) -> &'a [Self] {
        // SAFETY: the caller's promise.
        unsafe { items(first.cast(), count.max(0) as usize) }
    }

    pub(super) const fn integer(value: i64) -> Self {
        Self::plain(index::INT, value as u64)
    }

    pub(super) const fn bool(value: bool) -> Self {
        Self::plain(index::BOOL, value as u64)
    }

    pub(super) const fn float(value: f64) -> Self {
        Self::plain(index::FLOAT, value.to_bits())
    }

    const fn plain(type_index: i32, bits: u64) -> Self {
        Self {
            type_index,
            small_string_len: 0,
            bits,
        }
    }

    pub(super) fn value(&self) -> Value<'_> {
        let pointer = std::ptr::with_exposed_provenance::<c_void>(self.bits as usize);
        // SAFETY: we make none that holds a pointer, so this is an argument of the call in progress,
        // and its index says what it points to.
        unsafe {
            match self.type_index {
                index::NONE => Value::None,
                index::INT => Value::Integer(self.bits as i64),
                index::BOOL => Value::Bool(self.bits != 0),
                index::FLOAT => Value::Float(f64::from_bits(self.bits)),
                index::DL_TENSOR => Value::Tensor(&*pointer.cast()),
                index::TENSOR => Value::Tensor(&(*pointer.cast::<Object<DlTensor>>()).cell),
                index::RAW_STRING => Value::Text(CStr::from_ptr(pointer.cast()).to_bytes()),
                index::SMALL_STRING => Value::Text(items(
                    (&raw const self.bits).cast(),
                    (self.small_string_len as usize).min(size_of::<u64>()),
                )),
                index::STRING => Value::Text(items_of(pointer)),
                index::SHAPE => Value::Shape(items_of(pointer)),
                index::ARRAY => Value::Array(items_of(pointer)),
                index::BIG_INT => Value::Other("an integer of more than 64 bits"),
                _ => Value::Other("an object of another type"),
            }
        }
    }
}

/// # Safety
/// The object must live for `'a`, and its cell start with items of this type.
unsafe fn items_of<'a, T>(object: *const c_void) -> &'a [T] {
    // SAFETY: the caller's promise.
    unsafe {
        let Items { data, len } = (*object.cast::<Object<Items<T>>>()).cell;
        items(data, len)
    }
}

/// The caller's tvm-ffi. It is found at run time, so that building needs no library of theirs.
pub(super) struct Runtime {
    raise: unsafe extern "C" fn(kind: *const c_char, message: *const c_char),
    stream: unsafe extern "C" fn(device_kind: i32, device_id: i32) -> *mut c_void,
}

impl Runtime {
    pub(super) fn get() -> Result<&'static Self, libloading::Error> {
        static FOUND: OnceLock<Runtime> = OnceLock::new();
        if let Some(found) = FOUND.get() {
            return Ok(found);
        }
        let process = Library::this();
        // SAFETY: these are the types in its headers, and whoever calls us keeps it loaded.
        let found = unsafe {
            Self {
                raise: *process.get(c"TVMFFIErrorSetRaisedFromCStr")?,
                stream: *process.get(c"TVMFFIEnvGetStream")?,
            }
        };
        Ok(FOUND.get_or_init(|| found))
    }

    pub(super) fn raise(&self, kind: &CStr, message: &str) {
        let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
        // SAFETY: both end in a zero, and it copies them.
        unsafe { (self.raise)(kind.as_ptr(), message.as_ptr()) }
    }

    /// The stream that this thread's caller works on.
    pub(super) fn stream(&self, device: DlDevice) -> *mut c_void {
        // SAFETY: it takes any two numbers.
        unsafe { (self.stream)(device.kind, device.id) }
    }
}
