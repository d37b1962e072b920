//! The operators that resolve to a helper.

/// An operator that a type can overload.
#[derive(Clone, Copy)]
pub struct Operator {
    /// The name of its trait in `std::ops`.
    pub name: &'static str,
    pub symbol: &'static str,
}

impl Operator {
    pub const NEG: Self = Self { name: "Neg", symbol: "-" };
    pub const NOT: Self = Self { name: "Not", symbol: "!" };
    pub const UNARY: [Self; 2] = [Self::NEG, Self::NOT];
    pub const BINARY: [Self; 10] = [
        Self { name: "Add", symbol: "+" },
        Self { name: "Sub", symbol: "-" },
        Self { name: "Mul", symbol: "*" },
        Self { name: "Div", symbol: "/" },
        Self { name: "Rem", symbol: "%" },
        Self { name: "BitAnd", symbol: "&" },
        Self { name: "BitOr", symbol: "|" },
        Self { name: "BitXor", symbol: "^" },
        Self { name: "Shl", symbol: "<<" },
        Self { name: "Shr", symbol: ">>" },
    ];
}
