//! Which properties of a kernel's element are indexed in their planes, and not in the copy that the launch has loaded.
//!
//! That is safe for a property that the kernel does not change. It is also safe for one whose every use goes to the
//! planes, if the launch then does not store its copy. So a body is printed twice: the first time only finds the uses.
//!
//! A long `BoundedList` stays in its planes if the kernel does nothing with it but call its methods.

use super::printer::Printer;
use crate::names::{cuda_member, method_twin};
use crate::tree::{Expr, Kind, Local, Place, Slot};
use proc_macro2::TokenStream;
use quote::format_ident;
use std::collections::BTreeMap;

/// What is done with a place.
#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Read,
    Assign,
    /// It is the receiver of this method.
    Call(Slot),
    /// It is a whole property, and the receiver of what may be a method of `BoundedList`.
    CallOnList(Slot, ListMethod),
    /// A reference to it goes where the printer does not follow.
    Lend,
}

/// A method of `BoundedList` that has a twin in cuda/lists_in_planes.cuh.
#[derive(Clone, Copy, PartialEq)]
pub struct ListMethod {
    name: &'static str,
    changes_list: bool,
    touches_items: bool,
}

const LIST_METHODS: [ListMethod; 7] = [
    ListMethod { name: "len", changes_list: false, touches_items: false },
    ListMethod { name: "is_empty", changes_list: false, touches_items: false },
    ListMethod { name: "get", changes_list: false, touches_items: true },
    ListMethod { name: "set", changes_list: true, touches_items: true },
    ListMethod { name: "push", changes_list: true, touches_items: true },
    ListMethod { name: "swap_remove", changes_list: true, touches_items: true },
    ListMethod { name: "clear", changes_list: true, touches_items: true },
];

impl Action {
    /// That of a method call on a place. `twin` is the name of the method's twin.
    pub fn of_call(receiver: &Expr, twin: &TokenStream, method: Slot) -> Self {
        let is_field = matches!(&receiver.kind, Kind::Place(Place::Field { base, .. }) if base.as_local().is_some());
        let twin = twin.to_string();
        let is_called = |listed: &ListMethod| method_twin(&format_ident!("{}", listed.name)) == twin;
        let listed = LIST_METHODS.into_iter().find(is_called).filter(|_| is_field);
        listed.map_or(Self::Call(method), |listed| Self::CallOnList(method, listed))
    }

    fn method(self) -> Option<Slot> {
        match self {
            Self::Call(method) | Self::CallOnList(method, _) => Some(method),
            Self::Read | Self::Assign | Self::Lend => None,
        }
    }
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
    /// The variables of the properties that may be lists in their planes, by their fields in C++.
    lists: BTreeMap<String, String>,
}

impl Element {
    pub fn new(local: Local, is_mutable: bool) -> Self {
        Self { local, is_mutable, uses: Vec::new(), parts: BTreeMap::new(), lists: BTreeMap::new() }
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
        let is_call = |usage: &Use| usage.action.method().is_some();
        let is_sparing = |usage: &&Use| !usage.is_in_loop && (usage.has_varying_index || is_call(usage));
        if is_written(uses) && !uses.iter().all(is_sparing) {
            return None;
        }
        let mut condition = String::from("true");
        for usage in uses.iter().filter(|_| self.is_mutable) {
            if let Some(method) = usage.action.method() {
                condition += &format!(" && {method}_only_reads");
            }
        }
        Some(condition)
    }
}

/// The same for a property that may be a list. A method of a user's trait could have the name of one of the list's, but
/// Rust prefers it only if it takes `self` in another way.
fn condition_for_list(uses: &[&Use]) -> Option<String> {
    let mut condition = String::from("true");
    let mut touches_items = false;
    for usage in uses {
        let Action::CallOnList(method, listed) = usage.action else { return None };
        let changes = listed.changes_list;
        condition += &format!(" && corpuscle::is_reference<{method}_receiver> && {method}_changes == {changes}");
        touches_items |= listed.touches_items;
    }
    touches_items.then_some(condition)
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
        let mut lists = BTreeMap::new();
        for (property, uses) in element.uses_by_part() {
            if let Some((field, condition)) = property.clone().zip(condition_for_list(&uses)) {
                let selector = selector_of(&field);
                let list = format!("corpuscle::leave_list_in_planes<({condition})>({}, {selector})", element.local);
                lists.insert(field, self.define("auto", list));
            }
            let Some(condition) = element.condition_to_stay(&uses) else { continue };
            let is_written = is_written(&uses);
            let selector = property.as_ref().map_or(String::new(), |field| format!(", {}", selector_of(field)));
            let origin =
                format!("corpuscle::leave_in_planes<({condition}), {is_written}>({}{selector})", element.local);
            parts.insert(property, Part { origin: self.define("auto", origin), is_written });
        }
        let has_any = !parts.is_empty() || !lists.is_empty();
        element.parts = parts;
        element.lists = lists;
        self.element = Some(element);
        has_any
    }

    /// The text of a method call, given that of the call on the copy. It differs for a list that may be in its planes.
    pub(super) fn call_on_list(
        &self,
        receiver: &Expr,
        action: Action,
        arguments: &[String],
        on_copy: String,
    ) -> String {
        let Action::CallOnList(_, ListMethod { name, .. }) = action else { return on_copy };
        let element = self.element.as_ref().filter(|element| element.is_root_of(receiver));
        let Some(list) = element.and_then(|element| element.lists.get(&property_of(receiver)?)) else { return on_copy };
        let in_planes = format!("[&](auto& list) {{ return list.{name}({}); }}", arguments.join(", "));
        format!("corpuscle::on_list({list}, {in_planes}, [&] {{ return {on_copy}; }})")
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
