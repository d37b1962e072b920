//! The names that files and programs give to the same quantity.

const SYNONYMS: [&[&str]; 7] = [
    &["position", "pos", "positions"],
    &["velocity", "v", "velo", "vel", "velocities"],
    &["mass", "m", "masses"],
    &["charge", "q", "charges", "initial_charges"],
    &["force", "f", "forces"],
    &["type", "kind"],
    &["molecule", "mol"],
];

/// The item with this name, or else the first with a synonym of it.
pub(super) fn find<'a, T>(items: &'a [T], name_of: impl Fn(&T) -> &str, name: &str) -> Option<&'a T> {
    let synonyms = SYNONYMS.into_iter().filter(|names| names.contains(&name)).flatten().copied();
    for name in [name].into_iter().chain(synonyms) {
        let exact = items.iter().find(|item| name_of(item) == name);
        // The case of a single letter matters: `V` may well be a volume.
        let in_any_case = || items.iter().find(|item| name.len() > 1 && name_of(item).eq_ignore_ascii_case(name));
        if let Some(found) = exact.or_else(in_any_case) {
            return Some(found);
        }
    }
    None
}

/// Whether a name stands for this quantity.
pub(super) fn means(name: &str, quantity: &str) -> bool {
    find(&[name], |name| name, quantity).is_some()
}
