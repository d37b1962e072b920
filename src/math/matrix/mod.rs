//! Small matrices and their decompositions.
//!
//! A GPU keeps an array in registers only if every index into it is known once the loops are unrolled. So no index here
//! depends on the data. A large matrix is in memory anyway, and even a partly unrolled factorisation takes several times
//! as long to compile. `#[unroll]` cannot depend on the size, so macros define those nests of loops in both ways.

mod cholesky;
mod eigen;
mod jacobi;
mod lu;
mod operators;
mod svd;
mod triangle;

pub use cholesky::Cholesky;
pub use eigen::SymmetricEigen;
pub use lu::Lu;
pub use svd::Svd;

use super::real::Real;
use super::vector::VecN;
use corpuscle_macros::{Aggregate, helper};

/// A thread has 255 registers, and an `f64` takes two.
const LARGEST_IN_REGISTERS: usize = 10;

/// How a decomposition's loops are unrolled: in full if that keeps the matrix in registers, and else not at all.
const fn unrolling(size: usize) -> usize {
    if size <= LARGEST_IN_REGISTERS { usize::MAX } else { 1 }
}

/// A matrix of `M` rows and `N` columns, for sizes up to about 20. `MatN<R, N>` is square.
///
/// `m[i]` is a row, and `m[i][j]` an entry. `*` is the product with a number, a column vector or a matrix. A matrix can be
/// a property, a kernel's argument, or a result that is summed.
///
/// | to | call |
/// |---|---|
/// | solve a linear system | [`lu`](Self::lu), [`cholesky`](Self::cholesky), [`inverse`](Self::inverse) |
/// | find principal axes | [`symmetric_eigen`](Self::symmetric_eigen) |
/// | split a deformation into rotations and stretches | [`svd`](Self::svd) |
///
/// ```
/// use corpuscle::numerics::Mat3;
/// use corpuscle::{Vec3, Vector, kernel};
///
/// #[kernel]
/// fn inertia(x: &Vec3) -> Mat3 {
///     Mat3::IDENTITY * x.norm_squared() - Mat3::outer(*x, *x)
/// }
///
/// let mut masses = Vector::from(vec![Vec3::new(1.0, 0.0, 0.0), Vec3::new(0.0, 2.0, 0.0)]);
/// let tensor = masses.reduce(inertia())?;
/// assert_eq!(tensor[2][2], 5.0);
/// assert_eq!(tensor.inverse() * Vec3::new(2.0, 2.0, 0.0), Vec3::new(0.5, 2.0, 0.0));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
#[indexable]
pub struct MatN<R, const M: usize, const N: usize = M>(pub [VecN<R, N>; M]);

/// A 2 x 2 matrix.
pub type Mat2<R = f64> = MatN<R, 2>;
/// A 3 x 3 matrix.
pub type Mat3<R = f64> = MatN<R, 3>;

#[helper]
impl<R: Real, const M: usize, const N: usize> MatN<R, M, N> {
    /// The matrix of zeros.
    pub const ZERO: Self = Self([VecN::ZERO; M]);

    /// The matrix with these entries, row by row.
    ///
    /// ```
    /// use corpuscle::numerics::Mat2;
    ///
    /// const SHEAR: Mat2 = Mat2::new([[1.0, 0.5], [0.0, 1.0]]);
    /// assert_eq!(SHEAR[0][1], 0.5);
    /// ```
    pub const fn new(rows: [[R; N]; M]) -> Self {
        let mut matrix = Self::ZERO;
        // A `const fn` can have no `for`.
        let mut i = 0;
        while i < M {
            matrix.0[i] = VecN(rows[i]);
            i += 1;
        }
        matrix
    }

    /// The matrix with these rows.
    pub const fn from_rows(rows: [VecN<R, N>; M]) -> Self {
        Self(rows)
    }

    /// The matrix with these columns.
    pub fn from_columns(columns: [VecN<R, M>; N]) -> Self {
        MatN::<R, N, M>::from_rows(columns).transpose()
    }

    /// The outer product, whose entry `[i][j]` is `left[i] * right[j]`.
    pub fn outer(left: VecN<R, M>, right: VecN<R, N>) -> Self {
        let mut product = Self::ZERO;
        for i in 0..M {
            product[i] = right * left[i];
        }
        product
    }

    /// The column `j`.
    pub fn column(&self, j: usize) -> VecN<R, M> {
        let mut column = VecN::<R, M>::ZERO;
        for i in 0..M {
            column[i] = self[i][j];
        }
        column
    }

    /// The matrix whose rows are this one's columns.
    pub fn transpose(&self) -> MatN<R, N, M> {
        let mut transpose = MatN::<R, N, M>::ZERO;
        for j in 0..N {
            transpose[j] = self.column(j);
        }
        transpose
    }

    /// The double contraction `A : B`, which is the sum of the products of the entries.
    pub fn double_dot(&self, other: Self) -> R {
        let mut sum = self[0].dot(other[0]);
        for i in 1..M {
            sum += self[i].dot(other[i]);
        }
        sum
    }

    /// The Frobenius norm: the root of the sum of the squares of the entries.
    pub fn norm(&self) -> R {
        self.double_dot(*self).sqrt()
    }

    /// The nearest matrix in another precision.
    pub fn cast<S: Real>(&self) -> MatN<S, M, N> {
        let mut result = MatN::<S, M, N>::ZERO;
        for i in 0..M {
            result[i] = self[i].cast::<S>();
        }
        result
    }
}

#[helper]
impl<R: Real, const N: usize> MatN<R, N, N> {
    /// The matrix with ones on its diagonal and zeros elsewhere.
    pub const IDENTITY: Self = {
        let mut identity = Self::ZERO;
        let mut i = 0;
        while i < N {
            identity.0[i].0[i] = R::ONE;
            i += 1;
        }
        identity
    };

    /// Returns [`IDENTITY`](Self::IDENTITY).
    // Without it, `Mat3::identity()` would find that of `Reduce`, which is the matrix of zeros.
    pub const fn identity() -> Self {
        Self::IDENTITY
    }

    /// The matrix with these entries on its diagonal and zeros elsewhere.
    pub fn from_diagonal(diagonal: VecN<R, N>) -> Self {
        let mut matrix = Self::ZERO;
        for i in 0..N {
            matrix[i][i] = diagonal[i];
        }
        matrix
    }

    /// The entries on the diagonal.
    pub fn diagonal(&self) -> VecN<R, N> {
        let mut diagonal = VecN::<R, N>::ZERO;
        for i in 0..N {
            diagonal[i] = self[i][i];
        }
        diagonal
    }

    /// The sum of the diagonal.
    pub fn trace(&self) -> R {
        let mut sum = self[0][0];
        for i in 1..N {
            sum += self[i][i];
        }
        sum
    }

    /// The determinant. That of a singular matrix may be rounding error and not 0, so test with [`Lu::is_singular`].
    pub fn determinant(&self) -> R {
        if const { N == 2 } {
            self[0][0] * self[1][1] - self[0][1] * self[1][0]
        } else if const { N == 3 } {
            let first = self[1][1] * self[2][2] - self[1][2] * self[2][1];
            let second = self[1][2] * self[2][0] - self[1][0] * self[2][2];
            let third = self[1][0] * self[2][1] - self[1][1] * self[2][0];
            self[0][0] * first + self[0][1] * second + self[0][2] * third
        } else {
            self.lu().determinant()
        }
    }

    /// The inverse. Where the matrix may be singular, call [`lu`](Self::lu) and ask that first.
    ///
    /// # Panics
    /// A matrix that [is singular](Lu::is_singular) is a fault in a kernel, and a panic on the host.
    pub fn inverse(&self) -> Self {
        self.lu().inverse()
    }
}
