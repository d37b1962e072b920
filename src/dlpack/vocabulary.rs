//! What DLPack calls our scalars and devices, and how errors name its own.

use crate::backend::{Device, Side};
use crate::kernel::scalar::Scalar;
use dlpark::ffi::{DLDataType, DLDataTypeCode, DLDevice, DLDeviceType};

pub(super) fn data_type(scalar: Scalar) -> DLDataType {
    let code = match scalar {
        Scalar::Bool => DLDataTypeCode::BOOL,
        Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => DLDataTypeCode::UINT,
        Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => DLDataTypeCode::INT,
        Scalar::F32 | Scalar::F64 => DLDataTypeCode::FLOAT,
    };
    DLDataType::scalar(code, 8 * scalar.bytes() as u8)
}

/// Where one side's copies are. Pinned memory counts as the CPU's, which more libraries take.
pub(super) fn place_of(device: &Device, side: Side) -> DLDevice {
    match device.cuda_ordinal() {
        Some(ordinal) if side == Side::Device => DLDevice::cuda(ordinal as i32),
        _ => DLDevice::CPU,
    }
}

pub(super) fn name_of_type(data_type: DLDataType) -> String {
    let DLDataType { code, bits, lanes } = data_type;
    let scalar = match code {
        DLDataTypeCode::BOOL => "bool".into(),
        DLDataTypeCode::UINT => format!("u{bits}"),
        DLDataTypeCode::INT => format!("i{bits}"),
        DLDataTypeCode::FLOAT => format!("f{bits}"),
        DLDataTypeCode(code) => format!("DLPack's type {code} with {bits} bits"),
    };
    if lanes == 1 { scalar } else { format!("{lanes} lanes of {scalar}") }
}

pub(super) fn name_of_place(place: DLDevice) -> String {
    match place.device_type {
        DLDeviceType::CPU | DLDeviceType::CUDAHOST => "the host".into(),
        DLDeviceType::CUDA => format!("GPU {}", place.device_id),
        DLDeviceType(kind) => format!("a device of DLPack's type {kind}"),
    }
}
