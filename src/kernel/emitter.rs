//! Collects the C++ of one kernel: each type and function once, after those that it uses.
//!
//! Asking for the name of a type or a function defines it. A definition first asks for the names in it, so they end up
//! above it.

use std::any::TypeId;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::ops::Deref;

/// The C++ that every kernel starts with.
pub(crate) const PRELUDE: &str =
    concat!(include_str!("../../cuda/language.cuh"), include_str!("../../cuda/planes.cuh"));

/// The only calls by which C++ acts beyond its element and its result.
const SIDE_EFFECTS: [&str; 3] = ["atomicAdd(", "atomicCAS(", "print_line("];

/// The C++ of a kernel so far.
#[derive(Default)]
pub struct Emitter {
    source: String,
    /// The name in C++ of each type and function that has been defined.
    names: HashMap<TypeId, String>,
    /// The user's types among those that implement `Deref`.
    types_with_deref: Vec<String>,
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
    /// Whether the first parameter is `self`.
    pub is_method: bool,
    /// The type of the result.
    pub output: Namer,
    /// The type and the name of each parameter.
    pub parameters: &'a [(Namer, &'static str)],
    /// C++ with the holes `$0`, `$1` and so on.
    pub body: &'static str,
    /// What fills each hole.
    pub facts: &'a [Fact<'a>],
}

/// Something about a body that only rustc knows.
pub enum Fact<'a> {
    /// A type or a callee.
    Name(Namer),
    /// A constant.
    Value(&'a dyn Literal),
}

/// A value that can be written as a C++ expression.
pub trait Literal {
    fn text(&self, emitter: &mut Emitter) -> String;
}

/// What the C++ of a struct must know beyond its fields.
#[derive(Clone, Copy)]
pub struct Traits {
    /// Whether an index into the struct is one into its one field.
    pub is_indexable: bool,
    /// Whether it implements `Deref`.
    pub has_deref: bool,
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
        let types: Vec<_> = definition.parameters.iter().map(|(ty, _)| ty(self)).collect();
        let facts: Vec<_> = definition.facts.iter().map(|fact| self.text_of(fact)).collect();
        let name = self.unique_name(key, definition.name);
        if definition.is_method {
            // This converts a place to the receiver, by copy or by reference as the method takes it.
            let receiver = &types[0];
            self.source += &format!("INLINE {receiver} {name}_receiver({receiver} receiver) {{ return receiver; }}\n");
        }
        let names = definition.parameters.iter().map(|(_, name)| name);
        let parameters: Vec<_> = types.iter().zip(names).map(|(ty, name)| format!("{ty} {name}")).collect();
        let body = fill_holes(definition.body, &facts);
        self.source += &format!("INLINE {output} {name}({}) {{\n{body}\n}}\n", parameters.join(", "));
        name
    }

    fn text_of(&mut self, fact: &Fact<'_>) -> String {
        match fact {
            Fact::Name(namer) => namer(self),
            Fact::Value(value) => value.text(self),
        }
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

/// Replaces each `$N` in a body with fact `N`.
fn fill_holes(body: &str, facts: &[String]) -> String {
    let mut pieces = body.split('$');
    let mut filled = String::from_iter(pieces.next());
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = &piece[..piece.len() - rest.len()];
        let fact = number.parse().ok().and_then(|hole: usize| facts.get(hole));
        filled += fact.map_or("$", String::as_str);
        filled += rest;
    }
    filled
}
