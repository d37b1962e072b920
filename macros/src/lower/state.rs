//! What the lowering of one body keeps track of: its slots, the locals in scope, and where jumps can go.

use super::copies::CopyState;
use super::syntax::GENERATED_PREFIX;
use super::team::TeamState;
use crate::parse::refuse;
use crate::tree::{Binding, Constant, Fact, Label, Local, Pattern, Rounds, Slot, Unroll};
use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use std::collections::{HashMap, HashSet};
use std::iter::successors;
use syn::{Ident, Lifetime, Result};

pub struct Lowering {
    own_name: Option<Ident>,
    facts: Vec<Fact>,
    local_count: usize,
    /// The innermost comes last.
    locals_in_scope: Vec<Local>,
    /// The slot for the type of each local that was declared without a value, by the local's number.
    late_types: HashMap<usize, Slot>,
    /// The values of the locals that constants bound, by the local's number.
    estimates: HashMap<usize, TokenStream>,
    /// The same for the first values of locals that may change.
    first_estimates: HashMap<usize, TokenStream>,
    /// The numbers of the locals that count a known number of rounds.
    counters: HashSet<usize>,
    /// The numbers of the locals that have been used, other than to make a float or to count on.
    used_locals: HashSet<usize>,
    /// The numbers of the locals in which something is indexed at run time.
    pub(super) indexed_locals: HashSet<usize>,
    /// For each local that a `let` has made of a part of another, the number of that.
    sources: HashMap<usize, usize>,
    pub(super) copies: CopyState,
    pub(super) teams: TeamState,
    /// The slot for the type of each place whose `len` has been asked for.
    measured_types: HashMap<String, Slot>,
    generated_count: usize,
    last_label: Label,
    /// The loops and labelled blocks around the present expression. The innermost comes last.
    enclosing: Vec<JumpTarget>,
}

struct JumpTarget {
    kind: TargetKind,
    /// The user's name for it.
    name: Option<Ident>,
    label: Label,
}

#[derive(PartialEq)]
pub enum TargetKind {
    Loop,
    /// Only a jump that names it can leave it.
    Block,
    /// The body of a closure, which only `return` can leave.
    Closure,
}

impl Lowering {
    pub fn new(own_name: Option<Ident>) -> Self {
        Self {
            own_name,
            facts: Vec::new(),
            local_count: 0,
            locals_in_scope: Vec::new(),
            late_types: HashMap::new(),
            estimates: HashMap::new(),
            first_estimates: HashMap::new(),
            counters: HashSet::new(),
            used_locals: HashSet::new(),
            indexed_locals: HashSet::new(),
            sources: HashMap::new(),
            copies: CopyState::default(),
            teams: TeamState::default(),
            measured_types: HashMap::new(),
            generated_count: 0,
            last_label: Label::BODY,
            enclosing: Vec::new(),
        }
    }

    pub fn into_facts(self) -> Vec<Fact> {
        self.facts
    }

    pub fn is_own_name(&self, name: &Ident) -> bool {
        self.own_name.as_ref() == Some(name)
    }

    fn slot(&mut self, fact: Fact) -> Slot {
        self.facts.push(fact);
        Slot(self.facts.len() - 1)
    }

    pub fn type_slot(&mut self) -> Slot {
        self.slot(Fact::Type)
    }

    pub fn callee_slot(&mut self) -> Slot {
        self.slot(self.teams.callee())
    }

    pub fn loop_slot(&mut self, rounds: Rounds, unroll: Unroll) -> Slot {
        self.slot(Fact::Loop { rounds, unroll })
    }

    pub fn constant(&mut self, expression: impl ToTokens) -> Constant {
        let tokens = expression.into_token_stream();
        self.constant_with_value(tokens.clone(), tokens)
    }

    /// A constant whose value the C++ takes from another expression than the one that the Rust has.
    pub fn constant_with_value(&mut self, tokens: TokenStream, value: TokenStream) -> Constant {
        Constant { tokens, slot: self.slot(Fact::Constant(value)) }
    }

    /// Brings a new local into scope.
    pub fn declare(&mut self, name: &Ident, is_mutable: bool) -> Local {
        let local = Local { number: self.local_count, name: name.clone() };
        self.local_count += 1;
        if is_mutable {
            self.copies.add_mutable(&local);
        }
        self.locals_in_scope.push(local.clone());
        local
    }

    /// The locals that have been declared so far have the numbers below this.
    pub fn local_count(&self) -> usize {
        self.local_count
    }

    /// A name for a local that a rewrite adds.
    pub fn new_local(&mut self, span: Span) -> Ident {
        self.generated_count += 1;
        Ident::new(&format!("{GENERATED_PREFIX}{}", self.generated_count), span)
    }

    /// The local that a path names, if it names one.
    pub fn find_local(&self, path: &syn::Path) -> Option<Local> {
        let name = path.get_ident()?;
        self.locals_in_scope.iter().rfind(|local| local.name == *name).cloned()
    }

    /// Makes a slot for the type of a local that has no value yet. The assignments to it reveal the type.
    pub fn add_late_type(&mut self, local: &Local) -> Slot {
        let slot = self.type_slot();
        self.late_types.insert(local.number, slot);
        slot
    }

    pub fn late_type(&self, local: &Local) -> Option<Slot> {
        self.late_types.get(&local.number).copied()
    }

    /// Records the values that a pattern's name starts with, if it is one name.
    pub fn add_estimate(&mut self, pattern: &Pattern, estimate: Option<TokenStream>) {
        if let (Pattern::Binding(Binding { local, is_mutable }), Some(estimate)) = (pattern, estimate) {
            let estimates = if *is_mutable { &mut self.first_estimates } else { &mut self.estimates };
            estimates.insert(local.number, estimate);
        }
    }

    pub fn first_estimate_of(&self, local: &Local) -> Option<TokenStream> {
        self.first_estimates.get(&local.number).cloned()
    }

    pub fn estimate_of(&self, local: &Local) -> Option<TokenStream> {
        self.estimates.get(&local.number).cloned()
    }

    pub fn add_measured_type(&mut self, place: String) -> Slot {
        let slot = self.type_slot();
        self.measured_types.insert(place, slot);
        slot
    }

    pub fn measured_type(&self, place: &str) -> Option<Slot> {
        self.measured_types.get(place).copied()
    }

    /// Records the locals that count the rounds of a loop, if anything is known of those.
    pub fn add_counters<'a>(&mut self, locals: impl IntoIterator<Item = &'a Local>, rounds: &Rounds) {
        if !matches!(rounds, Rounds::Unknown) {
            self.counters.extend(locals.into_iter().map(|local| local.number));
        }
    }

    pub fn is_counter(&self, local: &Local) -> bool {
        self.counters.contains(&local.number)
    }

    pub fn add_source(&mut self, pattern: &Pattern, source: &Local) {
        self.sources.extend(pattern.bindings().iter().map(|name| (name.local.number, source.number)));
    }

    pub fn mark_as_indexed(&mut self, local: &Local) {
        self.indexed_locals.extend(successors(Some(local.number), |number| self.sources.get(number).copied()));
    }

    pub fn mark_as_used(&mut self, local: &Local) {
        self.used_locals.insert(local.number);
    }

    pub fn is_used(&self, local: &Local) -> bool {
        self.used_locals.contains(&local.number)
    }

    /// Runs `lower`, and forgets the uses that it marks.
    pub fn without_uses<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let used_before = self.used_locals.clone();
        let lowered = lower(self);
        self.used_locals = used_before;
        lowered
    }

    /// Runs `lower`, and then ends the scope of the locals that it declared.
    pub fn in_scope<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer_locals = self.locals_in_scope.len();
        let lowered = lower(self);
        self.locals_in_scope.truncate(outer_locals);
        lowered
    }

    /// Runs `lower` inside a new loop or labelled block, and gives it the label.
    pub fn in_jump_target<T>(
        &mut self,
        kind: TargetKind,
        name: Option<&syn::Label>,
        lower: impl FnOnce(&mut Self, Label) -> Result<T>,
    ) -> Result<T> {
        let label = Label(self.last_label.0 + 1);
        self.last_label = label;
        let name = name.map(|name| name.name.ident.clone());
        self.enclosing.push(JumpTarget { kind, name, label });
        let lowered = lower(self, label);
        self.enclosing.pop();
        lowered
    }

    /// The label of the innermost closure around the present expression.
    pub fn enclosing_closure(&self) -> Option<Label> {
        self.enclosing.iter().rfind(|target| target.kind == TargetKind::Closure).map(|target| target.label)
    }

    /// Finds where a `break` or a `continue` goes.
    pub fn find_jump_target(&self, name: Option<&Lifetime>, jump: impl ToTokens) -> Result<Label> {
        let mut within_reach = self.enclosing.iter().rev().take_while(|target| target.kind != TargetKind::Closure);
        let found = within_reach.find(|target| match name {
            Some(name) => target.name.as_ref() == Some(&name.ident),
            None => target.kind == TargetKind::Loop,
        });
        match found {
            Some(target) => Ok(target.label),
            None => refuse(jump, "no loop or label encloses this jump"),
        }
    }
}
