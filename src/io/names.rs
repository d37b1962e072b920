//! The names that files and programs give to the same quantity.

const SYNONYMS: [&[&str]; 6] = [
    &["position", "pos", "positions"],
    &["velocity", "v", "velo", "vel", "velocities"],
    &["mass", "m", "masses"],
    &["charge", "q", "charges", "initial_charges"],
    &["force", "f", "forces"],
    &["type", "kind"],
];

/// The item with this name, or else the first with another for the same.
pub(super) fn find<'a, T>(items: &'a [T], name_of: impl Fn(&T) -> &str, name: &str) -> Option<&'a T> {
    let others = SYNONYMS.into_iter().filter(|names| names.contains(&name)).flatten().copied();
    [name].into_iter().chain(others).find_map(|name| {
        items
            .iter()
            .find(|item| name_of(item) == name)
            .or_else(|| items.iter().find(|item| name_of(item).eq_ignore_ascii_case(name) && name.len() > 1))
    })
}
