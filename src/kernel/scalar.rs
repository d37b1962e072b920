//! The type of a plane, for files that name their columns at run time.

use super::aggregate::Planes;
use serde::{Deserialize, Serialize};

macro_rules! scalars {
    ($($kind:ident $ty:ident)*) => {
        #[doc(hidden)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub enum Scalar { Bool, $($kind),* }

        impl Scalar {
            pub(crate) fn bytes(self) -> usize {
                match self {
                    Self::Bool => 1,
                    $(Self::$kind => size_of::<$ty>()),*
                }
            }

            /// Stores the value and moves `planes` past this one. Returns false if an integer or a `bool` cannot hold it.
            ///
            /// # Safety
            /// As `Planes::store`.
            pub(crate) unsafe fn store(self, planes: &mut Planes, index: usize, value: f64) -> bool {
                // SAFETY: the caller's promise.
                let stored = unsafe {
                    match self {
                        Self::Bool => {
                            planes.take::<bool>().store(index, &(value != 0.0));
                            f64::from(value != 0.0)
                        }
                        $(Self::$kind => {
                            planes.take::<$ty>().store(index, &(value as $ty));
                            value as $ty as f64
                        })*
                    }
                };
                stored == value || self == Self::F32 && stored.is_finite()
            }
        }
    };
}

scalars!(U8 u8 U16 u16 U32 u32 U64 u64 I8 i8 I16 i16 I32 i32 I64 i64 F32 f32 F64 f64);
