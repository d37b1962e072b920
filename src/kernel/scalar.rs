//! The type of a plane as a value, for code that learns the types of its columns only at run time.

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

    /// Returns `None` for a float that is not a whole number.
    pub fn to_integer(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Real(value) => {
                let whole = value as i128;
                (whole as f64 == value).then_some(whole)
            }
        }
    }
}

/// It writes the shortest text that reads back as the same number.
impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => fmt::Display::fmt(value, formatter),
            Self::Real(value) => fmt::Debug::fmt(value, formatter),
        }
    }
}

macro_rules! scalars {
    (integers: $($integer_kind:ident $integer:ident),*; floats: $($float_kind:ident $float:ident),*;) => {
        /// The type of the values in a plane.
        #[doc(hidden)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Scalar {
            Bool,
            $($integer_kind,)*
            $($float_kind,)*
        }

        impl Scalar {
            pub(crate) fn bytes(self) -> usize {
                match self {
                    Self::Bool => 1,
                    $(Self::$integer_kind => size_of::<$integer>(),)*
                    $(Self::$float_kind => size_of::<$float>(),)*
                }
            }

            /// The name in Rust.
            pub(crate) fn name(self) -> &'static str {
                match self {
                    Self::Bool => "bool",
                    $(Self::$integer_kind => stringify!($integer),)*
                    $(Self::$float_kind => stringify!($float),)*
                }
            }

            /// Reads one row of a plane of this type.
            pub(crate) fn get(self, plane: &[u8], row: usize) -> Value {
                match self {
                    Self::Bool => Value::Integer(plane[row].into()),
                    $(Self::$integer_kind => Value::Integer($integer::from_ne_bytes(plane.as_chunks().0[row]).into()),)*
                    $(Self::$float_kind => Value::Real($float::from_ne_bytes(plane.as_chunks().0[row]).into()),)*
                }
            }

            /// Writes one row, or returns `None` if the type cannot hold the value. A float may round it.
            pub(crate) fn set(self, plane: &mut [u8], row: usize, value: Value) -> Option<()> {
                match self {
                    Self::Bool => {
                        let bit = value.to_integer().filter(|bit| matches!(bit, 0 | 1))?;
                        plane[row] = bit as u8;
                    }
                    $(Self::$integer_kind => {
                        let integer = $integer::try_from(value.to_integer()?).ok()?;
                        plane.as_chunks_mut().0[row] = integer.to_ne_bytes();
                    })*
                    $(Self::$float_kind => {
                        let exact = value.to_f64();
                        let rounded = exact as $float;
                        if exact.is_finite() && !rounded.is_finite() {
                            return None;
                        }
                        plane.as_chunks_mut().0[row] = rounded.to_ne_bytes();
                    })*
                }
                Some(())
            }
        }
    };
}

scalars! {
    integers: U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64;
    floats: F32 f32, F64 f64;
}
