//! What errors and profiles call a kernel.

use std::fmt;

/// It prints as its name. The module tells a user's `survey` from the library's.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Label {
    pub name: &'static str,
    pub module: &'static str,
}

/// The label of some work that the present module does.
macro_rules! label {
    ($name:expr) => {
        $crate::kernel::label::Label { name: $name, module: module_path!() }
    };
}

pub(crate) use label;

impl Label {
    /// The name, which for the library's own kernels follows that of their folder, as in `transfer/survey`.
    pub fn with_folder(self) -> String {
        let Some(path) = self.module.strip_prefix("corpuscle::") else { return self.name.into() };
        let folder = path.rsplit("::").nth(1).unwrap_or(path);
        format!("{folder}/{}", self.name)
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_librarys_kernels_show_their_folder() {
        let shown = |module| Label { name: "survey", module }.with_folder();
        assert_eq!(shown("corpuscle::grid::transfer::deposit"), "transfer/survey");
        assert_eq!(shown("corpuscle::spline"), "spline/survey");
        assert_eq!(shown("corpuscle_md::forces"), "survey");
    }
}
