//! Which properties of a kernel's element are indexed in their planes, and not in the copy that the launch has loaded.
//!
//! That is safe for a property that the kernel does not change. It is also safe for one whose every use goes to the
//! planes, if the launch then does not store its copy. So a body is printed twice: the first time only finds the uses.

use super::printer::Printer;
use crate::names::cuda_member;
use crate::tree::{Expr, Kind, Local, Place, Slot};
use std::collections::BTreeMap;

/// What is done with a place.
#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Read,
    Assign,
    /// It is the receiver of this method.
    Call(Slot),
    /// A reference to it goes where the printer does not follow.
    Lend,
}

struct Use {
    /// The field in C++, or `None` if the place does not begin with one.
    property: Option<String>,
    action: Action,
    has_varying_index: bool,
    is_in_loop: bool,
}

/// The element, or one of its properties, with the variable that has its origin.
pub struct Part {
    pub origin: String,
    /// Whether the kernel writes it in the planes, so that the copy becomes stale.
    pub is_written: bool,
}

pub struct Element {
    local: Local,
    is_mutable: bool,
    uses: Vec<Use>,
    /// The parts that have origins, by their fields in C++.
    parts: BTreeMap<Option<String>, Part>,
}

impl Element {
    pub fn new(local: Local, is_mutable: bool) -> Self {
        Self { local, is_mutable, uses: Vec::new(), parts: BTreeMap::new() }
    }

    fn is_root_of(&self, place: &Expr) -> bool {
        place.root().as_local().is_some_and(|local| local.number == self.local.number)
    }

    /// The uses by property. If any is of no single property, the element is one part.
    fn uses_by_part(&self) -> BTreeMap<Option<String>, Vec<&Use>> {
        let has_properties = self.uses.iter().all(|usage| usage.property.is_some());
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for usage in &self.uses {
            parts.entry(usage.property.clone().filter(|_| has_properties)).or_default().push(usage);
        }
        parts
    }

    /// A constant expression of C++ for whether a part may stay in its planes, or `None` if it may not or gains nothing.
    fn condition_to_stay(&self, uses: &[&Use]) -> Option<String> {
        let is_lent = uses.iter().any(|usage| usage.action == Action::Lend);
        if !uses.iter().any(|usage| usage.has_varying_index) || (self.is_mutable && is_lent) {
            return None;
        }
        // Each use of what is written is a trip to memory, which only a few are worth.
        let is_call = |usage: &Use| matches!(usage.action, Action::Call(_));
        let is_sparing = |usage: &&Use| !usage.is_in_loop && (usage.has_varying_index || is_call(usage));
        if is_written(uses) && !uses.iter().all(is_sparing) {
            return None;
        }
        let mut condition = String::from("true");
        for usage in uses.iter().filter(|_| self.is_mutable) {
            if let Action::Call(method) = usage.action {
                condition += &format!(" && {method}_only_reads");
            }
        }
        Some(condition)
    }
}

fn is_written(uses: &[&Use]) -> bool {
    uses.iter().any(|usage| usage.action == Action::Assign)
}

/// The field that follows the root of a place, in C++.
fn property_of(place: &Expr) -> Option<String> {
    match &place.kind {
        Kind::Place(Place::Field { base, member }) if base.as_local().is_some() => Some(cuda_member(member)),
        Kind::Place(Place::Field { base, .. } | Place::Index { base, .. }) => property_of(base),
        _ => None,
    }
}

impl Printer {
    /// Records a use of a place, if that lies in the element.
    pub(super) fn note_use(&mut self, place: &Expr, action: Action) {
        let Some(element) = self.element.as_mut().filter(|element| element.is_root_of(place)) else { return };
        element.uses.push(Use {
            property: property_of(place),
            // The element's own name is a reference.
            action: if action == Action::Read && place.as_local().is_some() { Action::Lend } else { action },
            has_varying_index: place.has_varying_index(),
            is_in_loop: self.loop_depth > 0,
        });
    }

    /// Defines the origins for the uses that an earlier printer has found. Returns whether there are any.
    pub(super) fn define_origins_of_element(&mut self, mut element: Element) -> bool {
        let mut parts = BTreeMap::new();
        for (property, uses) in element.uses_by_part() {
            let Some(condition) = element.condition_to_stay(&uses) else { continue };
            let is_written = is_written(&uses);
            let selector = property.as_ref().map_or(String::new(), |field| format!(", {}", selector_of(field)));
            let origin =
                format!("corpuscle::leave_in_planes<({condition}), {is_written}>({}{selector})", element.local);
            parts.insert(property, Part { origin: self.define("auto", origin), is_written });
        }
        element.parts = parts;
        !self.element.insert(element).parts.is_empty()
    }

    /// The part of the element that a place is, if that has an origin.
    pub(super) fn part_of_element(&self, place: &Expr) -> Option<&Part> {
        let element = self.element.as_ref().filter(|element| element.is_root_of(place))?;
        match &place.kind {
            Kind::Place(Place::Local(_)) => element.parts.get(&None),
            Kind::Place(Place::Field { base, member }) if base.as_local().is_some() => {
                element.parts.get(&Some(cuda_member(member)))
            }
            _ => None,
        }
    }

    /// Whether a place lies in a part of the element that the kernel writes in the planes.
    pub(super) fn is_written_in_planes(&self, place: &Expr) -> bool {
        let Some(element) = self.element.as_ref().filter(|element| element.is_root_of(place)) else { return false };
        let part = element.parts.get(&None).or_else(|| element.parts.get(&property_of(place)));
        part.is_some_and(|part| part.is_written)
    }
}

/// A function of C++ that gives one field of a struct.
pub fn selector_of(field: &str) -> String {
    format!("[](auto& whole) -> auto& {{ return whole.{field}; }}")
}
