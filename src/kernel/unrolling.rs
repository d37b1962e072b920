//! Which loops a GPU's compiler is told to unroll.
//!
//! An array stays in registers only if every index into it is a constant, and a stencil is cheap only if its offsets
//! are. Both take loops that are unrolled in full. But that costs code, and time to compile it. So a loop is unrolled
//! if its rounds have a bound that is known before the launch, and all of them together stay within a budget.
//!
//! The macros put a line `@loop $n` before each loop of a C++ body, where fact `n` is a [`Loop`], and `@end` after it.

/// No longer array fits in registers.
const MOST_ROUNDS: u64 = 128;

/// The statements that a loop may become, with all that it calls. Most of them are checks that fold away.
const BUDGET: u64 = 60_000;

/// The most that a read of a view or a stencil counts for. The code for all kinds of grid is in it, and little remains.
pub(super) const STATEMENTS_OF_READ: u64 = 150;

/// The budget of a loop that has little to gain.
const SMALL_BUDGET: u64 = 1_500;

/// What the macros know of a loop.
#[derive(Clone, Copy)]
pub struct Loop {
    /// It has no more rounds than this, if that is known. The code is right even if this is not.
    pub most_rounds: Option<u64>,
    /// What the user has asked for.
    pub unroll: Unroll,
}

/// How a loop is to be unrolled.
#[derive(Clone, Copy)]
pub enum Unroll {
    /// In full if it is within the budget.
    Automatic {
        /// Whether the body uses the loop's counter, other than as a float. Only then is the gain large.
        uses_counter: bool,
    },
    /// `#[unroll]`.
    Fully,
    /// `#[unroll(n)]`.
    By(u32),
}

impl Unroll {
    /// `#[unroll(n)]` for a const `n`. With `usize::MAX` it is `#[unroll]`.
    pub const fn by(copies: usize) -> Self {
        match copies {
            1..=1024 => Self::By(copies as u32),
            usize::MAX => Self::Fully,
            _ => panic!("`#[unroll(n)]` takes a number from 1 to 1024, or `usize::MAX` for all rounds"),
        }
    }
}

/// The lowest and the highest value that an integer expression in the header of a loop can have.
#[derive(Clone, Copy)]
pub struct Estimate {
    low: i128,
    high: i128,
}

const fn min(a: i128, b: i128) -> i128 {
    if a < b { a } else { b }
}

const fn max(a: i128, b: i128) -> i128 {
    if a > b { a } else { b }
}

/// Nothing here can fail, since a loop that is never reached may have any bounds.
impl Estimate {
    /// Any value.
    pub const UNKNOWN: Self = Self { low: i128::MIN, high: i128::MAX };

    /// One value.
    pub const fn exactly(value: i128) -> Self {
        Self { low: value, high: value }
    }

    const fn around(a: i128, b: i128) -> Self {
        Self { low: min(a, b), high: max(a, b) }
    }

    /// The sum.
    pub const fn plus(self, other: Self) -> Self {
        Self { low: self.low.saturating_add(other.low), high: self.high.saturating_add(other.high) }
    }

    /// The difference.
    pub const fn minus(self, other: Self) -> Self {
        Self { low: self.low.saturating_sub(other.high), high: self.high.saturating_sub(other.low) }
    }

    /// The product.
    pub const fn times(self, other: Self) -> Self {
        let by_low = Self::around(self.low.saturating_mul(other.low), self.high.saturating_mul(other.low));
        let by_high = Self::around(self.low.saturating_mul(other.high), self.high.saturating_mul(other.high));
        Self { low: min(by_low.low, by_high.low), high: max(by_low.high, by_high.high) }
    }

    /// The quotient. It is right for a divisor that is one positive number.
    pub const fn over(self, divisor: Self) -> Self {
        let divisor = max(divisor.low, 1);
        Self { low: self.low / divisor, high: self.high / divisor }
    }

    /// The values of a counter that goes from `self` to `last`.
    pub const fn up_to(self, last: Self) -> Self {
        Self { low: self.low, high: last.high }
    }

    /// The most rounds that a counter with these values has, if it moves by `step`.
    pub const fn rounds(self, step: Self) -> u64 {
        if self.high < self.low {
            return 0;
        }
        let steps = self.high.saturating_sub(self.low) / max(step.low, 1);
        min(steps, u64::MAX as i128 - 1) as u64 + 1
    }
}

/// Some C++, with its size once all that it calls is inlined and its loops are unrolled.
#[derive(Default)]
pub(super) struct Code {
    pub text: String,
    pub statements: u64,
    /// Those of them in its own loops that stay loops. If that is most, little is gained by unrolling another around it.
    rolled_statements: u64,
}

/// Builds a body line by line.
#[derive(Default)]
pub(super) struct Unroller {
    /// The lines since the innermost open loop began.
    current: Code,
    /// Each open loop, with the lines before it. The innermost comes last.
    open: Vec<(Loop, Code)>,
}

impl Unroller {
    pub fn line(&mut self, line: &str, statements: u64) {
        self.current.text += line;
        self.current.text.push('\n');
        self.current.statements = self.current.statements.saturating_add(statements);
    }

    pub fn begin_loop(&mut self, facts: Loop) {
        self.open.push((facts, std::mem::take(&mut self.current)));
    }

    pub fn end_loop(&mut self) {
        let Some((facts, before)) = self.open.pop() else { return };
        let body = std::mem::replace(&mut self.current, before);
        let is_unrolled = facts.is_unrolled_in_full(&body);
        let copies = match facts.unroll {
            Unroll::By(copies) => {
                self.line(&format!("#pragma unroll {copies}"), 0);
                copies.into()
            }
            // Without a count, a bound that is constant only once an outer loop is unrolled will do.
            _ if is_unrolled => {
                self.line("#pragma unroll", 0);
                facts.most_rounds.unwrap_or(1)
            }
            _ => 1,
        };
        self.line(body.text.trim_end(), body.statements.saturating_mul(copies));
        if !is_unrolled {
            self.line("corpuscle::rejoin();", 0);
        }
        let rolled = if is_unrolled { body.rolled_statements } else { body.statements };
        self.current.rolled_statements = self.current.rolled_statements.saturating_add(rolled.saturating_mul(copies));
    }

    pub fn finish(self) -> Code {
        self.current
    }
}

impl Loop {
    fn is_unrolled_in_full(self, body: &Code) -> bool {
        match (self.unroll, self.most_rounds) {
            (Unroll::Fully, _) => true,
            (Unroll::Automatic { uses_counter }, Some(rounds)) => {
                let is_mostly_rolled = body.rolled_statements > body.statements / 2;
                let budget = if uses_counter && !is_mostly_rolled { BUDGET } else { SMALL_BUDGET };
                rounds <= MOST_ROUNDS && body.statements.saturating_mul(rounds) <= budget
            }
            (Unroll::Automatic { .. }, None) | (Unroll::By(_), _) => false,
        }
    }
}
