extern crate self as corpuscle;

mod error;
mod kernel;
mod math;
mod backend;
mod comm;
mod context;
pub use backend::{Backend, Hardware};
pub use context::{Config, Context, Usage, run};

pub use corpuscle_macros::{Aggregate, helper, kernel};
pub use error::{Error, ErrorKind, Result};
pub use kernel::aggregate::{Aggregate, HasProperty, Particle, Property};
pub use kernel::reduce::Reduce;
pub use kernel::{ElementKernel, IndexKernel, Kernel, PairKernel};
pub use math::{Max, Min, Number, Random, Real, Vec2, Vec3, VecN};

/// What the macros' output calls. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::kernel::access::Access;
    pub use crate::kernel::aggregate::{Planes, PropertyInfo};
    pub use crate::kernel::data::{Data, Operand, Packer, largest};
    pub use crate::kernel::emitter::{Definition, Emitter};
    pub use crate::kernel::language::{At, Comparable, by_value, comparable, duplicate, items, step};
    pub use crate::kernel::operators::{Binary, Negate, Unary, op};
    pub use crate::kernel::reflect::{Call, Reflect, Slot, call, operand, value};
    pub use crate::kernel::{ElementKernel, IndexKernel, PairKernel, bind};

    pub mod methods {
        pub use crate::Reduce as _;
        pub use crate::math::{Integer as _, Number as _, Real as _};
    }
}
