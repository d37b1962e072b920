//! Collects the C++ of one kernel: each type and function once, after those that it uses.

use super::data::{Data, Named, Operand};
use super::reflect::{Reflect, Slot};
use std::any::TypeId;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::ops::Deref;

/// The C++ that every kernel starts with.
pub(crate) const PRELUDE: &str =
    concat!(include_str!("../../cuda/language.cuh"), include_str!("../../cuda/planes.cuh"));

#[derive(Default)]
pub struct Emitter {
    source: String,
    names: HashMap<TypeId, String>,
    /// The user's types among those defined that implement `Deref`.
    types_with_deref: Vec<String>,
}

/// Defines a type or a function if that is still to do, and returns its name.
pub type Namer = fn(&mut Emitter) -> String;

/// A table and no code, since a program has one for every instance of every helper.
pub struct Definition<'a> {
    pub name: &'static str,
    pub is_method: bool,
    pub output: Namer,
    /// Types and names.
    pub parameters: &'a [(Namer, &'static str)],
    pub body: &'static str,
    /// What `$0`, `$1` and so on stand for in the body.
    pub facts: &'a [Fact<'a>],
}

pub enum Fact<'a> {
    Name(Namer),
    Value(&'a dyn Literal),
}

pub trait Literal {
    fn text(&self, emitter: &mut Emitter) -> String;
}

impl<T: Data> Literal for T {
    fn text(&self, emitter: &mut Emitter) -> String {
        self.cuda_value(emitter)
    }
}

impl<'a> Fact<'a> {
    #[inline(always)]
    pub fn type_in<T: Named>(_: Slot<T>) -> Self {
        Self::Name(T::name)
    }

    #[inline(always)]
    pub fn constant<T: Data>(_: Slot<T>, value: &'a T) -> Self {
        Self::Value(value)
    }
}

#[inline(always)]
pub fn namer<T: Operand>() -> Namer {
    T::Erased::name
}

#[inline(always)]
pub fn callee<M: Reflect>(_: Slot<M>) -> Namer {
    M::emit
}

/// What the C++ of a struct must know beyond its fields.
#[derive(Clone, Copy)]
pub struct Traits {
    /// Whether an index into it is one into its one field.
    pub is_indexable: bool,
    pub has_deref: bool,
}

/// Tells whether a type implements `Deref`. The inherent const is found first, but only where its bound holds.
pub struct DerefProbe<T>(PhantomData<T>);

impl<T: Deref> DerefProbe<T> {
    pub const HAS_DEREF: bool = true;
}

pub trait WithoutDeref {
    const HAS_DEREF: bool = false;
}

impl<T> WithoutDeref for DerefProbe<T> {}

type Member = (&'static str, Namer);

impl Emitter {
    pub(crate) fn into_source(self) -> String {
        self.source
    }

    /// These are the only calls by which C++ acts beyond its element and its result.
    pub(crate) fn has_side_effects(&self) -> bool {
        ["atomicAdd(", "atomicCAS(", "print_line("].iter().any(|call| self.source.contains(call))
    }

    /// The likely cause if this does not compile. Rust follows a `Deref` without a word, so a macro cannot see it.
    pub(crate) fn deref_advice(&self) -> Option<String> {
        let names: Vec<_> = self.types_with_deref.iter().map(|name| format!("`{name}`")).collect();
        (!names.is_empty()).then(|| {
            format!(
                "a GPU cannot follow the `Deref` of {}, so name the field that it leads to, as in `wrapper.0.x`",
                names.join(" or ")
            )
        })
    }

    /// `record` for a struct of a derive.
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

    fn declare(&mut self, key: TypeId, name: &str) -> String {
        let unique = format!("{name}_{}", self.names.len());
        self.names.insert(key, unique.clone());
        unique
    }

    pub fn record<T: 'static>(&mut self, name: &str, members: &[Member]) -> String {
        self.record_of(TypeId::of::<T>(), name, members)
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
        let name = self.declare(key, name);
        self.source +=
            &format!("struct {name} {{ {fields}template <class F> INLINE void each(F visit) {{ {visits}}} }};\n");
        name
    }

    pub fn braced<T: Data>(&mut self, fields: &[String]) -> String {
        format!("({}{{{}}})", T::cuda_type(self), fields.join(", "))
    }

    pub fn function(&mut self, key: TypeId, definition: &Definition<'_>) -> String {
        if let Some(known) = self.names.get(&key) {
            return known.clone();
        }
        let &Definition { name, is_method, output, parameters, body, facts } = definition;
        let (output, parameters) =
            (output(self), parameters.iter().map(|(ty, name)| (ty(self), name)).collect::<Vec<_>>());
        let text = |fact: &Fact<'_>| match fact {
            Fact::Name(namer) => namer(self),
            Fact::Value(value) => value.text(self),
        };
        let facts: Vec<_> = facts.iter().map(text).collect();
        let name = self.declare(key, name);
        if is_method {
            // Converts a place to the receiver, by copy or by reference as the method takes it.
            self.source +=
                &format!("INLINE {0} {name}_receiver({0} receiver) {{ return receiver; }}\n", parameters[0].0);
        }
        let parameters: Vec<_> = parameters.iter().map(|(ty, name)| format!("{ty} {name}")).collect();
        self.source += &format!("INLINE {output} {name}({}) {{\n", parameters.join(", "));
        let mut pieces = body.split('$');
        self.source.extend(pieces.next());
        for piece in pieces {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
            let fact = piece[..piece.len() - rest.len()].parse().ok().and_then(|slot: usize| facts.get(slot));
            self.source.extend([fact.map_or("$", String::as_str), rest]);
        }
        self.source += "\n}\n";
        name
    }

    pub(super) fn reference_to(&mut self, target: Namer) -> String {
        format!("ref<{}>", target(self))
    }
}
