//! Collects the C++ of one kernel: each type and function once, after those that it uses.
//!
//! Asking for the name of a type or a function defines it. A definition first asks for the names in it, so they end up
//! above it.

use super::stored::StoredForms;
use super::unrolling::{Code, Loop, STATEMENTS_OF_READ, Unroller};
use std::any::TypeId;
use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;
use std::ops::Deref;

/// The C++ that every kernel starts with.
pub(crate) const PRELUDE: &str = concat!(
    include_str!("../../cuda/language.cuh"),
    include_str!("../../cuda/sequences.cuh"),
    include_str!("../../cuda/indexing.cuh"),
    include_str!("../../cuda/lists.cuh"),
    include_str!("../../cuda/planes.cuh"),
    include_str!("../../cuda/stored.cuh"),
    include_str!("../../cuda/lists_in_planes.cuh")
);

/// The only calls by which C++ acts beyond its element and its result.
const SIDE_EFFECTS: [&str; 3] = ["atomicAdd(", "atomicCAS(", "print_line("];

/// The C++ of a kernel so far.
#[derive(Default)]
pub struct Emitter {
    source: String,
    /// The name in C++ of each type and function that has been defined.
    names: HashMap<TypeId, String>,
    /// The size of each function, by its name.
    statements: HashMap<String, u64>,
    /// The name of each table of constants, by its content.
    tables: HashMap<Vec<u8>, String>,
    stored_forms: StoredForms,
    /// The names of the structs and tuples that have a reference in them.
    records_with_reference: HashSet<String>,
    /// The user's types among those that implement `Deref`.
    types_with_deref: Vec<String>,
    /// The size of each tile that the lanes of a team share.
    pub(crate) shared_bytes: HashMap<TypeId, usize>,
    /// Whether a team kernel has a side effect outside its phases.
    pub(crate) acts_between_phases: bool,
}

/// Defines a type or a function if that is still to do, and returns its name.
pub type Namer = fn(&mut Emitter) -> String;

/// The name and the type of a struct's member.
type Member = (&'static str, Namer);

/// A function as the macros describe it. It is a table and not code, since a program has one for each instance of each
/// helper.
pub struct Definition<'a> {
    /// The name in Rust, to which the emitter adds a number.
    pub name: &'static str,
    /// How it takes `self`.
    pub receiver: Receiver,
    /// The type of the result.
    pub output: Namer,
    /// Its parameters, with `self`.
    pub parameters: &'a [Parameter],
    /// C++ with the holes `$0`, `$1` and so on.
    pub body: &'static str,
    /// What fills each hole.
    pub facts: &'a [Fact<'a>],
}

/// How a function takes `self`.
#[derive(Clone, Copy, PartialEq)]
pub enum Receiver {
    /// It is no method.
    None,
    /// As `self` or `&self`.
    Read,
    /// As `&mut self`.
    Changed,
}

/// A parameter of a function.
pub struct Parameter {
    /// Its type.
    pub ty: Namer,
    /// Its name in the body.
    pub name: &'static str,
    /// Whether the body may assign to it, so that it must be a copy.
    pub is_mutable: bool,
}

/// Something about a body that only rustc knows.
pub enum Fact<'a> {
    /// A type or a callee.
    Name(Namer),
    /// A value, to be spelled out.
    Value(&'a dyn Literal),
    /// A value that the body does not change, so that it can be read where it is.
    Constant(&'a dyn Literal),
    /// What decides whether a loop is unrolled.
    Loop(Loop),
    /// Whether the function returns the row that its two parameters name, which nothing writes during the launch.
    ReturnsRow(bool),
    /// The parameter at this position is an element, which may come with its origin. cuda/stored.cuh has that type.
    KeepsOrigin(usize),
}

/// A value that can be written as a C++ expression.
pub trait Literal {
    fn text(&self, emitter: &mut Emitter) -> String;

    /// The same, but a table is defined once and then named.
    fn in_place(&self, emitter: &mut Emitter) -> String;
}

/// What the C++ of a struct must know beyond its fields.
#[derive(Clone, Copy)]
pub struct Traits {
    /// Whether an index into the struct is one into its one field.
    pub is_indexable: bool,
    /// Whether it implements `Deref`.
    pub has_deref: bool,
    /// Whether one of its fields is or has a reference.
    pub has_reference: bool,
}

/// Tells whether a type implements `Deref`. The inherent const is found first, but only where its bound holds.
pub struct DerefProbe<T>(PhantomData<T>);

impl<T: Deref> DerefProbe<T> {
    /// The answer for a type with `Deref`.
    pub const HAS_DEREF: bool = true;
}

/// The fallback of [`DerefProbe`].
pub trait WithoutDeref {
    /// The answer for any other type.
    const HAS_DEREF: bool = false;
}

impl<T> WithoutDeref for DerefProbe<T> {}

impl Emitter {
    /// Defines the struct for `T`, and returns its name. Its method `each` visits the members in order.
    pub fn record<T: 'static>(&mut self, name: &str, members: &[Member]) -> String {
        self.record_of(TypeId::of::<T>(), name, members)
    }

    /// Does what [`record`](Self::record) does, for the struct of a derive.
    pub fn derived_record<T: 'static>(&mut self, name: &str, members: &[Member], traits: Traits) -> String {
        let is_new = !self.names.contains_key(&TypeId::of::<T>());
        let record = self.record::<T>(name, members);
        if is_new && traits.is_indexable {
            self.source +=
                &format!("INLINE auto& at({record}& vector, u64 index) {{ return at(vector.m_0, index); }}\n");
        }
        if is_new && traits.has_reference {
            self.source +=
                &format!("namespace corpuscle {{ template <> constexpr bool is_reference<{record}> = true; }}\n");
        }
        if traits.has_deref && !self.types_with_deref.iter().any(|known| known == name) {
            self.types_with_deref.push(name.into());
        }
        record
    }

    fn record_of(&mut self, key: TypeId, name: &str, members: &[Member]) -> String {
        if members.is_empty() {
            return "unit".into();
        }
        if let Some(known) = self.names.get(&key) {
            return known.clone();
        }
        let fields: String = members.iter().map(|(member, ty)| format!("{} {member}; ", ty(self))).collect();
        let visits: String = members.iter().map(|(member, _)| format!("visit({member}); ")).collect();
        let name = self.unique_name(key, name);
        if self.has_reference(&fields) {
            self.records_with_reference.insert(name.clone());
        }
        self.source +=
            &format!("struct {name} {{ {fields}template <class F> INLINE void each(F visit) {{ {visits}}} }};\n");
        name
    }

    /// Defines the instance of a function that `key` stands for, and returns its name.
    pub fn function(&mut self, key: TypeId, definition: &Definition<'_>) -> String {
        if let Some(known) = self.names.get(&key) {
            return known.clone();
        }
        let output = (definition.output)(self);
        let types: Vec<_> = definition.parameters.iter().map(|parameter| (parameter.ty)(self)).collect();
        let body = self.body_of(definition);
        let name = self.unique_name(key, definition.name);
        if definition.receiver != Receiver::None {
            self.define_receiver(&name, &types, &output, definition.receiver);
        }
        let declare = |(ty, parameter): (&String, &Parameter)| {
            format!("corpuscle::read<{ty}, {}> {}", !parameter.is_mutable, parameter.name)
        };
        let mut parameters: Vec<_> = types.iter().zip(definition.parameters).map(declare).collect();
        let element = definition.facts.iter().find_map(|fact| match fact {
            Fact::KeepsOrigin(position) => Some(*position),
            _ => None,
        });
        if let Some(position) = element {
            parameters[position] = format!("Element {}", definition.parameters[position].name);
            self.source += "template <class Element> ";
        }
        let parameters = parameters.join(", ");
        self.source += &format!("INLINE {output} {name}({parameters}) {{\n{}}}\n", body.text);
        if definition.facts.iter().any(|fact| matches!(fact, Fact::ReturnsRow(true))) {
            self.stored_forms.add_reader(&name, &output);
        } else if element.is_none() {
            self.stored_forms.add_caller(&name, &parameters, &body.text);
        }
        let most_statements = if self.stored_forms.has(&name) { STATEMENTS_OF_READ } else { u64::MAX };
        self.statements.insert(name.clone(), body.statements.min(most_statements));
        name
    }

    /// A macro cannot know how a method takes `self`. So a call takes these from beside the method: the type that a
    /// place becomes to be the receiver, whether the method changes it, and whether it neither changes it nor can hand
    /// out a reference to it.
    fn define_receiver(&mut self, method: &str, parameters: &[String], output: &str, receiver: Receiver) {
        let ty = &parameters[0];
        let changes = receiver == Receiver::Changed;
        let has_way_out = self.has_reference(output) || parameters[1..].iter().any(|other| self.has_reference(other));
        let may_lend = self.has_reference(ty) && has_way_out;
        let only_reads = !changes && !may_lend;
        self.source += &format!("typedef {ty} {method}_receiver;\n");
        self.source += &format!("constexpr bool {method}_changes = {changes}, {method}_only_reads = {only_reads};\n");
    }

    fn has_reference(&self, ty: &str) -> bool {
        words(ty).any(|word| word == "ref" || self.records_with_reference.contains(word))
    }

    /// Fills the holes of a body, and settles which of its loops are unrolled.
    fn body_of(&mut self, definition: &Definition<'_>) -> Code {
        let facts: Vec<_> = definition.facts.iter().map(|fact| self.text_of(fact)).collect();
        let mut unroller = Unroller::default();
        for line in definition.body.lines() {
            let marked =
                line.strip_prefix("@loop $").and_then(|hole| definition.facts.get(hole.parse::<usize>().ok()?));
            if let Some(Fact::Loop(marked)) = marked {
                unroller.begin_loop(*marked);
            } else if line == "@end" {
                unroller.end_loop();
            } else {
                let line = self.fill_holes(line, &facts);
                unroller.line(&line, self.statements_in(&line));
            }
        }
        unroller.finish()
    }

    /// Replaces each `$N` in a line with fact `N`, and `$?N` with the stored form of that function if it has one.
    fn fill_holes(&mut self, line: &str, facts: &[String]) -> String {
        let mut pieces = line.split('$');
        let mut filled = String::from_iter(pieces.next());
        for piece in pieces {
            let hole = piece.strip_prefix('?').unwrap_or(piece);
            let rest = hole.trim_start_matches(|c: char| c.is_ascii_digit());
            let number = &hole[..hole.len() - rest.len()];
            match number.parse().ok().and_then(|number: usize| facts.get(number)) {
                Some(function) if piece.starts_with('?') => filled += &self.stored_form(function),
                Some(fact) => filled += fact,
                None => filled += "$",
            }
            filled += rest;
        }
        filled
    }

    fn stored_form(&mut self, function: &str) -> String {
        let Some(form) = self.stored_forms.define(function, &mut self.source) else { return function.into() };
        self.statements.insert(form.clone(), self.statements[function]);
        form
    }

    /// The size of a line, with the functions that it calls.
    fn statements_in(&self, line: &str) -> u64 {
        let callees = words(line).filter_map(|word| self.statements.get(word));
        callees.fold(1, |total, &statements| total.saturating_add(statements))
    }

    fn text_of(&mut self, fact: &Fact<'_>) -> String {
        match fact {
            Fact::Name(namer) => namer(self),
            Fact::Value(value) => value.text(self),
            Fact::Constant(value) => value.in_place(self),
            Fact::Loop(_) | Fact::ReturnsRow(_) | Fact::KeepsOrigin(_) => String::new(),
        }
    }

    /// Defines a constant in the GPU's memory, and returns the place. The compiler folds a read at a constant index,
    /// and any other is one load.
    pub(super) fn table(&mut self, ty: &str, mut bytes: Vec<u8>) -> String {
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        if !self.tables.contains_key(&bytes) {
            let name = format!("table{}", self.tables.len());
            let words = bytes.as_chunks().0.iter().map(|word| format!("{:#x}ull", u64::from_ne_bytes(*word)));
            self.source += &format!("__device__ const u64 {name}[] = {{{}}};\n", Vec::from_iter(words).join(", "));
            self.tables.insert(bytes.clone(), name);
        }
        format!("(*({ty}*){})", self.tables[&bytes])
    }

    /// Instances of one generic item, and items of different modules, have the same name in Rust.
    fn unique_name(&mut self, key: TypeId, name: &str) -> String {
        let unique = format!("{name}_{}", self.names.len());
        self.names.insert(key, unique.clone());
        unique
    }

    pub(crate) fn into_source(self) -> String {
        self.source
    }

    pub(crate) fn has_side_effects(&self) -> bool {
        SIDE_EFFECTS.iter().any(|call| self.source.contains(call))
    }

    /// The likely cause if the C++ does not compile. Rust follows a `Deref` without a word, so a macro cannot see it.
    pub(crate) fn deref_advice(&self) -> Option<String> {
        if self.types_with_deref.is_empty() {
            return None;
        }
        let names: Vec<_> = self.types_with_deref.iter().map(|name| format!("`{name}`")).collect();
        Some(format!(
            "a GPU cannot follow the `Deref` of {}, so name the field that it leads to, as in `wrapper.0.x`",
            names.join(" or ")
        ))
    }
}

/// The names and the numbers in some C++.
fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_')
}
