//! Collects the C++ of one kernel: each type and function once, after those that it uses.

use super::data::{Data, Named, Operand};
use super::reflect::{Reflect, Slot};
use std::any::TypeId;
use std::collections::HashMap;

/// The C++ that every kernel starts with.
pub(crate) const PRELUDE: &str =
    concat!(include_str!("../../cuda/language.cuh"), include_str!("../../cuda/planes.cuh"));

#[derive(Default)]
pub struct Emitter {
    source: String,
    names: HashMap<TypeId, String>,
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

type Member = (&'static str, Namer);

impl Emitter {
    pub(crate) fn into_source(self) -> String {
        self.source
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
