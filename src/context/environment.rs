//! Settings that fall back on environment variables. An empty variable counts as not set.

use crate::error::{Result, error, require};
use std::str::FromStr;

/// The setting if it was made, or else the variable's value if it has one.
pub(super) fn or_variable<T>(setting: Option<T>, name: &str) -> Result<Option<T>>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static>,
{
    if setting.is_some() {
        return Ok(setting);
    }
    let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let text = value.to_string_lossy();
    match text.parse() {
        Ok(value) => Ok(Some(value)),
        Err(cause) => Err(error!(Input, "{name}={text}: {cause}").caused_by(cause)),
    }
}

/// Does an `or_variable` for one that is 0 or 1.
pub(super) fn or_switch(setting: Option<bool>, name: &str) -> Result<Option<bool>> {
    let Some(value) = or_variable(setting.map(u8::from), name)? else { return Ok(None) };
    require!(value <= 1, "{name} must be 0 or 1");
    Ok(Some(value == 1))
}
