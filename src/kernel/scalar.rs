//! The type of a plane, for files that name their columns at run time.

use std::fmt;

/// Any scalar, without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value {
    Integer(i128),
    Real(f64),
}

impl Value {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Real(value) => value,
        }
    }

    pub fn to_integer(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Real(value) => (value as i128 as f64 == value).then_some(value as i128),
        }
    }
}

/// The shortest text that reads back as the same number.
impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => fmt::Display::fmt(value, formatter),
            Self::Real(value) => fmt::Debug::fmt(value, formatter),
        }
    }
}

macro_rules! scalars {
    ($($kind:ident $ty:ident)*; $($real_kind:ident $real:ident)*) => {
        #[doc(hidden)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Scalar { Bool, $($kind,)* $($real_kind,)* }

        impl Scalar {
            pub(crate) fn bytes(self) -> usize {
                match self { Self::Bool => 1, $(Self::$kind => size_of::<$ty>(),)* $(Self::$real_kind => size_of::<$real>(),)* }
            }

            pub(crate) fn name(self) -> &'static str {
                match self { Self::Bool => "bool", $(Self::$kind => stringify!($ty),)* $(Self::$real_kind => stringify!($real),)* }
            }

            /// One row of a plane of this type.
            pub(crate) fn get(self, plane: &[u8], row: usize) -> Value {
                match self {
                    Self::Bool => Value::Integer(plane[row].into()),
                    $(Self::$kind => Value::Integer($ty::from_ne_bytes(plane.as_chunks().0[row]).into()),)*
                    $(Self::$real_kind => Value::Real($real::from_ne_bytes(plane.as_chunks().0[row]).into()),)*
                }
            }

            /// Returns `None` if the type cannot hold the value. A float may round it.
            pub(crate) fn set(self, plane: &mut [u8], row: usize, value: Value) -> Option<()> {
                match self {
                    Self::Bool => plane[row] = value.to_integer().filter(|bit| (0..2).contains(bit))? as u8,
                    $(Self::$kind => plane.as_chunks_mut().0[row] = $ty::try_from(value.to_integer()?).ok()?.to_ne_bytes(),)*
                    $(Self::$real_kind => {
                        let (exact, rounded) = (value.to_f64(), value.to_f64() as $real);
                        plane.as_chunks_mut().0[row] = (rounded.is_finite() == exact.is_finite()).then_some(rounded)?.to_ne_bytes();
                    })*
                }
                Some(())
            }
        }
    };
}

scalars!(U8 u8 U16 u16 U32 u32 U64 u64 I8 i8 I16 i16 I32 i32 I64 i64; F32 f32 F64 f64);
