//! The last few plans of one kind, so that a steady step makes none.

use crate::error::Result;

const MOST_PLANS: usize = 4;

pub(super) struct Recent<Key, Plan>(Vec<(Key, Plan)>);

impl<Key, Plan> Default for Recent<Key, Plan> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<Key: PartialEq, Plan> Recent<Key, Plan> {
    pub fn has(&self, key: &Key) -> bool {
        self.0.iter().any(|(known, _)| known == key)
    }

    /// Makes the plan if there is none, in the place of the one that was made first.
    pub fn get_or_make(&mut self, key: Key, make: impl FnOnce() -> Result<Plan>) -> Result<&mut Plan> {
        let known = self.0.iter().position(|(known, _)| *known == key);
        if known.is_none() {
            if self.0.len() == MOST_PLANS {
                self.0.remove(0);
            }
            self.0.push((key, make()?));
        }
        let place = known.unwrap_or(self.0.len() - 1);
        Ok(&mut self.0[place].1)
    }
}
