//! Reads a field's JSON as a resource.

use super::decimal::quantity;
use super::object::Object;
use super::values::{bare, expected, unquoted};
use crate::events::{Cause, KnownSizes, MAX_TYPES, Range, Warning, excerpt, near_built_in};
use crate::model::{
    BYTES_PER_MB, MEMORY_BYTES, MEMORY_MB, MILLICORES, MILLICORES_PER_VCORE, Resource, TypeName, VCORES,
    built_in_type_like,
};

const MAX_KNOWN_SIZES: usize = 256;
const MAX_KNOWN_BYTES: usize = 256;

/// One of the two types that every resource has, with the three names that a log may give it.
struct BuiltIn {
    coarse: &'static str,
    fine: &'static str,
    fine_per_coarse: i64,
    kubernetes: &'static str,
    /// The places by which the point moves, from Kubernetes' unit to the fine one.
    kubernetes_places: i32,
}

const MEMORY: BuiltIn = BuiltIn {
    coarse: MEMORY_MB,
    fine: MEMORY_BYTES,
    fine_per_coarse: BYTES_PER_MB,
    kubernetes: "memory",
    kubernetes_places: 0,
};

const CPU: BuiltIn = BuiltIn {
    coarse: VCORES,
    fine: MILLICORES,
    fine_per_coarse: MILLICORES_PER_VCORE,
    kubernetes: "cpu",
    kubernetes_places: 3,
};

/// A custom type that is among `types` may be spelled in another case.
pub(super) fn read(
    json: &str,
    types: &Resource,
    range: Range,
    warnings: &mut Vec<Warning>,
) -> Result<Resource, Cause> {
    amounts_or(0, json, types, range, warnings)
}

/// As [`read`], for amounts that are held.
pub(super) fn size(
    json: &str,
    types: &Resource,
    known: &mut KnownSizes,
    warnings: &mut Vec<Warning>,
) -> Result<Resource, Cause> {
    if let Some(size) = known.get(json) {
        return Ok(size.clone());
    }
    let size = read(json, types, Range::Held, warnings)?;
    // A new type may yet be refused, and then be given in another case.
    if warnings.is_empty()
        && json.len() <= MAX_KNOWN_BYTES
        && names(&size).all(|name| declared(name, types).is_some())
    {
        if known.len() == MAX_KNOWN_SIZES {
            known.clear();
        }
        known.insert(json.into(), size.clone());
    }
    Ok(size)
}

/// Reads the resource of `set_limit`, in which a type that is left out has no limit.
pub(super) fn limit(json: &str, types: &Resource, warnings: &mut Vec<Warning>) -> Result<Resource, Cause> {
    amounts_or(i64::MAX, json, types, Range::Limit, warnings)
}

/// Memory and CPU are `left_out` unless they are given.
fn amounts_or(
    left_out: i64,
    json: &str,
    types: &Resource,
    range: Range,
    warnings: &mut Vec<Warning>,
) -> Result<Resource, Cause> {
    if !json.starts_with('{') {
        return Err(expected(r#"an object, such as {"memory-mb":2048}"#, json));
    }
    let mut amounts = Object::default();
    amounts.read(json)?;
    let (mut bytes, mut millicores) = (MEMORY.take(&mut amounts, range)?, CPU.take(&mut amounts, range)?);
    let mut resource = Resource::default();
    for (name, json) in amounts.left() {
        let name = name.trim();
        let in_field = |cause| format!("`{}`: {cause}", excerpt(name));
        let name = match declared(name, types) {
            Some(name) => name.clone(),
            None if MEMORY.is_quantity(name, json) => {
                let amount = MEMORY.quantity(json, bytes, range).map_err(in_field)?;
                if (1..BYTES_PER_MB).contains(&amount) {
                    warnings.push(Warning::TinyMemory);
                }
                bytes = Some(amount);
                continue;
            }
            None if CPU.is_quantity(name, json) => {
                millicores = Some(CPU.quantity(json, millicores, range).map_err(in_field)?);
                continue;
            }
            None => near_built_in(name).map_or_else(|| Ok(name.into()), Err)?,
        };
        if resource.entries().iter().any(|(own, _)| *own == name) {
            return Err(format!("`{}` is given twice", excerpt(&name)));
        } else if resource.entries().len() == MAX_TYPES {
            return Err(format!("more than {MAX_TYPES} resource types"));
        }
        resource.set_custom(&name, custom_amount(&name, json, range).map_err(in_field)?);
    }
    resource += &Resource::exact(bytes.unwrap_or(left_out), millicores.unwrap_or(left_out));
    Ok(resource)
}

impl BuiltIn {
    /// Takes the amount under either of Hadoop's names, and gives it in the fine unit.
    fn take(&self, amounts: &mut Object<'_>, range: Range) -> Result<Option<i64>, Cause> {
        let Self { coarse, fine, .. } = self;
        let in_coarse =
            amounts.optional(coarse, |json| range.whole(json, || format!("; for a part, use `{fine}`")))?;
        match (in_coarse, amounts.optional(fine, |json| range.whole(json, String::new))?) {
            (Some(_), Some(_)) => Err(format!("give `{coarse}` or `{fine}`, not both")),
            (Some(i64::MAX), None) if range == Range::Limit => Ok(Some(i64::MAX)),
            (Some(amount), None) => match amount.checked_mul(self.fine_per_coarse) {
                None => Err(format!("`{coarse}`: {amount} overflows 64 bits as `{fine}`")),
                in_fine => Ok(in_fine),
            },
            (None, in_fine) => Ok(in_fine),
        }
    }

    fn is_quantity(&self, name: &str, json: &str) -> bool {
        name.eq_ignore_ascii_case(self.kubernetes) && unquoted(json).is_some()
    }

    /// A quantity in the fine unit, rounded up as Kubernetes does, unless the line has `given` the amount already.
    fn quantity(&self, json: &str, given: Option<i64>, range: Range) -> Result<i64, Cause> {
        if given.is_some() {
            return Err(format!(
                "give one quantity or one of `{}` and `{}`, not both",
                self.coarse, self.fine
            ));
        }
        let quantity = quantity(bare(json))
            .ok_or_else(|| expected(r#"a Kubernetes quantity, such as "2Gi" or "500m""#, json))?;
        range.admit(quantity.times_ten_to(self.kubernetes_places).rounded_up(), json)
    }
}

/// A whole number or quantity. A type that is called like a built-in one has no known unit, so it takes no quantity.
fn custom_amount(name: &str, json: &str, range: Range) -> Result<i64, Cause> {
    const REMEDY: &str = "; to share a resource, count it in a smaller unit, such as thousandths";
    match unquoted(json).filter(|_| built_in_type_like(name).is_none()).and_then(quantity) {
        Some(quantity) if quantity.is_whole() => range.admit(quantity.truncated(), json),
        Some(_) => Err(format!("{} is not whole{REMEDY}", excerpt(json))),
        None => range.whole(json, || REMEDY.to_owned()),
    }
}

fn names(types: &Resource) -> impl Iterator<Item = &TypeName> {
    types.entries().iter().map(|(name, _)| name)
}

/// The declared type that `name` spells: exactly, or else in another case if only one type fits.
fn declared<'a>(name: &str, types: &'a Resource) -> Option<&'a TypeName> {
    names(types).find(|&own| **own == *name).or_else(|| {
        let mut alike = names(types).filter(|own| own.eq_ignore_ascii_case(name));
        alike.next().filter(|_| alike.next().is_none())
    })
}
